//! Each rank pulls its blocks out of the others' memory. For long blocks of equal length.
//!
//! Cost: (p − 1)α′ + γm.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("pull", blockwise)
    .chunked(Chunked::Blocks)
    .needing("needs equal blocks, and ranks that all share memory", |case, layout| {
        !case.uneven && layout.can_publish()
    });

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let (rank, mut blocks) = (cx.comm.rank(), data.output.into_blocks(cx.received));
    let block = |to| data.input.block(cx.blocks, to);
    let own = (std::mem::take(&mut blocks[rank]), block(rank));
    let incoming = cx.others().map(|from| (from, std::mem::take(&mut blocks[from])));
    cx.offer_and_pull(cx.others().map(|to| (to, block(to))), incoming, own).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.pulled_by_all()
}
