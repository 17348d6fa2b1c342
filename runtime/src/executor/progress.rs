//! The thread that drives non-blocking calls while the program computes.
//!
//! It starts with the first such call. It only watches while the program's own thread serves the
//! links, so a request that is awaited at once crosses no thread, and it parks when there is none.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::process::{Resource, getrlimit};

use super::rank::Rank;
use crate::transport::waiter::Waiter;
use crate::{Error, sys};

/// How long the links may go unserved before this thread takes over.
const WATCH: Duration = Duration::from_micros(500);
/// How many watches without work it stays up for, so that a run of requests wakes it only once.
const LINGER: u32 = 20;
/// The program's thread may finish the work without this one being woken.
const RECHECK: Duration = Duration::from_millis(100);
/// The least stack, which is Linux's usual limit, and the most. A thread's stack is mapped at
/// once, which fails for the huge limits that some clusters set.
const STACK: (u64, u64) = (8 << 20, 256 << 20);

pub(super) struct Progress {
    thread: OnceLock<Option<Thread>>,
    waiter: Waiter,
    is_up: AtomicBool,
    is_asleep: AtomicBool,
    is_over: AtomicBool,
}

impl Progress {
    pub(super) fn new(waiter: Waiter) -> Progress {
        let [is_up, is_asleep, is_over] = Default::default();
        Progress { thread: OnceLock::new(), waiter, is_up, is_asleep, is_over }
    }

    /// Says that the rank has work which nobody else may drive.
    #[inline]
    pub(super) fn request(&self, rank: &Arc<Rank>) {
        if !self.is_up.load(SeqCst) && !self.is_up.swap(true, SeqCst) {
            self.thread.get_or_init(|| start(rank));
            self.unpark();
        }
    }

    /// Ends its sleep on the transports, if it is in one.
    pub(super) fn wake(&self) {
        if self.is_asleep.load(SeqCst) {
            self.waiter.wake();
        }
    }

    /// Lets the thread end, so that it does not keep the process alive.
    pub(super) fn stop(&self) {
        self.is_over.store(true, SeqCst);
        self.wake();
        self.unpark();
    }

    fn unpark(&self) {
        if let Some(Some(thread)) = self.thread.get() {
            thread.unpark();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.unpark();
    }
}

#[cold]
fn start(rank: &Arc<Rank>) -> Option<Thread> {
    let weak = Arc::downgrade(rank);
    let builder = thread::Builder::new().name("bsp-progress".into()).stack_size(stack_size());
    match sys::spawn_thread(builder, move || serve(&weak)) {
        Ok(handle) => Some(handle.thread().clone()),
        Err(error) => {
            let report = rank.report(format_args!("cannot start the progress thread: {error}"));
            rank.raise(Error::Setup(report));
            None
        }
    }
}

/// The program's operators run on this thread, so it gets as much stack as the main thread has, or
/// as Rust is told to give any thread.
pub(super) fn stack_size() -> usize {
    let main = getrlimit(Resource::Stack).current.unwrap_or(u64::MAX).clamp(STACK.0, STACK.1);
    let asked = std::env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok());
    usize::try_from(main).unwrap_or(usize::MAX).max(asked.unwrap_or(0))
}

/// Blocking calls are no work for this thread. It would take over whenever their own thread had
/// lost its core, and read into buffers of the engine what that thread reads in place.
fn has_work(rank: &Rank) -> bool {
    rank.tasks.any_unfinished()
        || rank.with_engine(|engine| engine.may_lack_driver && engine.pending_count() > 0)
}

/// Holds the rank only between sleeps, and ends when it has left its job or is gone.
fn serve(rank: &Weak<Rank>) -> Option<()> {
    let (mut seen, mut idle_watches) = (0, 0);
    loop {
        thread::sleep(WATCH);
        let held = rank.upgrade()?;
        let reactor = held.reactor.as_ref()?;
        let progress = &reactor.progress;
        // Simulated time must not pass while the program runs.
        let may_serve =
            || held.turns.is_none() || !(reactor.has_sleepers() || sys::does_another_thread_run());
        while reactor.foreground_passes.load(Relaxed) == seen && has_work(&held) && may_serve() {
            idle_watches = 0;
            if held.turn() {
                continue;
            }
            if progress.is_over.load(SeqCst) {
                return None;
            }
            progress.is_asleep.store(true, SeqCst);
            held.sleep(&progress.waiter, Some(RECHECK));
            progress.is_asleep.store(false, SeqCst);
        }
        seen = reactor.foreground_passes.load(Relaxed);
        idle_watches += 1;
        if idle_watches < LINGER {
            continue;
        }
        idle_watches = 0;
        // A request made after this store unparks the thread, and one made before is seen here.
        progress.is_up.store(false, SeqCst);
        if has_work(&held) {
            progress.is_up.store(true, SeqCst);
        } else if progress.is_over.load(SeqCst) {
            return None;
        } else {
            drop(held);
            thread::park();
        }
    }
}
