//! The root sends each rank its block, with no copy on the way. For long blocks.
//!
//! Cost: α + βm(p − 1)/p, and p − 1 messages from the root.

use futures_util::future::try_join;

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("direct", blockwise);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let own = data.output.into_packed();
    if cx.comm.rank() != cx.root {
        return cx.receive_block(cx.root, own).await;
    }
    let block = |rank| data.input.block(cx.blocks, rank);
    let others = (1..cx.comm.size()).map(|distance| cx.ahead(distance));
    let sends = join_window(WINDOW, others.map(|rank| cx.comm.send(rank, 0, block(rank))));
    // A root that works in place has no buffer of its own.
    let kept = if own.is_empty() { &[] } else { block(cx.root) };
    try_join(sends, copy_between_messages(own, kept)).await.map(drop)
}

fn cost(model: &Model<'_>) -> Cost {
    let (others, block) = (model.ranks() - 1.0, model.block(model.layout.ranks()));
    Cost::path(model.unshared_link().fan_out_time(others, block)).with_messages(others, block)
}
