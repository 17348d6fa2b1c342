//! Pipelined ring, host by host: each rank passes on the chunk that it received last. For long blocks.
//!
//! Cost: (p − 1)(α + βm/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("ring", blockwise).chunked(Chunked::Blocks);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let ring = &cx.layout.by_host().ring_from(rank);
    let (next, previous) = (ring[1 % p], ring[p - 1]);
    let mut blocks = data.output.into_blocks(cx.blocks);
    let (own, destination) = take_own_block(&data.input, &mut blocks[rank]);
    blocks[rank] = destination;
    let pipelines =
        own.chunks(cx.chunk).chain(std::iter::repeat(&[][..])).take(cx.blocks.chunks(cx.chunk));
    let pipelines = pipelines.enumerate().map(|(index, own)| {
        let mut buffers: Vec<_> =
            blocks.iter_mut().map(|block| take_front(block, cx.chunk)).collect();
        async move {
            let mut last = own;
            for &owner in ring[1..].iter().rev() {
                let buffer = std::mem::take(&mut buffers[owner]);
                cx.send_recv(index as u32, (next, last), (previous, buffer)).await?;
                last = buffer;
            }
            copy_unless_in_place(buffers[rank], own);
            Ok(())
        }
    });
    join_window(WINDOW, pipelines).await
}

fn cost(model: &Model<'_>) -> Cost {
    let p = model.layout.ranks();
    model.ring_steps(p, p as f64 - 1.0, model.block(p))
        + Cost::path(model.combine_time(model.block(p)))
}
