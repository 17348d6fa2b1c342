//! K-nomial tree: each rank combines its children's vectors with its own. For short vectors.
//!
//! Keeps rank order.
//! Cost: ⌈log_k p⌉ (α + (k − 1)(β + γ)m).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("knomial").with_degree().chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = Tree::new(cx, TreeShape::Knomial(cx.degree));
    let chunks = data.chunks(cx.chunk).map(|(tag, chunk)| tree.reduce_to_root(cx, tag, chunk));
    cx.pipeline(Window::ONE_WAY.holding(tree.chunks_held()), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_reduce(TreeShape::Knomial(model.degree))
}
