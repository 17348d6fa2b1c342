//! The signals that the launcher handles.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::exit_reason::ExitReason;
use crate::linux;
use crate::wire::Forwarded;

/// What a signal asks for.
#[derive(Clone, Copy)]
pub(crate) enum SignalAction {
    /// End the job, after passing the signal on.
    End(Forwarded),
    /// Only pass it on.
    Forward(Forwarded),
    Status,
    Suspend,
}

pub(crate) struct Signals {
    listeners: Vec<(unix::Signal, SignalAction)>,
    got_end_signal: bool,
}

impl Signals {
    pub fn listen() -> io::Result<Signals> {
        let mut actions = vec![
            (Signal::HUP, SignalAction::End(Forwarded::Hangup)),
            (Signal::INT, SignalAction::End(Forwarded::Interrupt)),
            (Signal::QUIT, SignalAction::End(Forwarded::Quit)),
            (Signal::TERM, SignalAction::End(Forwarded::Terminate)),
            (Signal::USR1, SignalAction::Status),
            (Signal::USR2, SignalAction::Forward(Forwarded::User2)),
            (Signal::TSTP, SignalAction::Suspend),
        ];
        // Whoever started `bsprun` so, as `nohup` does, means the job to outlive that signal.
        actions.retain(|&(signal, _)| !linux::ignores(signal));
        let listeners = actions.into_iter().map(|(signal, action)| Ok((listen(signal)?, action)));
        Ok(Signals { listeners: listeners.collect::<io::Result<_>>()?, got_end_signal: false })
    }

    /// Whether a signal has asked to end the job.
    pub fn got_end_signal(&self) -> bool {
        self.got_end_signal
    }

    /// Cancel safe.
    pub async fn next(&mut self) -> SignalAction {
        poll_fn(|context| {
            for (listener, action) in &mut self.listeners {
                if listener.poll_recv(context).is_ready() {
                    self.got_end_signal |= matches!(action, SignalAction::End(_));
                    return Poll::Ready(*action);
                }
            }
            Poll::Pending
        })
        .await
    }
}

pub(crate) fn listen(signal: Signal) -> io::Result<unix::Signal> {
    unix::signal(SignalKind::from_raw(signal.as_raw()))
}

impl Forwarded {
    pub fn signal(self) -> Signal {
        self.named().0
    }

    fn named(self) -> (Signal, &'static str) {
        match self {
            Forwarded::Hangup => (Signal::HUP, "SIGHUP"),
            Forwarded::Interrupt => (Signal::INT, "SIGINT"),
            Forwarded::Quit => (Signal::QUIT, "SIGQUIT"),
            Forwarded::Terminate => (Signal::TERM, "SIGTERM"),
            Forwarded::User1 => (Signal::USR1, "SIGUSR1"),
            Forwarded::User2 => (Signal::USR2, "SIGUSR2"),
        }
    }

    /// How the launcher ends when it gets this signal.
    pub fn exit_reason(self) -> ExitReason {
        let (signal, name) = self.named();
        ExitReason {
            status: 128 + signal.as_raw() as u8,
            message: format!("ended the job on {name}"),
        }
    }
}

/// Stops this process, as Ctrl-Z would have, and returns when it is continued.
pub(crate) fn suspend() {
    let _ = rustix::process::kill_process(rustix::process::getpid(), Signal::STOP);
}
