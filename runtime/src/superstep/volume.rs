//! The program's own bytes in a superstep, for its profile.

use super::messages::{self, MessageVolume};
use super::records;
use super::routing::Block;
use super::send_buffers::SendBuffers;

/// Ranks, each with bytes that go to it and bytes that come from it. A rank may be listed twice.
pub(super) fn by_rank<'a>(
    buffers: &'a SendBuffers,
    blocks: &'a [Block],
    of_message: MessageVolume,
) -> impl Iterator<Item = (usize, u64, u64)> + 'a {
    let sent_and_requested = move |[requests, puts, messages]: [&[u8]; 3]| {
        let sent = records::volume(puts, true) + messages::volume(messages, of_message);
        (sent, records::volume(requests, false))
    };
    let own = buffers.iter().map(move |(rank, buffer)| {
        let (sent, requested) = sent_and_requested(buffer.sections());
        (rank, sent, requested)
    });
    own.chain(blocks.iter().map(move |block| {
        let (sent, requested) =
            sent_and_requested(block.sections.each_ref().map(|section| &section[..]));
        (block.source, requested, sent)
    }))
}
