//! The root asks k − 1 ranks at a time for their blocks, so they do not all flood its link at once.
//! For long blocks.
//!
//! Cost: 2α(p − 1)/(k − 1) + βm(p − 1)/p.

use futures_util::future::try_join;

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("direct", blockwise).with_degree();

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let own = data.input.packed();
    if cx.comm.rank() != cx.root {
        return cx.comm.send_rendezvous(cx.root, 0, own.unwrap_or_default()).await;
    }
    let mut blocks = data.output.into_blocks(cx.blocks);
    let destination = std::mem::take(&mut blocks[cx.root]);
    let others = blocks.into_iter().enumerate().filter(|&(rank, _)| rank != cx.root);
    let receives = others.map(|(rank, block)| cx.receive_block(rank, block));
    let (destination, own) = own.map(|own| (destination, own)).unwrap_or_default();
    try_join(join_window(cx.degree - 1, receives), copy_between_messages(destination, own))
        .await
        .map(drop)
}

fn cost(model: &Model<'_>) -> Cost {
    let (others, block, link) =
        (model.ranks() - 1.0, model.block(model.layout.ranks()), model.unshared_link());
    let turns = (others / (model.degree as f64 - 1.0)).ceil();
    // Blocks that share the link end together, so each turn waits for its requests afresh.
    let path = link.fan_out_time(others, block) + 2.0 * turns * link.latency;
    Cost::path(path).with_messages(others, block).with_messages(2.0 * others, 0.0)
}
