//! A lock that is released with an ordinary store.
//!
//! The atomic exchange by which `Mutex` releases its own takes a tenth of a short call. Without it,
//! a thread that falls asleep at that very moment may go unnoticed, so every sleep has a limit.
//! The limit doubles while the lock stays held: on a crowded host, waiters that kept waking would
//! take the cores from its holder.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::thread::futex::{self, Flags, Nsecs, Timespec};

/// How often a thread looks at a held lock before it sleeps.
const LOOKS: usize = 100;
/// The limits of a first sleep and of any, in nanoseconds.
const FIRST_SLEEP: Nsecs = 1_000_000;
const LONGEST_SLEEP: Nsecs = 500_000_000;

/// A panic does not poison it.
pub(crate) struct Lock<T> {
    /// 1 while it is held.
    state: AtomicU32,
    may_have_sleepers: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: only the one guard reaches the value.
unsafe impl<T: Send> Sync for Lock<T> {}

// As for a `Mutex` whose poison is ignored. Public types have these traits through it.
impl<T> std::panic::RefUnwindSafe for Lock<T> {}
impl<T> std::panic::UnwindSafe for Lock<T> {}

pub(crate) struct Guard<'a, T> {
    lock: &'a Lock<T>,
    /// Keeps it on its thread, and so out of a future that waits.
    _on_thread: PhantomData<*mut T>,
}

impl<T> Lock<T> {
    pub(crate) fn new(value: T) -> Lock<T> {
        Lock { state: AtomicU32::new(0), may_have_sleepers: false.into(), value: value.into() }
    }

    #[inline(always)]
    pub(crate) fn lock(&self) -> Guard<'_, T> {
        if self.state.swap(1, Acquire) != 0 {
            self.wait(None);
        }
        Guard { lock: self, _on_thread: PhantomData }
    }

    /// Gives up after the first sleep that ends later than `patience` from now.
    pub(crate) fn lock_within(&self, patience: Duration) -> Option<Guard<'_, T>> {
        let is_taken = self.wait(Some(Instant::now() + patience));
        is_taken.then(|| Guard { lock: self, _on_thread: PhantomData })
    }

    /// Says whether it has taken the lock.
    #[cold]
    fn wait(&self, deadline: Option<Instant>) -> bool {
        for _ in 0..LOOKS {
            if self.state.load(Relaxed) == 0 && self.state.swap(1, Acquire) == 0 {
                return true;
            }
            std::hint::spin_loop();
        }
        let mut limit = Timespec { tv_sec: 0, tv_nsec: FIRST_SLEEP };
        // The flag stays set for a thread that leaves this loop, since others may still sleep.
        loop {
            self.may_have_sleepers.store(true, SeqCst);
            if self.state.swap(1, Acquire) == 0 {
                return true;
            }
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return false;
            }
            limit.tv_nsec = match futex::wait(&self.state, Flags::PRIVATE, 1, Some(&limit)) {
                Err(Errno::TIMEDOUT) => LONGEST_SLEEP.min(2 * limit.tv_nsec),
                _ => FIRST_SLEEP,
            };
        }
    }

    #[cold]
    fn wake(&self) {
        self.may_have_sleepers.store(false, SeqCst);
        let _ = futex::wake(&self.state, Flags::PRIVATE, 1);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.state.store(0, Release);
        if self.lock.may_have_sleepers.load(Relaxed) {
            self.lock.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_yield_while_they_hold_it_lose_no_update() {
        let lock = Lock::new(0);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for round in 0..5000 {
                        let mut count = lock.lock();
                        let before = std::hint::black_box(*count);
                        if round % 100 == 0 {
                            std::thread::yield_now();
                        }
                        *count = before + 1;
                    }
                });
            }
        });
        assert_eq!(*lock.lock(), 40_000);
    }

    #[test]
    fn a_waiter_that_gives_up_leaves_it_with_its_holder() {
        let lock = Lock::new(7);
        let held = lock.lock();
        for _ in 0..2 {
            assert!(lock.lock_within(Duration::from_millis(2)).is_none());
        }
        drop(held);
        assert_eq!(lock.lock_within(Duration::ZERO).as_deref(), Some(&7));
    }
}
