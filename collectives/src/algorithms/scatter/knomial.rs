//! K-nomial tree: each rank gets its subtree's blocks in one message, and scatters them further.
//! For short and medium blocks.
//!
//! Cost: ⌈log_k p⌉ α + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("knomial").with_degree().only_with_shared_counts();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (whole, own) = data.into_input_and_output();
    Tree::ordered(cx, TreeShape::Knomial(cx.degree)).scatter(cx, 0, cx.blocks, whole, own).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_gather_or_scatter(model.block(model.layout.ranks()))
}
