//! Two trees (Sanders, Speck and Träff): chunks take turns between two binary trees, and a rank that
//! has children in one is a leaf of the other. For medium vectors and many ranks.
//!
//! Keeps rank order.
//! Cost: (β + γ)m + log₂ p (α + 2(β + γ)c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("two-trees").chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let trees = TreeShape::TWO_TREES.map(|shape| Tree::new(cx, shape));
    let window = TreeShape::TWO_TREES[0].window_one_way(cx.comm.size());
    let chunks = data
        .chunks(cx.chunk)
        .map(|(tag, chunk)| trees[tag as usize % 2].reduce_to_root(cx, tag, chunk));
    cx.pipeline(window.holding(trees[0].chunks_held().max(trees[1].chunks_held())), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_reduce(TreeShape::TWO_TREES[0])
}
