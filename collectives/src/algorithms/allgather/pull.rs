//! Each rank pulls every other's block out of its memory. For long blocks.
//!
//! Cost: (p − 1)α′ + γm.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("pull", blockwise).chunked(Chunked::Blocks).only_in_shared_memory();

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let mut blocks = data.output.into_blocks(cx.blocks);
    let (own, destination) = take_own_block(&data.input, &mut blocks[cx.comm.rank()]);
    let incoming = cx.others().map(|from| (from, std::mem::take(&mut blocks[from])));
    cx.offer_and_pull(cx.others().map(|to| (to, own)), incoming, (destination, own)).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.pulled_by_all()
}
