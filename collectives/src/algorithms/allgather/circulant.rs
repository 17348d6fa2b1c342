//! Träff's circulant allgather: each round about doubles the blocks that a rank has. For short and
//! medium blocks, and any p.
//!
//! Cost: ⌈log₂ p⌉ α + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("circulant");

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    if let Some(own) = data.input {
        data.output[cx.blocks.get(cx.comm.rank())].copy_from_slice(own);
    }
    circulant::allgather(cx, cx.blocks, data.output).await
}

fn cost(model: &Model<'_>) -> Cost {
    let block = model.block(model.layout.ranks());
    model.circulant_rounds(block) + Cost::path(model.combine_time(block))
}
