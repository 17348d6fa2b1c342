//! Träff's circulant reduce-scatter: each round about halves the blocks that a rank holds. For short
//! and medium vectors, and any p.
//!
//! Needs an operator that commutes.
//! Cost: ⌈log₂ p⌉ α + (β + γ)m(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("circulant");

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (input, own) = data.into_input_and_output();
    let mut vector = cx.pool.copy_of(input);
    circulant::reduce_scatter(cx, cx.blocks, &mut vector).await?;
    own.copy_from_slice(&vector[cx.blocks.get(cx.comm.rank())]);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, m) = model.ranks_and_bytes();
    let combining =
        Cost::path(model.combine_time(2.0 * m)).with_memory_work(2.0 * p * m).with_scratch(1.5 * m);
    model.circulant_rounds(model.block(model.layout.ranks())) + combining
}
