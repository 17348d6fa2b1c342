//! Pipelined ring, host by host: each rank passes on the chunk that it received last. For long blocks.
//!
//! Cost: (p − 1)(α + βm/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("ring", blockwise).cutting(Cuts::Blocks);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let (rank, p) = cx.place();
    let ring = &cx.layout.by_host().ring_from(rank);
    let (next, previous) = (ring[1 % p], ring[p - 1]);
    let mut blocks = data.output.into_blocks(cx.blocks);
    let (own, destination) = take_own_block(&data.input, &mut blocks[rank]);
    blocks[rank] = destination;
    let lanes =
        own.chunks(cx.chunk).chain(std::iter::repeat(&[][..])).take(cx.blocks.chunks(cx.chunk));
    let lanes = lanes.enumerate().map(|(index, own)| {
        let mut rooms: Vec<_> =
            blocks.iter_mut().map(|block| take_front(block, cx.chunk)).collect();
        async move {
            let mut last = own;
            for &owner in ring[1..].iter().rev() {
                let room = std::mem::take(&mut rooms[owner]);
                cx.swap(index as u32, (next, last), (previous, room)).await?;
                last = room;
            }
            copy_unless_in_place(rooms[rank], own);
            Ok(())
        }
    });
    join_window(WINDOW, lanes).await
}

fn cost(model: &Model<'_>) -> Cost {
    let p = model.layout.ranks();
    model.ring_steps(p, p as f64 - 1.0, model.block(p))
        + Cost::path(model.combine_time(model.block(p)))
}
