//! The root pulls each block out of its rank's memory. For blocks that fit in a cache.
//!
//! Cost: (p − 1)α′ + γm.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("pull", blockwise).chunked(Chunked::Blocks).only_in_shared_memory();

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    if cx.comm.rank() != cx.root {
        return cx.offer_alone(cx.root, data.input.packed().unwrap_or_default()).await;
    }
    let mut blocks = data.output.into_blocks(cx.blocks);
    let (own, destination) = take_own_block(&data.input, &mut blocks[cx.root]);
    let incoming = cx.others().map(|from| (from, std::mem::take(&mut blocks[from])));
    cx.offer_and_pull(std::iter::empty(), incoming, (destination, own)).await
}

fn cost(model: &Model<'_>) -> Cost {
    let others = model.ranks() - 1.0;
    model.pulled(model.block(model.layout.ranks()), others, others)
}
