//! K-nomial tree: each rank collects its subtree's blocks and sends them up in one message. For short
//! and medium blocks.
//!
//! Cost: ⌈log_k p⌉ α + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("knomial").with_degree().only_with_shared_counts();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = Tree::ordered(cx, TreeShape::Knomial(cx.degree));
    tree.gather(cx, 0, cx.blocks, data.input, data.output).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_gather_or_scatter(model.block(model.layout.ranks()))
}
