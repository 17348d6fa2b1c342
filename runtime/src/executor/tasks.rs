//! A rank's non-blocking calls. Whoever drives the links polls them too.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};

use slab::Slab;

use super::rank::Rank;
use crate::common::BoxFuture;
use crate::common::lock;

#[derive(Default)]
pub(crate) struct Tasks {
    ready: Mutex<VecDeque<Arc<Task>>>,
    /// The length of `ready`, so that a rank without tasks takes no lock for them.
    ready_count: AtomicUsize,
    unfinished: AtomicUsize,
    /// Waits for the last task to end.
    finisher: Mutex<Option<Waker>>,
    /// The unfinished tasks, for the deadlock detector.
    register: Mutex<Slab<Entry>>,
}

struct Entry {
    task: Weak<Task>,
    result: Option<Arc<dyn Awaited>>,
}

/// Where a task leaves its result.
pub(crate) trait Awaited: Send + Sync {
    /// The address of the waker that waits for it.
    fn awaiter(&self) -> Option<usize>;
}

/// A waker that the runtime made, and how many clones of it exist.
pub(crate) struct WakerCount {
    pub(crate) address: usize,
    pub(crate) clones: usize,
}

pub(crate) struct Census {
    pub(crate) wakers: Vec<WakerCount>,
    /// The addresses of the wakers that wait for tasks.
    pub(crate) held: Vec<usize>,
}

struct Task {
    rank: Weak<Rank>,
    future: Mutex<Option<BoxFuture<()>>>,
    is_ready: AtomicBool,
    /// Its place in the register.
    key: usize,
}

impl Wake for Task {
    fn wake(self: Arc<Task>) {
        if !self.is_ready.swap(true, SeqCst)
            && let Some(rank) = self.rank.upgrade()
        {
            let mut ready = lock(&rank.tasks.ready);
            ready.push_back(self);
            rank.tasks.ready_count.store(ready.len(), SeqCst);
            drop(ready);
            rank.rouse_drivers();
        }
    }
}

impl Tasks {
    /// Polls `future` once, so that what it sends first keeps its place. Says whether it goes on.
    pub(crate) fn start(
        &self,
        rank: &Arc<Rank>,
        future: BoxFuture<()>,
        result: Option<Arc<dyn Awaited>>,
    ) -> bool {
        self.unfinished.fetch_add(1, SeqCst);
        let mut register = lock(&self.register);
        let task = Arc::new(Task {
            rank: Arc::downgrade(rank),
            future: Mutex::new(Some(future)),
            is_ready: AtomicBool::new(false),
            key: register.vacant_key(),
        });
        register.insert(Entry { task: Arc::downgrade(&task), result });
        drop(register);
        self.poll(task)
    }

    pub(crate) fn census(&self) -> Census {
        let register = lock(&self.register);
        let entries = || register.iter().map(|(_, entry)| entry);
        let count = |Entry { task, .. }: &Entry| WakerCount {
            address: task.as_ptr().addr(),
            clones: task.strong_count(),
        };
        let awaiters = entries().filter_map(|entry| entry.result.as_ref()?.awaiter());
        let finisher = lock(&self.finisher).as_ref().map(|waker| waker.data().addr());
        Census { wakers: entries().map(count).collect(), held: awaiters.chain(finisher).collect() }
    }

    /// Polls the tasks that are ready now, and says whether there were any.
    pub(crate) fn run_ready(&self) -> bool {
        let count = self.ready_count.load(SeqCst);
        for _ in 0..count {
            let mut ready = lock(&self.ready);
            let Some(task) = ready.pop_front() else { break };
            self.ready_count.store(ready.len(), SeqCst);
            drop(ready);
            task.is_ready.store(false, SeqCst);
            self.poll(task);
        }
        count > 0
    }

    fn poll(&self, task: Arc<Task>) -> bool {
        let waker = Waker::from(task.clone());
        let mut slot = match task.future.try_lock() {
            Ok(slot) => slot,
            // Another thread is in this task, or this one is, further up its stack.
            Err(std::sync::TryLockError::WouldBlock) => {
                waker.wake();
                return true;
            }
            // The task has panicked, which has failed the job.
            Err(std::sync::TryLockError::Poisoned(_)) => return false,
        };
        let Some(future) = slot.as_mut() else { return false };
        if future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            return true;
        }
        *slot = None;
        // An unclaimed result is the program's, and is dropped outside the lock.
        let entry = lock(&self.register).remove(task.key);
        drop(entry);
        if self.unfinished.fetch_sub(1, SeqCst) == 1 {
            let finisher = lock(&self.finisher).take();
            finisher.into_iter().for_each(Waker::wake);
        }
        false
    }

    pub(crate) fn any_ready(&self) -> bool {
        self.ready_count.load(SeqCst) > 0
    }

    pub(crate) fn any_unfinished(&self) -> bool {
        self.unfinished.load(SeqCst) > 0
    }

    pub(crate) fn poll_all_finished(&self, waker: &Waker) -> Poll<()> {
        let mut finisher = lock(&self.finisher);
        *finisher = self.any_unfinished().then(|| waker.clone());
        if finisher.is_some() { Poll::Pending } else { Poll::Ready(()) }
    }
}
