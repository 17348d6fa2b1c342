//! Gather all vectors on a k-nomial tree, combine them at its root, and broadcast. For short vectors.
//!
//! Combines as a sequential loop does.
//! Cost: ⌈log_k p⌉ (2α + (k − 1)βm) + (p − 1)(β + γ)m.

use crate::algorithms::prelude::*;

use crate::algorithms::reduce;

pub(super) const ENTRY: TableEntry =
    entry!("gather").with_degree().chunked(Chunked::Vector).only_if_reproducible();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = Tree::ordered(cx, TreeShape::Knomial(cx.degree));
    for (tag, mut chunk) in data.chunks(cx.chunk) {
        reduce::gather::fold(cx, &tree, tag, &mut chunk).await?;
        tree.bcast(cx, tag, chunk.output).await?;
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    reduce::gather::cost(model) + model.tree_bcast(TreeShape::Knomial(model.degree))
}
