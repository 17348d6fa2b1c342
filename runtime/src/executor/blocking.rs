//! Running a future on the calling thread, with no tokio.

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use super::driver::{Driver, Pause, Signal, Wakeup};
use super::rank::Rank;

/// How often a wait that can be interrupted asks whether it has been. A signal handler may run on
/// any thread, so not every signal ends this one's sleep.
const INTERRUPT_CHECK: Duration = Duration::from_millis(50);

thread_local! {
    /// Kept from one call to the next, so that blocking allocates nothing and counts no reference.
    static KEPT: Cell<Option<(Arc<Signal>, Waker)>> = const { Cell::new(None) };
}

#[inline(always)]
pub(crate) fn block_on<F: Future>(rank: &Rank, future: F) -> F::Output {
    let future = pin!(future);
    if rank.reactor.is_none() {
        return super::stacks::block_on(rank, future);
    }
    block_until(rank, future, None).expect("nothing interrupts this wait")
}

/// Gives up, with the future still pending, once `is_interrupted` says so.
#[inline(always)]
pub(crate) fn block_until<F: Future>(
    rank: &Rank,
    mut future: Pin<&mut F>,
    is_interrupted: Option<&dyn Fn() -> bool>,
) -> Option<F::Output> {
    // A thread that is ending, as in an exit handler, has lost its thread-local values.
    let driver = match KEPT.try_with(Cell::take).ok().flatten() {
        Some((signal, waker)) => Driver::with_waker(rank, signal, waker),
        None => Driver::new(rank, Arc::default()),
    };
    let output = match driver.poll_first(future.as_mut()) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => drive(&driver, future, is_interrupted),
    };
    let _ = KEPT.try_with(|kept| kept.set(Some((driver.signal, driver.waker))));
    output
}

#[inline(never)]
fn drive<T>(
    driver: &Driver<'_>,
    mut future: Pin<&mut dyn Future<Output = T>>,
    is_interrupted: Option<&dyn Fn() -> bool>,
) -> Option<T> {
    let slice = is_interrupted.map(|_| INTERRUPT_CHECK);
    loop {
        let goes_on = match driver.advance(future.as_mut(), || true, slice) {
            Pause::Done(output) => return Some(output),
            Pause::Yield => true,
            Pause::Idle => sleep(driver, is_interrupted),
        };
        if !goes_on || is_interrupted.is_some_and(|is_interrupted| is_interrupted()) {
            driver.reactor.is_serving.store(false, Relaxed);
            return None;
        }
    }
}

/// Returns true once there may be something to do, and false if the wait is interrupted.
fn sleep(driver: &Driver<'_>, is_interrupted: Option<&dyn Fn() -> bool>) -> bool {
    let Some(is_interrupted) = is_interrupted else { return sleep_for(driver, None) };
    // It is asked between sleeps, since it may block or wait for the runtime itself, and meanwhile
    // another driver must be free to watch the links.
    while !sleep_for(driver, Some(INTERRUPT_CHECK)) {
        if is_interrupted() {
            return false;
        }
    }
    true
}

/// Says whether there may be something to do. Only with a `limit` does it return without.
fn sleep_for(driver: &Driver<'_>, limit: Option<Duration>) -> bool {
    let Driver { rank, reactor, signal, .. } = driver;
    let asleep = reactor.fall_asleep(signal, false);
    loop {
        if asleep.is_watcher() {
            if !signal.prepare_sleep(Wakeup::Waiter(reactor.waiter.clone()))
                || rank.sleep(&reactor.waiter, limit)
            {
                return true;
            }
        } else if !signal.prepare_sleep(Wakeup::Thread(thread::current())) {
            return true;
        } else if let Some(limit) = limit {
            thread::park_timeout(limit);
        } else {
            thread::park();
        }
        if limit.is_some() {
            return false;
        }
    }
}
