//! Slurm's signals to a step, which each rank should get once.
//!
//! Depending on the site, Slurm signals all of a step's processes, or only the process group of its
//! task. The watchdog is that task, and the agent has a group of its own, as each rank has. So a signal
//! that only the watchdog gets has not reached the ranks, and the agent passes it on.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use futures_util::future::try_join_all;
use rustix::process::{Pid, getppid, kill_process};
use superstep_runtime::raw::control::{Recipient, ToRank};
use tokio::sync::mpsc::WeakUnboundedSender;
use tokio::time::timeout;

use crate::detach::real_time_signal;
use crate::login::slurm::IN_STEP;
use crate::signals::listen;
use crate::wire::{Forwarded, FromAgent, ToAgent};

/// The watchdog tells the agent of each by the real-time signal of its index.
const SIGNALS: [Forwarded; 6] = [
    Forwarded::Terminate,
    Forwarded::Interrupt,
    Forwarded::Hangup,
    Forwarded::Quit,
    Forwarded::User1,
    Forwarded::User2,
];

/// Within this time, Slurm has signalled all processes of a node.
const SAME_SIGNAL: Duration = Duration::from_millis(100);

pub(super) fn is_in_step() -> bool {
    std::env::var_os(IN_STEP).is_some()
}

/// The watchdog's part. It returns only with an error.
pub(super) async fn tell_agent(agent: Pid, is_terminated: &Cell<bool>) -> io::Result<()> {
    let tell = async |(index, signal): (usize, Forwarded)| -> io::Result<()> {
        let mut listener = listen(signal.signal())?;
        while listener.recv().await.is_some() {
            is_terminated.update(|so_far| so_far || signal == Forwarded::Terminate);
            kill_process(agent, real_time_signal(index))?;
        }
        Ok(())
    };
    try_join_all(SIGNALS.into_iter().enumerate().map(tell)).await.map(drop)
}

/// The agent's part. It returns only with an error, as when the watchdog has died.
pub(super) async fn pass_on(
    requests: WeakUnboundedSender<ToAgent>,
    launcher: WeakUnboundedSender<FromAgent>,
    is_terminated: &Cell<bool>,
) -> io::Result<()> {
    let watchdog = getppid();
    rustix::process::setpgid(None, None)?;
    let request = |request| requests.upgrade().map(|requests| requests.send(request).is_ok());
    let watch = async |(index, signal): (usize, Forwarded)| -> io::Result<()> {
        let (mut direct, mut told) = (listen(signal.signal())?, listen(real_time_signal(index))?);
        loop {
            let other = tokio::select! {
                _ = direct.recv() => &mut told,
                _ = told.recv() => &mut direct,
            };
            if getppid() != watchdog {
                return Err(io::Error::other("the watchdog is gone"));
            }
            if signal == Forwarded::Terminate {
                is_terminated.set(true);
                request(ToAgent::Control(Recipient::All, ToRank::SIGNALLED));
            }
            if let Some(launcher) = launcher.upgrade() {
                let _ = launcher.send(FromAgent::Signalled(signal));
            }
            // With only one of the two, it was sent to that process or that group alone.
            if timeout(SAME_SIGNAL, other.recv()).await.is_err() {
                request(ToAgent::Signal(signal));
            }
        }
    };
    try_join_all(SIGNALS.into_iter().enumerate().map(watch)).await.map(drop)
}
