//! Each rank sends its block straight to every other, to k − 1 at a time. For few ranks.
//!
//! Cost: α(p − 1)/(k − 1) + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("direct").with_degree();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (own, whole) = data.apart();
    cx.swap_with_all(0, |_| own, carve(whole, cx.blocks.iter())).await?;
    whole[cx.blocks.get(cx.comm.rank())].copy_from_slice(own);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let p = model.layout.ranks();
    model.all_pairs(p, model.to_all(), model.block(p)) + Cost::path(model.touch(model.block(p)))
}
