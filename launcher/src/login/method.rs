//! The command that starts an agent on a host.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use superstep_hostfiles::Host;
use tokio::process::Command;

use super::bootstrap::script;
use crate::agent::WATCHDOG_FLAG;
use crate::detach;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum LoginMethod {
    /// The host is this machine.
    Direct,
    /// ssh, or these words in its place.
    Shell(Vec<String>),
    Srun,
}

impl LoginMethod {
    /// Its name in messages.
    pub fn name(&self) -> &str {
        match self {
            LoginMethod::Direct => "direct",
            LoginMethod::Shell(words) => words[0].rsplit('/').next().unwrap_or_default(),
            LoginMethod::Srun => "srun",
        }
    }

    pub(super) fn command(&self, host: &Host, host_timeout: Duration) -> io::Result<Command> {
        let mut command = match self {
            LoginMethod::Direct => direct(host_timeout)?,
            LoginMethod::Shell(words) => shell(words, host, host_timeout),
            LoginMethod::Srun => srun(host),
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        detach::from_terminal(&mut command);
        Ok(command)
    }
}

fn direct(host_timeout: Duration) -> io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0("bsp-watchdog").arg(WATCHDOG_FLAG).arg(host_timeout.as_millis().to_string());
    Ok(command)
}

fn shell(words: &[String], host: &Host, host_timeout: Duration) -> Command {
    let mut command = Command::new(&words[0]);
    // ssh keeps the first value that it gets for an option, so the user's go first.
    command.args(&words[1..]).args(["-T", "-o", "BatchMode=yes", "-o"]);
    command.arg(format!("ConnectTimeout={}", host_timeout.as_secs_f64().ceil()));
    if let Some(user) = &host.user {
        command.args(["-l", user]);
    }
    if let Some(port) = host.port {
        command.args(["-p", &port.to_string()]);
    }
    command.arg(&host.name).arg(format!("exec sh -c '{}'", script()));
    // An ssh to a host that has been cut off would otherwise outlive a killed launcher.
    detach::end_with_this_thread(&mut command);
    command
}

/// One task with all that the job has on that node, for the ranks to share.
fn srun(host: &Host) -> Command {
    let mut command = Command::new("srun");
    command.args(["--unbuffered", "--overlap", "--whole", "--nodes=1", "--ntasks=1"]);
    command.args(["--ntasks-per-node=1", "--cpu-bind=none", "--mpi=none", "--job-name=bsprun"]);
    command.args(["--quiet", "--export=ALL", "--chdir=/", "--nodelist", &host.name]);
    // These would have srun label or redirect the agent's frames, or shrink the step.
    for variable in [
        "SLURM_LABELIO",
        "SLURM_STDINMODE",
        "SLURM_STDOUTMODE",
        "SLURM_STDERRMODE",
        "SRUN_CPUS_PER_TASK",
        "SLURM_CPUS_PER_TASK",
    ] {
        command.env_remove(variable);
    }
    command.args(["sh", "-c", &script()]);
    command
}
