//! Sleeping until a transport has an event, on a thread or in tokio.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::net::unix::pipe;

use crate::sys::{Bell, above_stdio};

/// The most descriptors that a rank can wait for: those of its transports, and its pacer's.
const MOST_DOORBELLS: usize = 3;

/// A descriptor that is readable while a sleeping rank's transport has an event to report.
pub(crate) type Doorbell = Arc<dyn AsFd + Send + Sync>;

/// Lets one thread at a time sleep on a rank's transports.
pub(crate) struct Waiter {
    doorbells: Vec<Doorbell>,
    /// Only the sleeper silences it, so no other thread can take a wake-up away.
    bell: Bell,
}

impl Waiter {
    pub(super) fn new(doorbells: Vec<Doorbell>) -> io::Result<Waiter> {
        assert!(doorbells.len() <= MOST_DOORBELLS, "a rank has too many transports");
        Ok(Waiter { doorbells, bell: above_stdio(Bell::new)? })
    }

    /// Blocks until a transport has an event or [`wake`](Self::wake) is called. Returns false if
    /// `limit` or a signal came first.
    pub(crate) fn sleep(&self, limit: Option<Duration>) -> bool {
        let descriptor = |index| {
            self.doorbells.get(index).map_or(self.bell.as_fd(), |bell: &Doorbell| bell.as_fd())
        };
        let mut watched: [PollFd<'_>; MOST_DOORBELLS + 1] =
            std::array::from_fn(|index| PollFd::from_borrowed_fd(descriptor(index), PollFlags::IN));
        let watched = &mut watched[..=self.doorbells.len()];
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        let ready = rustix::event::poll(watched, limit.as_ref()).unwrap_or(0);
        if !watched[self.doorbells.len()].revents().is_empty() {
            self.bell.silence();
        }
        ready > 0
    }

    /// Ends the current sleep, or else the next one.
    pub(crate) fn wake(&self) {
        self.bell.ring();
    }

    /// The same doorbells, for a task of the current tokio runtime.
    pub(crate) fn for_tokio(&self) -> io::Result<TokioWaiter> {
        let watch = |doorbell: &Doorbell| {
            let duplicate = above_stdio(|| doorbell.as_fd().try_clone_to_owned())?;
            pipe::Receiver::from_owned_fd_unchecked(duplicate)
        };
        self.doorbells.iter().map(watch).collect::<io::Result<_>>().map(TokioWaiter)
    }
}

/// These pipes are never read: a pipe is how tokio watches any descriptor without `unsafe`.
pub(crate) struct TokioWaiter(Vec<pipe::Receiver>);

impl TokioWaiter {
    /// Ready once a doorbell has rung. Tokio sees only edges, so the caller must have found the
    /// transports without events before it waits.
    pub(crate) fn poll(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        for doorbell in &self.0 {
            if doorbell.poll_read_ready(cx)?.is_ready() {
                // A failed read is how tokio is told to forget the readiness.
                let _ = doorbell.try_io(|| Err::<(), _>(ErrorKind::WouldBlock.into()));
                return Poll::Ready(Ok(()));
            }
        }
        Poll::Pending
    }
}
