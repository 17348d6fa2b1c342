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
use crate::diagnose::profile::Wait;
use crate::executor::rank::Rank;
use crate::executor::tasks::Awaited;
use crate::protocol::engine::Effort;
use crate::protocol::peer::MESSAGE_OVERHEAD;

/// The bytes that [`Comm::post`] holds before it makes the caller wait.
const BACKLOG_LIMIT: usize = 4 << 20;

/// Work that goes on by itself, even while the caller computes. Await it for its result.
///
/// # Cancel safety
/// Dropping a request leaves the work running, and the job does not finish before it has.
pub struct Request<T> {
    rank: Arc<Rank>,
    outcome: Arc<Mutex<Outcome<T>>>,
    wait: Option<Wait>,
}

struct Outcome<T> {
    value: Option<T>,
    waker: Option<Waker>,
}

impl<T: Send> Awaited for Mutex<Outcome<T>> {
    fn awaiter(&self) -> Option<usize> {
        lock(self).waker.as_ref().map(|waker| waker.data().addr())
    }
}

impl<T> Request<T> {
    /// Whether awaiting the request would return at once. Simulated time stands still in a loop that
    /// awaits nothing, so call [`Comm::compute`] between two looks.
    pub fn is_finished(&self) -> bool {
        let is_finished = || lock(&self.outcome).value.is_some();
        is_finished() || (self.rank.pass(Effort::Thorough) && is_finished())
    }
}

impl<T> Future for Request<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let Request { rank, outcome, wait } = self.get_mut();
        let mut outcome = lock(outcome);
        let Some(value) = outcome.value.take() else {
            outcome.waker = Some(cx.waker().clone());
            *wait = wait.take().or_else(|| Wait::begin(rank, "request"));
            return Poll::Pending;
        };
        *wait = None;
        Poll::Ready(value)
    }
}

/// The posted messages that have not left yet.
#[derive(Default)]
pub(crate) struct Backlog {
    bytes: usize,
    pub(crate) waiting: Vec<Waker>,
}

impl Comm {
    /// Starts `work` now and lets it go on by itself: while this rank waits for anything, and on a
    /// thread of the runtime's while it computes. Any receive or collective becomes non-blocking so.
    ///
    /// `work` does not run on tokio, so it must await nothing but Superstep's own calls.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Request<T> {
        let outcome = Arc::new(Mutex::new(Outcome { value: None, waker: None }));
        let request =
            Request { rank: self.team.rank.clone(), outcome: outcome.clone(), wait: None };
        let awaited = outcome.clone();
        let task = Box::pin(async move {
            let value = Some(work.await);
            let before = std::mem::replace(&mut *lock(&outcome), Outcome { value, waker: None });
            before.waker.into_iter().for_each(Waker::wake);
        });
        request.rank.spawn(task, Some(awaited));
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
            let (rank, price) =
                (self.team.rank.clone(), data.capacity() * size_of::<T>() + 4 * MESSAGE_OVERHEAD);
            poll_fn(|cx| lock(&rank.backlog).poll_room(price, cx.waker())).await;
            let send = self.clone().send_owned(origin, to, tag, data);
            let task = Box::pin(async move {
                if let Err(error) = send.await {
                    rank.raise(error);
                }
                let waiting = lock(&rank.backlog).release(price);
                waiting.into_iter().for_each(Waker::wake);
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
        self.send_bytes(origin, to, tag, bytes, false).await
    }
}

impl Backlog {
    fn poll_room(&mut self, price: usize, waker: &Waker) -> Poll<()> {
        if self.bytes < BACKLOG_LIMIT {
            self.bytes += price;
            return Poll::Ready(());
        }
        if !self.waiting.iter().any(|known| known.will_wake(waker)) {
            self.waiting.push(waker.clone());
        }
        Poll::Pending
    }

    fn release(&mut self, price: usize) -> Vec<Waker> {
        self.bytes -= price;
        std::mem::take(&mut self.waiting)
    }
}
