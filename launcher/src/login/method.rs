//! The command that starts an agent on a host.

use std::io;
use std::time::Duration;

use tokio::process::Command;

use super::shell::RemoteShell;
use crate::agent::WATCHDOG_FLAG;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LoginMethod {
    /// The host is this machine.
    Direct,
    Shell(RemoteShell),
    Srun,
}

impl LoginMethod {
    /// Its name in messages.
    pub fn name(&self) -> &str {
        match self {
            LoginMethod::Direct => "direct",
            LoginMethod::Shell(shell) => shell.name(),
            LoginMethod::Srun => "srun",
        }
    }
}

pub(super) fn direct(host_timeout: Duration) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0("bsp-watchdog").arg(WATCHDOG_FLAG).arg(host_timeout.as_millis().to_string());
    Ok(command)
}
