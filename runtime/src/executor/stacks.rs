//! Stacks for simulated ranks that share a thread, so that one can block while the others run.
//!
//! Each poll of a rank's program runs on a spare stack. The rank keeps that only while it blocks.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::foreign_waits::ForeignWaits;
use super::rank::Rank;
use super::tasks::is_in_task;
use crate::{Error, value};

/// The most that the scheduler's own stack raises a rank's to. That of a main thread may be unlimited.
const LARGEST: usize = 256 << 20;

thread_local! {
    static CURRENT: Cell<*const Current<'static>> = const { Cell::new(std::ptr::null()) };
}

/// The poll that is running. It lies on the rank's stack.
struct Current<'a> {
    yielder: &'a Yielder<(), ()>,
    waker: &'a Waker,
    foreign_waits: &'a ForeignWaits,
}

/// The stacks of one simulation.
pub(crate) struct Stacks {
    spare: RefCell<Vec<DefaultStack>>,
    size: usize,
    pub(crate) foreign_waits: Arc<ForeignWaits>,
}

impl Stacks {
    pub(crate) fn new() -> Stacks {
        let size = super::progress::stack_size().max(value::thread_stack_size().min(LARGEST));
        Stacks { spare: RefCell::default(), size, foreign_waits: Arc::default() }
    }
}

/// One poll, with the bounds of its stack.
type PollOnStack = (Coroutine<(), (), Poll<()>>, (usize, usize));

/// A future within which [`block_on`] may be called.
pub(crate) struct Suspendable<'a> {
    /// It borrows `future`, and so is dropped first.
    blocked: Option<PollOnStack>,
    future: Pin<Box<dyn Future<Output = ()> + 'a>>,
    stacks: &'a Stacks,
}

impl<'a> Suspendable<'a> {
    pub(crate) fn new(stacks: &'a Stacks, future: impl Future<Output = ()> + 'a) -> Self {
        Suspendable { blocked: None, future: Box::pin(future), stacks }
    }

    /// It fails if there is no memory for a stack.
    pub(crate) fn poll(&mut self, waker: &Waker) -> io::Result<Poll<()>> {
        let was_blocked = self.blocked.is_some();
        let (mut poll, bounds) = match self.blocked.take() {
            Some(blocked) => blocked,
            None => self.begin_poll(waker.clone())?,
        };
        let restore = Restore(CURRENT.get(), value::use_stack(bounds));
        self.stacks.foreign_waits.begin_poll();
        let result = poll.resume(());
        drop(restore);
        Ok(match result {
            CoroutineResult::Yield(()) => {
                self.blocked = Some((poll, bounds));
                Poll::Pending
            }
            CoroutineResult::Return(polled) => {
                self.stacks.spare.borrow_mut().push(poll.into_stack());
                // The wakes that came meanwhile may have been for other parts of the future.
                if was_blocked {
                    waker.wake_by_ref();
                }
                polled
            }
        })
    }

    fn begin_poll(&mut self, waker: Waker) -> io::Result<PollOnStack> {
        let spare = self.stacks.spare.borrow_mut().pop();
        let stack = spare.map_or_else(|| DefaultStack::new(self.stacks.size), Ok)?;
        let bounds = (stack.limit().get(), stack.base().get());
        let (future, foreign_waits) = (self.future.as_mut(), &*self.stacks.foreign_waits);
        let poll = move |yielder: &Yielder<(), ()>, ()| {
            let current = Current { yielder, waker: &waker, foreign_waits };
            CURRENT.set((&raw const current).cast());
            future.poll(&mut Context::from_waker(&waker))
        };
        // SAFETY: the future is on the heap, outlives the coroutine, and is not used until that ends.
        Ok((unsafe { Coroutine::with_stack_unchecked(stack, poll) }, bounds))
    }
}

impl Drop for Suspendable<'_> {
    fn drop(&mut self) {
        // This unwinds the blocked poll, whose destructors may call `block_on`.
        let outer = CURRENT.replace(std::ptr::null());
        self.blocked = None;
        CURRENT.set(outer);
    }
}

/// Puts back what a poll has changed, after a panic too.
struct Restore(*const Current<'static>, (usize, usize));

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0);
        value::use_stack(self.1);
    }
}

fn current<'a>() -> Option<&'a Current<'a>> {
    // SAFETY: it is set only while the poll that owns it runs, and callers are within that poll.
    unsafe { CURRENT.get().cast::<Current<'a>>().as_ref() }
}

/// Runs `future` to its end, and the other ranks while it is pending.
#[cold]
pub(super) fn block_on<F: Future>(rank: &Rank, future: F) -> F::Output {
    let mut future = pin!(future);
    let Some(current) = current().filter(|_| !is_in_task()) else {
        let cause = "on a simulated network, `block_on` works only on the rank's own thread and \
                     outside `spawn`; `bsprun -platform PLATFORM env PROGRAM` lifts that limit";
        let error = rank.raise(Error::Invalid(rank.report(cause)));
        // Calls now return the error at once.
        match future.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => return output,
            Poll::Pending => panic!("{error}"),
        }
    };
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(current.waker)) {
            return output;
        }
        current.yielder.suspend(());
        CURRENT.set(std::ptr::from_ref(current).cast());
    }
}

/// Notes that a call of a simulated rank has to wait. True if it would wait for good, since another
/// executor holds the thread.
pub(crate) fn note_pending(waker: &Waker) -> bool {
    current().is_some_and(|current| {
        current.waker.data() != waker.data() && !is_in_task() && current.foreign_waits.note(waker)
    })
}
