//! The watchdog, which is the agent's parent. If either is killed, the other kills the ranks.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::Signal;
use tokio::process::Command;

use crate::{detach, linux, signals};

/// How long an agent gets to end by itself once the launcher has hung up.
const GRACE: Duration = Duration::from_millis(500);

/// Runs the agent, and returns its exit status. Gives an error if the agent is killed, the launcher
/// hangs up or a signal comes. The caller then kills all remaining descendants.
pub(super) async fn run(words: &[OsString]) -> io::Result<u8> {
    // Under this name it outlives a `pkill -9 bsprun`.
    linux::name_process(c"bsp-watchdog")?;
    linux::adopt_orphans()?;
    let mut terminate = signals::listen(Signal::TERM)?;
    let mut hangup = signals::listen(Signal::HUP)?;
    let mut interrupt = signals::listen(Signal::INT)?;

    let mut command = Command::new(std::env::current_exe()?);
    detach::end_with_this_thread(command.arg(super::AGENT_FLAG).args(words));
    let mut agent = command.spawn()?;
    let hung_up = tokio::task::spawn_blocking(|| {
        // With no events asked for, `poll` returns only on a hang-up or a signal.
        while poll(&mut [PollFd::new(&io::stdin(), PollFlags::empty())], None).is_err() {}
        std::thread::sleep(GRACE);
    });
    let cause = tokio::select! {
        status = agent.wait() => match status.map(|status| (status.code(), status.signal()))? {
            (Some(code), _) => return Ok(code as u8),
            (None, signal) => format!("the agent was killed by signal {}", signal.unwrap_or(0)),
        },
        _ = hung_up => "the launcher is gone".to_owned(),
        _ = terminate.recv() => "the agent got SIGTERM".to_owned(),
        _ = hangup.recv() => "the agent got SIGHUP".to_owned(),
        _ = interrupt.recv() => "the agent got SIGINT".to_owned(),
    };
    Err(io::Error::other(cause))
}
