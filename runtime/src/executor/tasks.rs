//! A rank's non-blocking calls. Whoever drives the links polls them too.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};

use slab::Slab;

use super::panics::{self, Payload};
use super::rank::Rank;
use crate::common::{BoxFuture, lock};

thread_local! {
    static IS_IN_TASK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is polling a task, and so is not in the program's own course.
#[inline]
pub(crate) fn is_in_task() -> bool {
    IS_IN_TASK.get()
}

#[derive(Default)]
pub(crate) struct Tasks {
    ready: Mutex<VecDeque<Arc<Task>>>,
    /// The length of `ready`, so that a rank without tasks takes no lock for them.
    ready_count: AtomicUsize,
    /// How many threads are polling ready tasks.
    runners: AtomicUsize,
    unfinished: AtomicUsize,
    /// Waits for the last task to end.
    finisher: Mutex<Option<Waker>>,
    /// The unfinished tasks, for the deadlock detector.
    registry: Mutex<Slab<Registered>>,
}

struct Registered {
    task: Weak<Task>,
    result: Option<Arc<dyn ResultSlot>>,
}

/// Where a task leaves its result.
pub(crate) trait ResultSlot: Send + Sync {
    /// The address of the waker that waits for it.
    fn awaiter(&self) -> Option<usize>;

    /// The task has panicked, so there will be no result.
    fn set_panic(&self, payload: Payload);
}

/// A waker that the runtime made, and how many clones of it exist.
pub(crate) struct WakerCount {
    pub(crate) address: usize,
    pub(crate) clones: usize,
}

pub(crate) struct TaskWakers {
    /// The tasks' own.
    pub(crate) wakers: Vec<WakerCount>,
    /// The addresses of the wakers that wait for tasks.
    pub(crate) held: Vec<usize>,
}

struct Task {
    rank: Weak<Rank>,
    future: Mutex<Option<BoxFuture<()>>>,
    is_ready: AtomicBool,
    /// It was woken while a thread was polling it. That thread wakes it again afterwards.
    is_overdue: AtomicBool,
    /// Its place in the registry.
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
            if let Some(reactor) = &rank.reactor {
                reactor.wake_for_tasks();
            }
        }
    }
}

impl Tasks {
    /// Polls `future` once, so that what it sends first keeps its place. Says whether it goes on.
    pub(super) fn start(
        &self,
        rank: &Arc<Rank>,
        future: BoxFuture<()>,
        result: Option<Arc<dyn ResultSlot>>,
    ) -> bool {
        panics::watch();
        self.unfinished.fetch_add(1, SeqCst);
        let mut registry = lock(&self.registry);
        let task = Arc::new(Task {
            rank: Arc::downgrade(rank),
            future: Mutex::new(Some(future)),
            is_ready: AtomicBool::new(false),
            is_overdue: AtomicBool::new(false),
            key: registry.vacant_key(),
        });
        registry.insert(Registered { task: Arc::downgrade(&task), result });
        drop(registry);
        self.poll(rank, task)
    }

    pub(crate) fn wakers(&self) -> TaskWakers {
        let registry = lock(&self.registry);
        let entries = || registry.iter().map(|(_, entry)| entry);
        let count = |Registered { task, .. }: &Registered| WakerCount {
            address: task.as_ptr().addr(),
            clones: task.strong_count(),
        };
        let awaiters = entries().filter_map(|entry| entry.result.as_ref()?.awaiter());
        let finisher = lock(&self.finisher).as_ref().map(|waker| waker.data().addr());
        TaskWakers {
            wakers: entries().map(count).collect(),
            held: awaiters.chain(finisher).collect(),
        }
    }

    /// Polls the tasks that are ready now, and says whether there were any.
    #[inline]
    pub(super) fn run_ready(&self, rank: &Rank) -> bool {
        let count = self.ready_count.load(SeqCst);
        if count > 0 {
            self.run(rank, count);
        }
        count > 0
    }

    fn run(&self, rank: &Rank, count: usize) {
        self.runners.fetch_add(1, SeqCst);
        for _ in 0..count {
            let mut ready = lock(&self.ready);
            let Some(task) = ready.pop_front() else { break };
            self.ready_count.store(ready.len(), SeqCst);
            drop(ready);
            task.is_ready.store(false, SeqCst);
            self.poll(rank, task);
        }
        self.runners.fetch_sub(1, SeqCst);
    }

    /// Says whether the task goes on. One that panics fails the job.
    fn poll(&self, rank: &Rank, task: Arc<Task>) -> bool {
        task.is_overdue.store(true, SeqCst);
        // If this fails, another thread is in the task, or this one is, further up its stack.
        let Ok(mut slot) = task.future.try_lock() else { return true };
        task.is_overdue.store(false, SeqCst);
        let Some(future) = slot.as_mut() else { return false };
        let waker = Waker::from(task.clone());
        let was_in_task = IS_IN_TASK.replace(true);
        let polled = catch_unwind(AssertUnwindSafe(|| {
            future.as_mut().poll(&mut Context::from_waker(&waker))
        }));
        IS_IN_TASK.set(was_in_task);
        if let Ok(Poll::Pending) = polled {
            drop(slot);
            if task.is_overdue.swap(false, SeqCst) {
                waker.wake();
            }
            return true;
        }
        if let Err(payload) = &polled {
            panics::raise(rank, Some(payload));
        }
        *slot = None;
        // An unclaimed result is the program's, and is dropped outside the lock.
        let Registered { result, .. } = lock(&self.registry).remove(task.key);
        if let (Err(payload), Some(result)) = (polled, result) {
            result.set_panic(payload);
        }
        if self.unfinished.fetch_sub(1, SeqCst) == 1 {
            let finisher = lock(&self.finisher).take();
            if let Some(finisher) = finisher {
                finisher.wake();
            }
        }
        false
    }

    pub(super) fn any_ready(&self) -> bool {
        self.ready_count.load(SeqCst) > 0
    }

    /// Whether a task is ready, or is being polled: its operator may take long.
    pub(crate) fn any_active(&self) -> bool {
        self.any_ready() || self.runners.load(SeqCst) > 0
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
