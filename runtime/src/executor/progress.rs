//! The thread that drives non-blocking calls while the program computes.
//!
//! It starts with the first such call. It only watches while the program's own thread serves the
//! links, so a request that is awaited at once crosses no thread, and it sleeps when there is none.

use std::sync::atomic::{
    AtomicBool,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::event::Timespec;

use super::rank::Rank;
use crate::Error;

/// How long the links may go unserved before this thread takes over.
const WATCH: Duration = Duration::from_micros(500);
/// How many watches without work it stays up for, so that a run of requests wakes it only once.
const LINGER: u32 = 20;
/// The program's thread may finish the work without this one being woken.
const RECHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

#[derive(Default)]
pub(crate) struct Progress {
    thread: OnceLock<Option<Thread>>,
    is_up: AtomicBool,
}

impl Progress {
    pub(crate) fn has_thread(&self) -> bool {
        self.thread.get().is_some_and(Option::is_some)
    }

    /// Says that the rank has work which nobody else may drive.
    pub(crate) fn request(&self, rank: &Arc<Rank>) {
        if self.is_up.load(SeqCst) || self.is_up.swap(true, SeqCst) {
            return;
        }
        let start = || {
            let weak = Arc::downgrade(rank);
            let builder = thread::Builder::new().name("bsp-progress".into());
            let started = crate::sys::spawn_thread(builder, move || serve(&weak));
            let failed = |error| {
                rank.raise(Error::Setup(
                    rank.report(format_args!("cannot start the progress thread: {error}")),
                ))
            };
            started.map(|handle| handle.thread().clone()).map_err(failed).ok()
        };
        self.thread.get_or_init(start).iter().for_each(Thread::unpark);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.thread.get().into_iter().flatten().for_each(Thread::unpark);
    }
}

fn has_work(rank: &Rank) -> bool {
    rank.tasks.any_unfinished() || !rank.engine().operations.is_empty()
}

/// Holds the rank only between sleeps, and ends when it is gone.
fn serve(rank: &Weak<Rank>) -> Option<()> {
    let (mut seen, mut idle_watches) = (0, 0);
    loop {
        thread::sleep(WATCH);
        let held = rank.upgrade()?;
        let reactor = held.reactor.as_ref()?;
        while reactor.foreground_passes.load(Relaxed) == seen && has_work(&held) {
            idle_watches = 0;
            if !held.turn() {
                reactor.sleep(&held, None, Some(RECHECK));
            }
        }
        seen = reactor.foreground_passes.load(Relaxed);
        idle_watches += 1;
        if idle_watches < LINGER {
            continue;
        }
        idle_watches = 0;
        // A request made after this store unparks the thread, and one made before is seen here.
        reactor.progress.is_up.store(false, SeqCst);
        if has_work(&held) {
            reactor.progress.is_up.store(true, SeqCst);
        } else {
            drop(held);
            thread::park();
        }
    }
}
