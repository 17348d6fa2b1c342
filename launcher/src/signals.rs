//! The signals that the launcher answers.

use std::future::poll_fn;
use std::io;
use std::task::Poll;

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::ending::Ending;
use crate::linux;
use crate::wire::Forwarded;

/// What a signal asks for.
#[derive(Clone, Copy)]
pub(crate) enum Wish {
    /// End the job, after passing the signal on.
    End(Forwarded),
    /// Only pass it on.
    Forward(Forwarded),
    Status,
    Suspend,
}

pub(crate) struct Signals {
    listeners: Vec<(unix::Signal, Wish)>,
    has_ended: bool,
}

impl Signals {
    pub fn listen() -> io::Result<Signals> {
        let mut wishes = vec![
            (Signal::INT, Wish::End(Forwarded::Interrupt)),
            (Signal::QUIT, Wish::End(Forwarded::Quit)),
            (Signal::TERM, Wish::End(Forwarded::Terminate)),
            (Signal::USR1, Wish::Status),
            (Signal::USR2, Wish::Forward(Forwarded::User2)),
            (Signal::TSTP, Wish::Suspend),
        ];
        if !linux::ignores(Signal::HUP) {
            wishes.push((Signal::HUP, Wish::End(Forwarded::Hangup)));
        }
        let listeners = wishes.into_iter().map(|(signal, wish)| Ok((listen(signal)?, wish)));
        Ok(Signals { listeners: listeners.collect::<io::Result<_>>()?, has_ended: false })
    }

    /// Whether a signal has asked to end the job.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Cancel safe.
    pub async fn next(&mut self) -> Wish {
        poll_fn(|context| {
            let mut listeners = self.listeners.iter_mut();
            let wish = listeners.find_map(|(listener, wish)| {
                listener.poll_recv(context).is_ready().then_some(*wish)
            });
            self.has_ended |= matches!(wish, Some(Wish::End(_)));
            wish.map_or(Poll::Pending, Poll::Ready)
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
            Forwarded::User2 => (Signal::USR2, "SIGUSR2"),
        }
    }

    /// How the launcher ends when it gets this signal.
    pub fn ending(self) -> Ending {
        let (signal, name) = self.named();
        Ending { status: 128 + signal.as_raw() as u8, message: format!("ended the job on {name}") }
    }
}

/// Stops this process, as Ctrl-Z would have, and returns when it is continued.
pub(crate) fn suspend() {
    let _ = rustix::process::kill_process(rustix::process::getpid(), Signal::STOP);
}
