//! Which ranks have something to do, in the order in which they came to.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Wake, Waker};

use crate::common::lock;

/// Behind a lock, since a program may be woken from a thread of its own.
pub(crate) struct Ready(Mutex<Queue>);

struct Queue {
    ranks: VecDeque<usize>,
    is_queued: Vec<bool>,
    sleeper: Option<Waker>,
}

impl Ready {
    /// All ranks are ready at first.
    pub(crate) fn new(ranks: usize) -> Ready {
        Ready(Mutex::new(Queue {
            ranks: (0..ranks).collect(),
            is_queued: vec![true; ranks],
            sleeper: None,
        }))
    }

    pub(crate) fn push(&self, rank: usize) {
        let mut queue = lock(&self.0);
        if !std::mem::replace(&mut queue.is_queued[rank], true) {
            queue.ranks.push_back(rank);
            queue.sleeper.take().into_iter().for_each(Waker::wake);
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
pub(crate) struct Signal {
    rank: usize,
    is_woken: AtomicBool,
    ready: Arc<Ready>,
}

impl Signal {
    pub(crate) fn new(rank: usize, ready: Arc<Ready>) -> Arc<Signal> {
        Arc::new(Signal { rank, is_woken: AtomicBool::new(true), ready })
    }

    pub(crate) fn take(&self) -> bool {
        self.is_woken.swap(false, SeqCst)
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Signal>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Signal>) {
        self.is_woken.store(true, SeqCst);
        self.ready.push(self.rank);
    }
}
