//! The root sends each rank its block, with no copy on the way. For long blocks.
//!
//! Cost: α + βm(p − 1)/p, and p − 1 messages from the root.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("direct");

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (whole, own) = data.apart();
    if cx.comm.rank() != cx.root {
        return cx.comm.recv_into(cx.root, 0, own).await;
    }
    let others = (1..cx.comm.size()).map(|distance| cx.ahead(distance));
    join_window(WINDOW, others.map(|rank| cx.comm.send(rank, 0, &whole[cx.blocks.get(rank)])))
        .await?;
    own.copy_from_slice(&whole[cx.blocks.get(cx.root)]);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (others, block) = (model.size().0 - 1.0, model.block(model.layout.ranks()));
    Cost::path(model.between(1.0).fan(others, block)).sending(others, block)
}
