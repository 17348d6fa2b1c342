//! Each rank pulls its block out of the root's memory, while the root copies its own. For long blocks.
//!
//! Cost: α′ + γm/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("pull", blockwise).chunked(Chunked::Blocks).only_in_shared_memory();

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let own = data.output.into_packed();
    if cx.comm.rank() != cx.root {
        return cx.receive_chunks(cx.root, own).await;
    }
    let block = |rank| data.input.block(cx.blocks, rank);
    let outgoing = cx.others().map(|to| (to, block(to)));
    cx.offer_and_pull(outgoing, std::iter::empty(), (own, block(cx.root))).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.pulled(model.block(model.layout.ranks()), 1.0, model.ranks() - 1.0)
}
