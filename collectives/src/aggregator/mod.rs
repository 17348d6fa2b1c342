//! An aggregator: floods of small messages, sent in batches and handled as they arrive.
//!
//! Messages from the program and replies from handlers travel in two separate calls. Replies are always
//! handled, and the program's messages only while there is room for replies to them. So a slow rank
//! holds back those that send to it, directly or through a handler, and no cycle of waits can form.

mod sender;

use std::future::pending;
use std::marker::PhantomData;
use std::pin::pin;

use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep_runtime::raw::CommInternals;
use superstep_runtime::raw::value::BatchDecoder;
use superstep_runtime::{Comm, Message, Result};

use self::sender::BatchSender;
use crate::{Collectives, Sum};

/// Sends small messages in batches, and passes those that arrive to a handler.
///
/// All ranks of a team make one, [`send`](Aggregator::send) as they like, and
/// [`finish`](Aggregator::finish). The handler runs inside those calls, with each message's source.
/// What one rank sends to another is handled in order, and so is what it replies.
///
/// # Cancel safety
/// Dropping an aggregator before its `finish` has returned poisons the team.
pub struct Aggregator<M, H> {
    sends: BatchSender,
    replies: Replies<M>,
    handler: H,
    handled: u64,
}

/// The means for an [`Aggregator`]'s handler to send messages of its own, to any rank.
pub struct Replies<M> {
    sender: BatchSender,
    message: PhantomData<fn(M)>,
}

impl<M: Serialize> Replies<M> {
    /// Sends `message` to rank `to`. It never waits.
    pub fn send(&mut self, to: usize, message: &M) -> Result<()> {
        self.sender.push(to, message).map(drop)
    }
}

impl<M, H> Aggregator<M, H>
where
    M: Serialize + DeserializeOwned,
    H: FnMut(usize, M, &mut Replies<M>) -> Result<()>,
{
    /// Makes this rank's aggregator. It counts as a collective of `team`, but sends nothing.
    #[track_caller]
    pub fn new(team: &Comm, handler: H) -> Self {
        let (sends, sender) = (BatchSender::new::<M>(team), BatchSender::new::<M>(team));
        Aggregator { sends, replies: Replies { sender, message: PhantomData }, handler, handled: 0 }
    }

    /// Sets the bytes at which a destination's buffer is sent. The default is 4096.
    #[must_use]
    pub fn buffer_size(mut self, bytes: usize) -> Self {
        self.sends.buffer_size = bytes;
        self.replies.sender.buffer_size = bytes;
        self
    }

    /// Sets how many buffers the pool has, and as many again for replies. The default is 256, or two
    /// for each rank if that is more.
    #[must_use]
    pub fn buffers(mut self, count: usize) -> Self {
        self.sends.pool_size = count.max(1);
        self.replies.sender.pool_size = count.max(1);
        self
    }

    /// Adds `message` to the buffer for rank `to`. When the pool is used up, this waits for a
    /// receiver to catch up, and handles messages meanwhile.
    #[inline]
    pub async fn send(&mut self, to: usize, message: &M) -> Result<()> {
        if self.sends.push(to, message)? {
            self.catch_up().await?;
        }
        Ok(())
    }

    /// Sends the buffers that are not full, and handles what has arrived. It waits for nobody
    /// unless the pool is used up.
    pub async fn flush(&mut self) -> Result<()> {
        self.sends.send_all();
        self.catch_up().await?;
        self.replies.sender.send_all();
        Ok(())
    }

    /// Returns when all ranks have called it, and every message and every reply has been handled.
    pub async fn finish(mut self) -> Result<()> {
        self.sends.send_all();
        let (team, mut before) = (self.sends.call.duplicate(), None);
        // Ranks count at different moments, so equal totals prove nothing until they hold twice.
        loop {
            while self.step(std::future::ready(())).await?.is_none() {}
            self.replies.sender.send_all();
            let mut totals = [self.sends.messages + self.replies.sender.messages, self.handled];
            self.serve_until(team.allreduce(&mut totals, Sum)).await??;
            if totals[0] == totals[1] && before == Some(totals) {
                break;
            }
            before = Some(totals);
        }
        self.sends.finish().await?;
        self.replies.sender.finish().await
    }

    async fn catch_up(&mut self) -> Result<()> {
        self.sends.call.serve_links();
        while self.step(std::future::ready(())).await?.is_none() {}
        while !self.sends.has_room() {
            self.step(pending::<()>()).await?;
        }
        Ok(())
    }

    async fn serve_until<T>(&mut self, goal: impl Future<Output = T>) -> Result<T> {
        let mut goal = pin!(goal);
        loop {
            // Replies gather while more messages are at hand, and leave before this rank waits.
            while self.step(std::future::ready(())).await?.is_none() {}
            self.replies.sender.send_all();
            if let Some(reached) = self.step(goal.as_mut()).await? {
                return Ok(reached);
            }
        }
    }

    /// Handles one batch or frees buffers; failing both, returns `otherwise` if that is ready.
    async fn step<T>(&mut self, otherwise: impl Future<Output = T>) -> Result<Option<T>> {
        let (sends, replies) = (&mut self.sends, &mut self.replies.sender);
        let (is_stalled, can_reply) = (!sends.has_room(), replies.has_room());
        let batch = tokio::select! {
            biased;
            freed = sends.in_flight.any_done(), if is_stalled => return freed.map(|()| None),
            freed = replies.in_flight.any_done(), if !can_reply => return freed.map(|()| None),
            batch = replies.call.recv(None, None) => batch?,
            batch = sends.call.recv(None, None), if can_reply => batch?,
            value = otherwise => return Ok(Some(value)),
        };
        self.handle(&batch).map(|()| None)
    }

    fn handle(&mut self, batch: &Message) -> Result<()> {
        let source = batch.source();
        let invalid = |error| {
            self.sends.call.invalid(format_args!("in a message from rank {source}, {error}"))
        };
        for message in BatchDecoder::new(batch.bytes()).map_err(invalid)?.values() {
            (self.handler)(source, message.map_err(invalid)?, &mut self.replies)?;
            self.handled += 1;
        }
        Ok(())
    }
}
