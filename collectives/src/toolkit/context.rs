//! What an algorithm is given besides its buffers, and its ways to do several things at once.

use futures_util::TryFutureExt;
use futures_util::future::{Either, try_join};
use superstep_runtime::raw::receive_at_most;
use superstep_runtime::{Comm, Result, join_window};

use super::{Blocks, Combine, InFlight, Pool, Window};
use crate::model::{Layout, Order};

/// One call's team, arguments and tuning.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    /// The team, with tags that are this call's alone.
    pub comm: &'a Comm,
    pub layout: &'a Layout,
    pub pool: &'a Pool,
    pub operator: &'a dyn Combine,
    pub order: Order,
    /// Whether a scan leaves out the rank's own value.
    pub exclusive: bool,
    pub root: usize,
    /// The bytes that no chunk or block may split; at least 1.
    pub element: usize,
    /// Each rank's block of the whole vector; in an all-to-all, of the input.
    pub blocks: Blocks<'a>,
    /// Each rank's block of an all-to-all's output.
    pub received: Blocks<'a>,
    /// Whether only the root knows `blocks`.
    pub counts_at_root: bool,
    /// At least 2, and otherwise at most the number of ranks.
    pub degree: usize,
    /// The most bytes in a message: a whole number of elements.
    pub chunk: usize,
    pub in_flight: InFlight,
}

impl Context<'_> {
    /// Receives a whole block. If only the root knows the counts, the receiver's is an upper limit.
    #[inline]
    pub fn receive_block<'b>(
        &'b self,
        from: usize,
        block: &'b mut [u8],
    ) -> impl Future<Output = Result<()>> + Send {
        match self.counts_at_root {
            true => Either::Left(receive_at_most(self.comm, from, 0, block).map_ok(drop)),
            false => Either::Right(self.comm.recv_into(from, 0, block)),
        }
    }

    /// Runs the futures of a pipeline's chunks, as many at once as `window` needs on this network.
    #[inline]
    pub fn pipeline<F: Future<Output = Result<()>> + Send>(
        &self,
        window: Window,
        chunks: impl Iterator<Item = F> + Send,
    ) -> impl Future<Output = Result<()>> + Send {
        // Most calls have one chunk, and are spared the divisions.
        let is_single = chunks.size_hint().1 == Some(1);
        join_window(if is_single { 1 } else { window.size(self.chunk, self.in_flight) }, chunks)
    }

    /// This rank, and the number of ranks.
    pub fn rank_and_size(&self) -> (usize, usize) {
        (self.comm.rank(), self.comm.size())
    }

    /// The rank `distance` places after this one, around the ring.
    pub fn ahead(&self, distance: usize) -> usize {
        (self.comm.rank() + distance) % self.comm.size()
    }

    /// The rank `distance` places before this one, around the ring.
    pub fn behind(&self, distance: usize) -> usize {
        self.ahead(self.comm.size() - distance)
    }

    /// Sends to one rank while receiving from another.
    pub fn send_recv<'b>(
        &'b self,
        tag: u32,
        (to, outgoing): (usize, &'b [u8]),
        (from, incoming): (usize, &'b mut [u8]),
    ) -> impl Future<Output = Result<()>> + Send {
        send_while_receiving(
            self.comm.send(to, tag, outgoing),
            self.comm.recv_into(from, tag, incoming),
        )
    }

    /// Exchanges with every other rank, `degree − 1` at a time, and each rank in a different order.
    pub fn exchange_with_all<'b>(
        &'b self,
        tag: u32,
        outgoing: impl Fn(usize) -> &'b [u8] + Send,
        incoming: impl Iterator<Item = &'b mut [u8]>,
    ) -> impl Future<Output = Result<()>> + Send {
        let mut incoming: Vec<_> = incoming.collect();
        let exchanges = (1..self.comm.size()).map(move |distance| {
            let (to, from) = (self.ahead(distance), self.behind(distance));
            self.send_recv(tag, (to, outgoing(to)), (from, std::mem::take(&mut incoming[from])))
        });
        join_window(self.degree - 1, exchanges)
    }
}

/// Runs sends beside receives. The sends begin first, since other ranks wait for them.
pub(crate) fn send_while_receiving(
    sends: impl Future<Output = Result<()>>,
    receives: impl Future<Output = Result<()>>,
) -> impl Future<Output = Result<()>> {
    try_join(sends, receives).map_ok(drop)
}

/// Runs all of `futures` at once, until one fails.
pub(crate) fn join_all<F: Future<Output = Result<()>> + Send>(
    futures: impl Iterator<Item = F> + Send,
) -> impl Future<Output = Result<()>> + Send {
    join_window(usize::MAX, futures)
}

/// 1, `base`, `base²` and so on, while below `limit`.
pub(crate) fn powers(base: usize, limit: usize) -> impl Iterator<Item = usize> + Send {
    std::iter::successors(Some(1usize), move |power| power.checked_mul(base))
        .take_while(move |&power| power < limit)
}
