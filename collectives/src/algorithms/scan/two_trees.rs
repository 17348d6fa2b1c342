//! Two trees (Sanders, Speck and Träff): chunks take turns to go up and down two binary trees, and a
//! rank that has children in one is a leaf of the other. For medium vectors and many ranks.
//!
//! Keeps rank order.
//! Cost: 2(β + γ)m + 2 log₂ p (α + 2(β + γ)c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("two-trees").chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let trees = TreeShape::TWO_TREES.map(|shape| Tree::ordered(cx, shape));
    let window = TreeShape::TWO_TREES[0].window_up_and_down(cx.comm.size());
    let chunks =
        data.chunks(cx.chunk).map(|(tag, chunk)| trees[tag as usize % 2].scan(cx, tag, chunk));
    cx.pipeline(window.holding(trees[0].chunks_held().max(trees[1].chunks_held())), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, m) = model.ranks_and_bytes();
    model.tree_up_and_down(TreeShape::TWO_TREES[0], Order::Rank, 2.0).with_memory_work(3.0 * p * m)
}
