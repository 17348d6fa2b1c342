//! Pairwise: in step i, send to the rank i ahead and receive from the rank i behind, k − 1 chunks at a
//! time, or as many as the link holds. Each link then carries one flow each way, and no queue builds up. For long blocks.
//!
//! Cost: (p − 1)(α + βm/p).

use futures_util::future::{Either, try_join};

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("pairwise", blockwise).with_degree().chunked(Chunked::Blocks);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let ((rank, p), input) = (cx.rank_and_size(), &data.input);
    let mut buffers = data.output.into_blocks(cx.received);
    let own = std::mem::take(&mut buffers[rank]);
    let steps = (1..p).flat_map(|distance| {
        let (to, from) = (cx.ahead(distance), cx.behind(distance));
        let (sends, receives) = (chunks(cx, cx.blocks, to), chunks(cx, cx.received, from));
        (0..sends.max(receives))
            .map(move |index| (to, from, index, index < sends, index < receives))
    });
    let exchanges = steps.map(|(to, from, index, is_sent, is_received)| {
        let outgoing = input.block(cx.blocks, to).chunks(cx.chunk).nth(index).unwrap_or_default();
        let incoming = take_front(&mut buffers[from], cx.chunk);
        send_while_receiving(
            if_so(is_sent, cx.comm.send(to, 0, outgoing)),
            if_so(is_received, cx.comm.recv_into(from, 0, incoming)),
        )
    });
    let copy = copy_between_messages(own, input.block(cx.blocks, rank));
    try_join(join_window(window(cx), exchanges), copy).await.map(drop)
}

fn if_so<F: Future<Output = Result<()>>>(
    is_wanted: bool,
    future: F,
) -> impl Future<Output = Result<()>> {
    if is_wanted { Either::Left(future) } else { Either::Right(std::future::ready(Ok(()))) }
}

/// An uneven block ends with a short chunk, which may be empty, so that a pair that disagrees on
/// its length finds out.
fn chunks(cx: &Context<'_>, blocks: Blocks<'_>, rank: usize) -> usize {
    match blocks {
        Blocks::Listed(_) => blocks.get(rank).len() / cx.chunk + 1,
        Blocks::Even { .. } => blocks.chunks(cx.chunk),
    }
}

/// The exchanges under way at once. The choice for uneven blocks is that for long ones, so shorter
/// chunks go together until they are as many bytes.
fn window(cx: &Context<'_>) -> usize {
    let for_blocks = |chunks| window_for_blocks(cx.degree, chunks, cx.chunk, cx.in_flight);
    let Blocks::Listed(_) = cx.blocks else { return for_blocks(cx.blocks.chunks(cx.chunk)) };
    let (mut bytes, mut count) = (1, 0);
    for (other, blocks) in cx.others().flat_map(|other| [(other, cx.blocks), (other, cx.received)])
    {
        bytes += blocks.get(other).len();
        count += chunks(cx, blocks, other);
    }
    let whole_chunks = for_blocks(usize::MAX);
    let by_bytes = whole_chunks.saturating_mul(cx.chunk).saturating_mul(count) / bytes;
    by_bytes.clamp(whole_chunks, whole_chunks.max(cx.comm.size()))
}

fn window_for_blocks(degree: usize, chunks: usize, chunk: usize, in_flight: InFlight) -> usize {
    let (peers, for_link) = (degree - 1, || Window::of(1).covering(1).size(chunk, in_flight));
    if chunks == 1 { peers } else { for_link().clamp(peers, peers.saturating_mul(chunks)) }
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, block) = (model.layout.ranks(), model.block(model.layout.ranks()));
    let chunks = model.chunks(block).0 as usize;
    let degree = 1 + window_for_blocks(model.degree, chunks, model.chunk, model.in_flight);
    Model { degree, ..*model }.all_pairs_exchange(p, model.all_pairs_link(), block)
        + Cost::path(model.combine_time(block))
}
