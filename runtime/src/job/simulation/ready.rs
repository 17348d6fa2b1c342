//! Which ranks have something to do, in the order in which they were woken.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};

use crate::common::lock;

/// Behind a lock, since a program may be woken from a thread of its own.
pub(crate) struct Ready(Mutex<ReadyRanks>);

struct ReadyRanks {
    ranks: VecDeque<usize>,
    is_queued: Vec<bool>,
    sleeper: Option<Waker>,
}

impl Ready {
    /// All ranks are ready at first.
    pub(crate) fn new(ranks: usize) -> Ready {
        Ready(Mutex::new(ReadyRanks {
            ranks: (0..ranks).collect(),
            is_queued: vec![true; ranks],
            sleeper: None,
        }))
    }

    pub(crate) fn push(&self, rank: usize) {
        let mut queue = lock(&self.0);
        if !std::mem::replace(&mut queue.is_queued[rank], true) {
            queue.ranks.push_back(rank);
            if let Some(sleeper) = queue.sleeper.take() {
                sleeper.wake();
            }
        }
    }

    pub(crate) fn pop(&self) -> Option<usize> {
        let mut queue = lock(&self.0);
        let rank = queue.ranks.pop_front()?;
        queue.is_queued[rank] = false;
        Some(rank)
    }

    pub(crate) fn poll_any(&self, waker: &Waker) -> Poll<()> {
        let mut queue = lock(&self.0);
        queue.sleeper = queue.ranks.is_empty().then(|| waker.clone());
        if queue.ranks.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    }
}

/// The waker of one rank's program.
pub(crate) struct RankWaker {
    rank: usize,
    is_woken: AtomicBool,
    ready: Arc<Ready>,
}

impl RankWaker {
    pub(crate) fn new(rank: usize, ready: Arc<Ready>) -> Arc<RankWaker> {
        Arc::new(RankWaker { rank, is_woken: AtomicBool::new(true), ready })
    }

    pub(crate) fn take(&self) -> bool {
        self.is_woken.swap(false, SeqCst)
    }
}

impl Wake for RankWaker {
    fn wake(self: Arc<RankWaker>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<RankWaker>) {
        self.is_woken.store(true, SeqCst);
        self.ready.push(self.rank);
    }
}
