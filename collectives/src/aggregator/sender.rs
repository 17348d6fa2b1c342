//! The sending side of an aggregator: a buffer for each destination, from a bounded pool.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use serde::Serialize;
use superstep_runtime::raw::value::BatchEncoder;
use superstep_runtime::{Call, Comm, Request, Result, Signature};

/// What a buffer has beyond its size, so that a short description of its messages fits.
const ROOM_FOR_DESCRIPTION: usize = 128;

pub(super) struct BatchSender {
    pub(super) call: Call,
    pub(super) buffer_size: usize,
    pub(super) pool_size: usize,
    /// How many messages have been pushed.
    pub(super) messages: u64,
    /// By destination. An empty one holds no buffer, and does not count towards the pool.
    filling: Vec<BatchEncoder>,
    filling_count: usize,
    /// Where the search for a buffer to send early goes on.
    next_to_evict: usize,
    pub(super) in_flight: BatchesInFlight,
}

impl BatchSender {
    #[track_caller]
    pub(super) fn new<M>(team: &Comm) -> BatchSender {
        BatchSender {
            call: team.begin(Signature::new("aggregator").element_type::<M>()),
            buffer_size: 4096,
            pool_size: (2 * team.size()).max(256),
            messages: 0,
            filling: std::iter::repeat_with(BatchEncoder::default).take(team.size()).collect(),
            filling_count: 0,
            next_to_evict: 0,
            in_flight: BatchesInFlight(Vec::new()),
        }
    }

    /// Whether the pool has a free buffer. If it has none, at least one is in flight.
    pub(super) fn has_room(&self) -> bool {
        self.filling_count + self.in_flight.0.len() < self.pool_size
    }

    /// Appends `message` to the buffer for `to`, and says whether that sent one or emptied the pool.
    #[inline]
    pub(super) fn push<M: Serialize>(&mut self, to: usize, message: &M) -> Result<bool> {
        let Some(buffer) = self.filling.get_mut(to) else {
            return Err(self.call.invalid(format_args!(
                "there is no rank {to}: the ranks are 0 to {}",
                self.call.size() - 1
            )));
        };
        let start = buffer.len();
        if start == 0 {
            buffer.reserve(self.buffer_size.min(1 << 20) + size_of::<M>() + ROOM_FOR_DESCRIPTION);
        }
        buffer.push(message).map_err(|error| self.call.invalid(error))?;
        self.messages += 1;
        self.filling_count += usize::from(start == 0);
        if buffer.len() >= self.buffer_size {
            self.send(to);
            return Ok(true);
        }
        if start == 0 && self.filling_count >= self.pool_size {
            while self.filling[self.next_to_evict].is_empty() {
                self.next_to_evict = (self.next_to_evict + 1) % self.filling.len();
            }
            self.send(self.next_to_evict);
            return Ok(true);
        }
        Ok(start == 0 && !self.has_room())
    }

    fn send(&mut self, to: usize) {
        self.filling_count -= 1;
        let mut request = self.call.start_send(to, 0, self.filling[to].finish());
        // Nearly always the link has taken it already. An error is the whole job's, so the next
        // receive returns it too.
        if Pin::new(&mut request).poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            self.in_flight.0.push(request);
        }
    }

    pub(super) fn send_all(&mut self) {
        let (own, size) = (self.call.rank(), self.call.size());
        for to in (own..size).chain(0..own) {
            if self.filling_count == 0 {
                return;
            }
            if !self.filling[to].is_empty() {
                self.send(to);
            }
        }
    }

    pub(super) async fn finish(self) -> Result<()> {
        let sent = superstep_runtime::join_window(1, self.in_flight.0).await;
        self.call.finish(sent)
    }
}

/// The buffers that have been sent and have not left yet.
pub(super) struct BatchesInFlight(Vec<Request<Result<()>>>);

impl BatchesInFlight {
    /// Waits until at least one has left.
    pub(super) async fn any_done(&mut self) -> Result<()> {
        poll_fn(|cx| {
            let (before, mut outcome) = (self.0.len(), Ok(()));
            self.0.retain_mut(|request| {
                let Poll::Ready(result) = Pin::new(request).poll(cx) else { return true };
                if result.is_err() {
                    outcome = result;
                }
                false
            });
            if self.0.len() < before { Poll::Ready(outcome) } else { Poll::Pending }
        })
        .await
    }
}
