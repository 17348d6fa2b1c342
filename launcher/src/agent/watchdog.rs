//! The watchdog, which is the agent's parent. If either is killed, the other kills the ranks.

use std::cell::Cell;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal};
use tokio::process::Command;

use super::step;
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
    let (in_step, is_terminated) = (step::is_in_step(), Cell::new(false));
    let hung_up = async {
        let _ = hung_up.await;
        // Slurm has given the ranks time to save their state, and will end them itself.
        if is_terminated.get() {
            std::future::pending().await
        }
    };
    let pid = agent.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
    let cause = tokio::select! {
        Err(error) = step::tell_agent(pid, &is_terminated), if in_step => error.to_string(),
        status = agent.wait() => match status.map(|status| (status.code(), status.signal()))? {
            (Some(code), _) => return Ok(code as u8),
            (None, signal) => format!("the agent was killed by signal {}", signal.unwrap_or(0)),
        },
        () = hung_up => "the launcher is gone".to_owned(),
        _ = terminate.recv(), if !in_step => "the agent got SIGTERM".to_owned(),
        _ = hangup.recv(), if !in_step => "the agent got SIGHUP".to_owned(),
        _ = interrupt.recv(), if !in_step => "the agent got SIGINT".to_owned(),
    };
    Err(io::Error::other(cause))
}
