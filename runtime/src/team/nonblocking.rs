//! Calls that own their data, and go on while the caller does something else.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use bytemuck::Pod;

use super::comm::Comm;
use super::transfer::Origin;
use crate::Result;
use crate::common::lock;
use crate::executor::observer::ObservedWait;
use crate::executor::panics::Payload;
use crate::executor::rank::Rank;
use crate::executor::stacks;
use crate::executor::tasks::ResultSlot;
use crate::protocol::element::Element;

/// About the memory that a posted message takes beyond its data.
const POST_OVERHEAD: usize = 1024;

/// Work that goes on by itself, even while the caller computes. Await it for its result.
///
/// # Cancel safety
/// Dropping a request leaves the work running, and the job does not finish before it has.
pub struct Request<T> {
    rank: Arc<Rank>,
    output: Arc<Mutex<TaskOutput<T>>>,
    wait: Option<ObservedWait>,
}

struct TaskOutput<T> {
    value: Option<Result<T, Payload>>,
    waker: Option<Waker>,
}

fn set_output<T>(output: &Mutex<TaskOutput<T>>, value: Result<T, Payload>) {
    let before =
        std::mem::replace(&mut *lock(output), TaskOutput { value: Some(value), waker: None });
    if let Some(waker) = before.waker {
        waker.wake();
    }
}

impl<T: Send> ResultSlot for Mutex<TaskOutput<T>> {
    fn awaiter(&self) -> Option<usize> {
        lock(self).waker.as_ref().map(|waker| waker.data().addr())
    }

    fn set_panic(&self, payload: Payload) {
        set_output(self, Err(payload));
    }
}

impl<T> Request<T> {
    /// Whether awaiting the request would return at once. Simulated time stands still in a loop that
    /// awaits nothing, so call [`Comm::compute`] between two looks.
    pub fn is_finished(&self) -> bool {
        let is_finished = || lock(&self.output).value.is_some();
        is_finished() || (self.rank.turn() && is_finished())
    }

    /// Takes the result, or else leaves `waker` in place of any other.
    pub(crate) fn check(&mut self, waker: Option<&Waker>) -> Option<T> {
        let mut output = lock(&self.output);
        let Some(value) = output.value.take() else {
            output.waker = waker.cloned();
            return None;
        };
        drop(output);
        Some(value.unwrap_or_else(|payload| std::panic::resume_unwind(payload)))
    }
}

impl<T> Future for Request<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let this = self.get_mut();
        let wait = this.wait.take();
        let Some(value) = this.check(Some(cx.waker())) else {
            this.wait = wait.or_else(|| ObservedWait::begin(&this.rank, "request"));
            if this.rank.reactor.is_none() && stacks::note_pending(cx.waker()) {
                // The job has failed, and nobody else would let the work see that.
                this.rank.turn();
            }
            return Poll::Pending;
        };
        Poll::Ready(value)
    }
}

impl Comm {
    /// Starts `work` now and lets it go on by itself: while this rank waits for anything, and on a
    /// thread of the runtime's while it computes. Any receive or collective becomes non-blocking so.
    ///
    /// `work` does not run on tokio, so it must await nothing but Superstep's own calls. If it
    /// panics, the job fails at once, and awaiting the request panics too.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Request<T> {
        let output = Arc::new(Mutex::new(TaskOutput { value: None, waker: None }));
        let request = Request { rank: self.team.rank.clone(), output: output.clone(), wait: None };
        let task = Box::pin(async move { set_output(&output, Ok(work.await)) });
        request.rank.spawn(task, Some(request.output.clone()));
        request
    }

    /// Starts a [`send`](Comm::send) and returns at once. It keeps its place among this rank's sends.
    #[track_caller]
    pub fn start_send<T: Pod + Send>(
        &self,
        to: usize,
        tag: u32,
        data: Vec<T>,
    ) -> Request<Result<()>> {
        self.spawn(self.clone().send_owned(Origin::here("start_send"), to, tag, data))
    }

    /// Sends `data` and forgets it. This waits only while the rank has 4 MiB of such messages that
    /// have yet to leave. A send that goes wrong later fails the job.
    ///
    /// # Cancel safety
    /// Dropped before it returns, it has sent nothing.
    #[track_caller]
    pub fn post<T: Pod + Send>(
        &self,
        to: usize,
        tag: u32,
        data: Vec<T>,
    ) -> impl Future<Output = Result<()>> + Send + use<'_, T> {
        let origin = Origin::here("post");
        async move {
            self.pattern(origin, Some(to), Some(tag))?;
            let rank = self.team.rank.clone();
            let price = data.capacity() * size_of::<T>() + POST_OVERHEAD;
            poll_fn(|cx| lock(&rank.backlog).poll_room(price, cx.waker())).await;
            let send = self.clone().send_owned(origin, to, tag, data);
            let task = Box::pin(async move {
                if let Err(error) = send.await {
                    rank.raise(error);
                }
                let waiting = lock(&rank.backlog).release(price);
                for waker in waiting {
                    waker.wake();
                }
            });
            self.team.rank.spawn(task, None);
            self.team.rank.engine().failure.clone().map_or(Ok(()), Err)
        }
    }

    async fn send_owned<T: Pod + Send>(
        self,
        origin: Origin,
        to: usize,
        tag: u32,
        mut data: Vec<T>,
    ) -> Result<()> {
        // A mutable borrow, since a shared one could not be sent unless `T` were `Sync`.
        let bytes: &[u8] = bytemuck::cast_slice_mut(&mut data);
        self.send_bytes(origin, to, tag, bytes, false).of(Element::of::<T>()).await
    }
}
