//! How a rank says that it sleeps, so that others ring its doorbell only then.
//!
//! The sleeper sets its flag and then looks for work. A waker makes work and then looks at the flag.
//! With a fence between the two steps on both sides, at least one sees what the other did.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::primitives::{AtomicU32, AtomicU64, fence, fence_after_update};

/// The reason to wake a rank that has bytes in a ring. It holds for every sleeper.
pub(super) const NEW_BYTES: u64 = 1;

/// The reason to wake a rank that waits for `rank` to publish, release or make room. Some ranks
/// share one, which only wakes a sleeper in vain.
#[inline]
pub(super) fn progress_of(rank: usize) -> u64 {
    2 << (rank % 63)
}

/// The reasons for which a rank wants to be woken; none while it is awake.
#[repr(C, align(128))]
pub(super) struct SleepFlag(pub(super) AtomicU64);

impl SleepFlag {
    /// The caller must look for work once more before it sleeps.
    pub(super) fn set(&self, reasons: u64) {
        self.0.store(NEW_BYTES | reasons, Relaxed);
        fence(SeqCst);
    }

    pub(super) fn clear(&self) {
        self.0.store(0, Relaxed);
    }

    /// Whether the caller must ring the doorbell. Of many wakers, only one has to.
    #[inline]
    pub(super) fn claim(&self, reason: u64, _: &Fenced) -> bool {
        self.0.load(Relaxed) & reason != 0 && self.0.swap(0, Relaxed) != 0
    }
}

/// Set while a rank's control thread has been asked to empty the rings, and has not finished.
#[repr(transparent)]
pub(super) struct DrainFlag(pub(super) AtomicU32);

impl DrainFlag {
    /// Whether the caller must ask. If not, the thread will still see what the caller has written.
    pub(super) fn claim(&self) -> bool {
        self.0.swap(1, Release) == 0
    }

    /// The caller must look at the rings once more.
    pub(super) fn clear(&self) {
        self.0.swap(0, Acquire);
    }
}

/// Shows that a waker has put a fence behind the work that it made.
pub(super) struct Fenced(());

impl Fenced {
    #[inline]
    pub(super) fn now() -> Fenced {
        fence(SeqCst);
        Fenced(())
    }

    /// The same where the work was an atomic update, which on some processors is a fence itself.
    #[inline]
    pub(super) fn after_update() -> Fenced {
        fence_after_update();
        Fenced(())
    }
}
