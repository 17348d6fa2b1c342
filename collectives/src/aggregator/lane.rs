//! The sending side of an aggregator: a buffer for each destination, from a bounded pool.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use postcard::ser_flavors::Flavor;
use serde::Serialize;
use superstep_runtime::{Call, Comm, Request, Result, Signature};

pub(super) struct Lane {
    pub(super) call: Call,
    pub(super) buffer_size: usize,
    pub(super) pool_size: usize,
    /// How many messages have been pushed.
    pub(super) messages: u64,
    /// By destination. An empty one holds no memory, and is not from the pool.
    filling: Vec<Vec<u8>>,
    filling_count: usize,
    /// Where the search for a buffer to send early goes on.
    next_victim: usize,
    pub(super) under_way: UnderWay,
}

impl Lane {
    #[track_caller]
    pub(super) fn new<M>(team: &Comm) -> Lane {
        Lane {
            call: team.begin(Signature::new("aggregator").element_type::<M>()),
            buffer_size: 4096,
            pool_size: (2 * team.size()).max(256),
            messages: 0,
            filling: vec![Vec::new(); team.size()],
            filling_count: 0,
            next_victim: 0,
            under_way: UnderWay(Vec::new()),
        }
    }

    /// Whether the pool has a free buffer. If it has none, at least one is under way.
    pub(super) fn has_room(&self) -> bool {
        self.filling_count + self.under_way.0.len() < self.pool_size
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
            buffer.reserve(self.buffer_size.min(1 << 20) + size_of::<M>() + 16);
        }
        if let Err(error) = postcard::serialize_with_flavor(message, Append(buffer)) {
            buffer.truncate(start);
            return Err(self.call.invalid(format_args!("the message cannot be encoded: {error}")));
        }
        if buffer.len() == start {
            buffer.push(0);
        }
        self.messages += 1;
        self.filling_count += usize::from(start == 0);
        if buffer.len() >= self.buffer_size {
            self.ship(to);
            return Ok(true);
        }
        if start == 0 && self.filling_count >= self.pool_size {
            while self.filling[self.next_victim].is_empty() {
                self.next_victim = (self.next_victim + 1) % self.filling.len();
            }
            self.ship(self.next_victim);
            return Ok(true);
        }
        Ok(start == 0 && !self.has_room())
    }

    fn ship(&mut self, to: usize) {
        self.filling_count -= 1;
        let mut request = self.call.start_send(to, 0, std::mem::take(&mut self.filling[to]));
        // Nearly always the link has taken it already. A failure is the job's, and every receive returns it.
        if Pin::new(&mut request).poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            self.under_way.0.push(request);
        }
    }

    pub(super) fn ship_all(&mut self) {
        let (own, size) = (self.call.rank(), self.call.size());
        for to in (own..size).chain(0..own) {
            if self.filling_count == 0 {
                return;
            }
            if !self.filling[to].is_empty() {
                self.ship(to);
            }
        }
    }

    pub(super) async fn finish(self) -> Result<()> {
        let sent = superstep_runtime::join_window(1, self.under_way.0).await;
        self.call.finish(sent)
    }
}

/// The buffers that have been sent and have not left yet.
pub(super) struct UnderWay(Vec<Request<Result<()>>>);

impl UnderWay {
    /// Waits until at least one has left.
    pub(super) async fn any_done(&mut self) -> Result<()> {
        poll_fn(|cx| {
            let (before, mut outcome) = (self.0.len(), Ok(()));
            self.0.retain_mut(|request| {
                Pin::new(request).poll(cx).map_err(|error| outcome = Err(error)).is_pending()
            });
            if self.0.len() < before { Poll::Ready(outcome) } else { Poll::Pending }
        })
        .await
    }
}

struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
