//! Serving a rank's links from the thread that awaits them.
//!
//! A driver wraps a whole future. Only when all of that is pending does it serve the links: first
//! by spinning, since a reply is usually microseconds away, and then asleep. `blocking` sleeps on
//! the thread, and `in_tokio` in a task.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::rank::Rank;
use super::reactor::{Reactor, WaitMode};
use super::spinning::BEFORE_YIELDING;
use crate::common::lock;
use crate::protocol::engine::Effort;
use crate::transport::waiter::Waiter;

/// How long a rank spins after the last sign of life before it sleeps.
const SPIN: Duration = Duration::from_micros(1000);
/// While it spins, one in so many passes looks at all links.
const ALL_LINKS_EVERY: u32 = 8;

thread_local! {
    /// The address of the waker with which a driver is polling on this thread.
    static POLLING: Cell<usize> = const { Cell::new(0) };
}

/// Whether `waker` is that of a driver, which serves the links while its future is pending.
#[inline]
pub(super) fn is_driver(waker: &Waker) -> bool {
    POLLING.get() == waker.data().addr()
}

/// The waker of a driver's future. While the driver is awake, a wake is one store.
#[derive(Default)]
pub(super) struct Signal {
    is_woken: AtomicBool,
    is_asleep: AtomicBool,
    wakeup: Mutex<Option<Wakeup>>,
}

/// What ends a driver's sleep.
pub(super) enum Wakeup {
    Waiter(Arc<Waiter>),
    Thread(Thread),
    Task(Waker),
}

impl Signal {
    /// Leaves `wakeup` for the next wake. False if the future has been woken already.
    pub(super) fn prepare_sleep(&self, wakeup: Wakeup) -> bool {
        *lock(&self.wakeup) = Some(wakeup);
        self.is_asleep.store(true, SeqCst);
        !self.is_woken.load(SeqCst)
    }

    /// Has the driver serve the links again, whether or not its future has been woken.
    pub(super) fn end_sleep(&self) {
        let wakeup = lock(&self.wakeup).take();
        match wakeup {
            Some(Wakeup::Waiter(waiter)) => waiter.wake(),
            Some(Wakeup::Thread(thread)) => thread.unpark(),
            Some(Wakeup::Task(waker)) => waker.wake(),
            None => {}
        }
    }

    pub(super) fn set_awake(&self) {
        self.is_asleep.store(false, SeqCst);
        *lock(&self.wakeup) = None;
    }

    pub(super) fn is_sound_asleep(&self) -> bool {
        self.is_asleep.load(SeqCst) && !self.is_woken.load(SeqCst)
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Signal>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Signal>) {
        self.is_woken.store(true, SeqCst);
        if self.is_asleep.load(SeqCst) {
            self.end_sleep();
        }
    }
}

/// Why [`Driver::advance`] has returned.
pub(super) enum Pause<T> {
    Done(T),
    /// There is more to do, but others should have the thread first.
    Yield,
    /// Nothing will happen until a link has an event or the future is woken.
    Idle,
}

pub(super) struct Driver<'a> {
    pub(super) rank: &'a Rank,
    pub(super) reactor: &'a Reactor,
    pub(super) signal: Arc<Signal>,
    pub(super) waker: Waker,
}

impl<'a> Driver<'a> {
    pub(super) fn new(rank: &'a Rank, signal: Arc<Signal>) -> Driver<'a> {
        signal.is_woken.store(true, Relaxed);
        Driver::with_waker(rank, signal.clone(), Waker::from(signal))
    }

    /// `waker` is that of `signal`, and the only one.
    #[inline(always)]
    pub(super) fn with_waker(rank: &'a Rank, signal: Arc<Signal>, waker: Waker) -> Driver<'a> {
        let reactor = rank.reactor.as_ref().expect("a simulated rank cannot block its thread");
        Driver { rank, reactor, waker, signal }
    }

    /// The first poll of a wait. It stands for any wake that has come before.
    #[inline(always)]
    pub(super) fn poll_first<F: Future>(&self, future: Pin<&mut F>) -> Poll<F::Output> {
        self.signal.is_woken.store(false, Relaxed);
        self.poll(future)
    }

    /// Polls `future` and serves the links in turn. With a `slice`, it yields after that long, and
    /// at every step while it may not spin.
    pub(super) fn advance<F: Future + ?Sized>(
        &self,
        mut future: Pin<&mut F>,
        may_spin: impl Fn() -> bool,
        slice: Option<Duration>,
    ) -> Pause<F::Output> {
        let (mut entered, mut quiet_since) = (None, None);
        let (mut passes, mut spin_time) = (0u32, SPIN);
        loop {
            if self.signal.is_woken.load(Relaxed) && self.signal.is_woken.swap(false, SeqCst) {
                if let Poll::Ready(output) = self.poll(future.as_mut()) {
                    return Pause::Done(output);
                }
                quiet_since = None;
            }
            let now = Instant::now();
            if quiet_since.is_none() {
                spin_time = self.spin_time();
            }
            let quiet = now - *quiet_since.get_or_insert(now);
            let is_spinning = quiet < spin_time && may_spin();
            passes = passes.wrapping_add(1);
            let effort = match (is_spinning, passes % ALL_LINKS_EVERY) {
                (false, _) => Effort::Exhaustive,
                (true, 0) => Effort::AllLinks,
                (true, _) => Effort::AwaitedLink,
            };
            self.reactor.is_serving.store(true, Relaxed);
            self.reactor.foreground_passes.fetch_add(1, Relaxed);
            if self.rank.pass(effort) || self.signal.is_woken.load(Relaxed) {
                quiet_since = None;
                if slice
                    .is_some_and(|slice| !may_spin() || now - *entered.get_or_insert(now) > slice)
                {
                    self.reactor.is_serving.store(false, Relaxed);
                    return Pause::Yield;
                }
            } else if !is_spinning {
                return Pause::Idle;
            } else if self.reactor.mode != WaitMode::Spin {
                thread::yield_now();
            } else if quiet > self.reactor.patience.get() {
                self.rank.offer_core(&self.reactor.patience);
            }
        }
    }

    #[inline(always)]
    fn poll<F: Future + ?Sized>(&self, future: Pin<&mut F>) -> Poll<F::Output> {
        /// Restores the outer driver's address, after a panic too.
        struct Outer(usize);
        impl Drop for Outer {
            fn drop(&mut self) {
                POLLING.set(self.0);
            }
        }
        self.reactor.is_serving.store(false, Relaxed);
        let _outer = Outer(POLLING.replace(self.waker.data().addr()));
        future.poll(&mut Context::from_waker(&self.waker))
    }

    /// Whether more clones of the waker exist than the driver's two and one for each request.
    pub(super) fn has_foreign_wakers(&self) -> bool {
        Arc::strong_count(&self.signal) - 2 > self.rank.engine().pending_count()
    }

    /// How long to spin. Tokio is kept from its timers, and from a future that has yielded to it,
    /// for all that time.
    fn spin_time(&self) -> Duration {
        // A watcher will be woken by the next event anyway.
        if self.reactor.mode == WaitMode::Sleep || self.reactor.has_watcher() {
            return Duration::ZERO;
        }
        // The driver has two references, and each request at most one. Any more belong to
        // something that tokio may have to serve.
        match (self.rank.engine().pending_count(), Arc::strong_count(&self.signal) - 2) {
            (0, _) => Duration::ZERO,
            (requests, wakers) if wakers > requests => BEFORE_YIELDING,
            _ => SPIN,
        }
    }
}
