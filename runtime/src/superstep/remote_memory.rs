//! The last phase of a sync: every get reads, gets write, and puts write.
//!
//! Short reads are copied first and short writes made last, in order. In between, long puts and gets
//! move straight from and into their memory, all at once. That is only right for a write that
//! overlaps nothing else, so any other goes to a bounce buffer and is written in its turn.

use std::ops::Range;

use futures_util::future::try_join;

use super::areas::Areas;
use super::records::{LONG, OutOfBounds, ResolvedRecord, walk};
use super::routing::{Block, REMOTE_MEMORY_TAG, malformed, mismatch};
use super::send_buffers::{PutSource, SendBuffers};
use crate::common::span::Span;
use crate::{Comm, Error, Result, join_window};

/// A long put or get whose data this rank receives.
struct LongWrite {
    span: Span,
    bounce_buffer: Option<Vec<u8>>,
}

impl LongWrite {
    fn new(span: Span) -> LongWrite {
        LongWrite { span, bounce_buffer: None }
    }

    /// # Safety
    /// As for [`Span::write`].
    unsafe fn complete(self) {
        if let Some(data) = self.bounce_buffer {
            // SAFETY: the caller has promised it.
            unsafe { self.span.write(&data) };
        }
    }
}

/// What this rank and one other have to move. Both take it in this order: the answers to short gets
/// in one message, each long get, each long put.
#[derive(Default)]
struct PeerTransfers {
    peer: usize,
    answers_out: Vec<u8>,
    long_reads: Vec<Span>,
    answers_in: Vec<u8>,
    long_writes: Vec<LongWrite>,
}

impl PeerTransfers {
    fn is_empty(&self, buffers: &SendBuffers) -> bool {
        self.answers_out.is_empty()
            && self.long_reads.is_empty()
            && self.answers_in.is_empty()
            && self.long_writes.is_empty()
            && buffers.long_puts_to(self.peer).is_empty()
    }
}

/// Carries out this rank's puts and gets, and those in `blocks`.
///
/// # Safety
/// The spans in `buffers`, and the parts of `areas` that `blocks` name, must be valid whenever the
/// future is polled, and nothing else may use them until it has ended or is polled no more.
pub(super) async unsafe fn apply(
    call: &Comm,
    areas: &Areas,
    buffers: &SendBuffers,
    blocks: &[Block],
) -> Result<()> {
    let own = call.rank();
    let mut peers: Vec<usize> =
        buffers.in_use.iter().copied().chain(blocks.iter().map(|block| block.source)).collect();
    peers.sort_unstable();
    peers.dedup();

    let mut transfers = Vec::with_capacity(peers.len());
    for peer in peers {
        let requests = block_from(blocks, peer).map_or(&[][..], Block::requests);
        // SAFETY: the caller has promised it, and nothing is being written yet.
        match unsafe { read_requests(peer, peer == own, areas, buffers, requests) } {
            Ok(of_peer) => transfers.push(of_peer),
            Err(OutOfBounds) => return Err(Box::pin(await_peer_error(call, peer)).await),
        }
    }
    if transfers.iter().any(|of_peer| !of_peer.long_writes.is_empty()) {
        add_bounce_buffers(own, areas, buffers, blocks, &mut transfers);
    }
    if transfers.iter().any(|of_peer| of_peer.peer != own && !of_peer.is_empty(buffers)) {
        // SAFETY: the caller has promised it, and each write that overlaps has a bounce buffer.
        Box::pin(unsafe { transfer(call, buffers, &mut transfers) }).await?;
    }

    let mut long_puts = Vec::with_capacity(transfers.len());
    for PeerTransfers { peer, answers_out, answers_in, long_writes, .. } in transfers {
        let mut answers = if peer == own { &answers_out[..] } else { &answers_in[..] };
        let mut long_writes = long_writes.into_iter();
        for &destination in buffers.destinations_of_gets_from(peer) {
            if destination.len() < LONG || peer == own {
                let answer = answers.split_off(..destination.len());
                // SAFETY: the transfers are over, so no slice of any span is left.
                unsafe { destination.write(answer.ok_or_else(|| malformed(call, peer))?) };
            } else if let Some(write) = long_writes.next() {
                // SAFETY: as above.
                unsafe { write.complete() };
            }
        }
        long_puts.push((peer, long_writes));
    }
    for (peer, mut long_writes) in long_puts {
        let mut own_sources = buffers.long_puts_to(own).iter();
        // SAFETY: as above.
        let write = |record| unsafe {
            match record {
                ResolvedRecord::Short(span, data) => span.write(data),
                ResolvedRecord::LongGet(_) => {}
                ResolvedRecord::LongPut(span) if peer == own => match own_sources.next() {
                    Some(&PutSource::InPlace(source)) => span.copy_from(source),
                    Some(PutSource::Copied(range)) => span.write(&buffers.copies[range.clone()]),
                    None => {}
                },
                ResolvedRecord::LongPut(_) => {
                    if let Some(write) = long_writes.next() {
                        write.complete();
                    }
                }
            }
        };
        let puts = block_from(blocks, peer).map_or(&[][..], Block::puts);
        if let Err(OutOfBounds) = walk(puts, true, areas, write) {
            return Err(Box::pin(await_peer_error(call, peer)).await);
        }
    }
    Ok(())
}

/// Waits for `peer`, which has named memory outside an area, to fail the job. Only it knows the line
/// of that put or get.
async fn await_peer_error(call: &Comm, peer: usize) -> Error {
    let never_sent = call.recv(peer, u32::MAX).await;
    never_sent
        .err()
        .unwrap_or_else(|| mismatch(call, format!("rank {peer} named memory outside an area")))
}

fn block_from(blocks: &[Block], source: usize) -> Option<&Block> {
    blocks.binary_search_by_key(&source, |block| block.source).ok().map(|index| &blocks[index])
}

/// Answers the short gets of `peer`, and lists the long transfers.
///
/// # Safety
/// What `requests` name in `areas` must be valid, and nothing may write to it during the call.
unsafe fn read_requests(
    peer: usize,
    is_own: bool,
    areas: &Areas,
    buffers: &SendBuffers,
    requests: &[u8],
) -> Result<PeerTransfers, OutOfBounds> {
    let mut transfers = PeerTransfers { peer, ..PeerTransfers::default() };
    if !is_own {
        let destinations = buffers.destinations_of_gets_from(peer);
        let short = destinations.iter().map(|span| span.len()).filter(|&length| length < LONG);
        transfers.answers_in = vec![0; short.sum()];
        let long = destinations.iter().filter(|span| span.len() >= LONG);
        transfers.long_writes.extend(long.copied().map(LongWrite::new));
    }
    walk(requests, false, areas, |record| match record {
        ResolvedRecord::LongPut(_) if is_own => {}
        ResolvedRecord::LongPut(span) => transfers.long_writes.push(LongWrite::new(span)),
        ResolvedRecord::LongGet(span) if !is_own => transfers.long_reads.push(span),
        ResolvedRecord::Short(span, _) | ResolvedRecord::LongGet(span) => {
            // SAFETY: the caller has promised it.
            transfers.answers_out.extend_from_slice(unsafe { span.bytes() })
        }
    })?;
    Ok(transfers)
}

/// Long writes that overlap one another, or a single one that overlaps no other.
struct WriteGroup {
    addresses: Range<usize>,
    /// Its members among the writes, which are sorted by address.
    writes: Range<usize>,
    has_conflict: bool,
}

/// Gives a bounce buffer to each long write that overlaps another write, or memory that is being sent.
fn add_bounce_buffers(
    own: usize,
    areas: &Areas,
    buffers: &SendBuffers,
    blocks: &[Block],
    transfers: &mut [PeerTransfers],
) {
    let reads: Vec<Span> =
        transfers.iter().flat_map(|of_peer| of_peer.long_reads.iter().copied()).collect();
    let mut writes: Vec<&mut LongWrite> =
        transfers.iter_mut().flat_map(|of_peer| &mut of_peer.long_writes).collect();
    writes.sort_unstable_by_key(|write| write.span.addresses().start);

    let mut groups: Vec<WriteGroup> = Vec::new();
    for (index, write) in writes.iter().enumerate() {
        let addresses = write.span.addresses();
        match groups.last_mut() {
            Some(group) if addresses.start < group.addresses.end => {
                group.addresses.end = group.addresses.end.max(addresses.end);
                group.writes.end = index + 1;
                group.has_conflict = true;
            }
            _ => {
                groups.push(WriteGroup { addresses, writes: index..index + 1, has_conflict: false })
            }
        }
    }
    let mut mark_conflicts_with = |span: Span| {
        let Range { start, end } = span.addresses();
        let first = groups.partition_point(|group| group.addresses.end <= start);
        for group in groups[first..].iter_mut().take_while(|group| group.addresses.start < end) {
            group.has_conflict = true;
        }
    };
    for span in reads {
        mark_conflicts_with(span);
    }
    for (peer, buffer) in buffers.iter() {
        for &destination in &buffer.destinations {
            if destination.len() < LONG || peer == own {
                mark_conflicts_with(destination);
            }
        }
        for source in &buffer.long_puts {
            if let &PutSource::InPlace(span) = source {
                mark_conflicts_with(span);
            }
        }
    }
    for block in blocks {
        // A record out of bounds stops the sync when its turn to be written comes.
        let _ = walk(block.puts(), true, areas, |record| match record {
            ResolvedRecord::LongPut(_) if block.source != own => {}
            ResolvedRecord::Short(span, _)
            | ResolvedRecord::LongGet(span)
            | ResolvedRecord::LongPut(span) => mark_conflicts_with(span),
        });
    }
    for group in groups.into_iter().filter(|group| group.has_conflict) {
        for write in &mut writes[group.writes] {
            write.bounce_buffer = Some(vec![0; write.span.len()]);
        }
    }
}

/// Sends and receives everything at once.
///
/// # Safety
/// As for [`apply`]. Also, a long write with no bounce buffer must overlap no other span.
async unsafe fn transfer(
    call: &Comm,
    buffers: &SendBuffers,
    transfers: &mut [PeerTransfers],
) -> Result<()> {
    let (own, size) = (call.rank(), call.size());
    let (mut receives, mut sends) = (Vec::new(), Vec::new());
    for PeerTransfers { peer, answers_out, long_reads, answers_in, long_writes } in
        transfers.iter_mut().filter(|of_peer| of_peer.peer != own)
    {
        let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
        if !answers_out.is_empty() {
            outgoing.push(&answers_out[..]);
        }
        if !answers_in.is_empty() {
            incoming.push(&mut answers_in[..]);
        }
        // SAFETY: the caller has promised that what is written in place overlaps nothing.
        unsafe {
            outgoing.extend(long_reads.iter().map(|span| span.bytes()));
            outgoing.extend(buffers.long_puts_to(*peer).iter().map(|source| match source {
                PutSource::Copied(range) => &buffers.copies[range.clone()],
                PutSource::InPlace(span) => span.bytes(),
            }));
            incoming.extend(long_writes.iter_mut().map(|write| match &mut write.bounce_buffer {
                Some(buffer) => &mut buffer[..],
                None => write.span.bytes_mut(),
            }));
        }
        if !outgoing.is_empty() {
            sends.push((*peer, outgoing));
        }
        if !incoming.is_empty() {
            receives.push((*peer, incoming));
        }
    }
    // Each rank starts on a different destination.
    sends.sort_unstable_by_key(|&(peer, _)| (peer + size - own) % size);
    let receives = join_window(
        size,
        receives.into_iter().map(|(peer, buffers)| receive_each(call, peer, buffers)),
    );
    let sends =
        join_window(size, sends.into_iter().map(|(peer, buffers)| send_each(call, peer, buffers)));
    try_join(sends, receives).await.map(drop)
}

async fn receive_each(call: &Comm, peer: usize, buffers: Vec<&mut [u8]>) -> Result<()> {
    for buffer in buffers {
        call.recv_into(peer, REMOTE_MEMORY_TAG, buffer).await?;
    }
    Ok(())
}

async fn send_each(call: &Comm, peer: usize, buffers: Vec<&[u8]>) -> Result<()> {
    for buffer in buffers {
        call.send(peer, REMOTE_MEMORY_TAG, buffer).await?;
    }
    Ok(())
}
