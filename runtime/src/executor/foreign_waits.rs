//! Telling that another executor's `block_on` holds the one thread of a simulation.
//!
//! A waker that is not the rank's proves nothing, since combinators make their own. But a combinator
//! that is woken does nothing until the rank is polled again, while an executor polls at once.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use crate::common::lock;

#[derive(Default)]
pub(crate) struct ForeignWaits {
    /// How many polls of ranks have begun.
    polls: AtomicU64,
    /// The last foreign waker with which a call had to wait, and the counts at that time.
    latest: Mutex<Option<(Waker, WaitCount)>>,
    is_stuck: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct WaitCount {
    pub(crate) poll: u64,
    pub(crate) waits: u64,
}

impl ForeignWaits {
    pub(super) fn begin_poll(&self) {
        self.polls.store(self.polls.load(Relaxed) + 1, Relaxed);
    }

    pub(crate) fn polls(&self) -> u64 {
        self.polls.load(Relaxed)
    }

    /// Says whether the simulation has been given up.
    pub(super) fn note(&self, waker: &Waker) -> bool {
        let mut latest = lock(&self.latest);
        let waits = latest.as_ref().map_or(0, |(_, count)| count.waits) + 1;
        *latest = Some((waker.clone(), WaitCount { poll: self.polls(), waits }));
        self.is_stuck.load(Relaxed)
    }

    /// The latest wait, if it is of the poll that is running.
    pub(crate) fn latest(&self) -> Option<(Waker, WaitCount)> {
        lock(&self.latest).clone().filter(|(_, count)| count.poll == self.polls())
    }

    /// Ends the waits that a failure of the job does not.
    pub(crate) fn give_up(&self) {
        self.is_stuck.store(true, Relaxed);
        if let Some((waker, _)) = self.latest() {
            waker.wake();
        }
    }
}
