//! The bound on messages that the program has posted and forgotten.

use std::task::{Poll, Waker};

/// The bytes that may wait to leave before the next post has to wait.
const LIMIT: usize = 4 << 20;

/// The posted messages that have not left yet.
#[derive(Default)]
pub(crate) struct Backlog {
    bytes: usize,
    pub(crate) waiting: Vec<Waker>,
}

impl Backlog {
    pub(crate) fn poll_room(&mut self, bytes: usize, waker: &Waker) -> Poll<()> {
        if self.bytes < LIMIT {
            self.bytes += bytes;
            return Poll::Ready(());
        }
        if !self.waiting.iter().any(|known| known.will_wake(waker)) {
            self.waiting.push(waker.clone());
        }
        Poll::Pending
    }

    /// Returns the wakers to wake once the lock is released.
    pub(crate) fn release(&mut self, bytes: usize) -> Vec<Waker> {
        self.bytes -= bytes;
        std::mem::take(&mut self.waiting)
    }
}
