//! Pipelined chain towards the root. For long vectors.
//!
//! Keeps rank order, with a chain on either side of the root.
//! Cost: (β + γ)m + (p − 2)(α + (β + γ)c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("chain").chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let chain = Tree::new(cx, TreeShape::Chain);
    let chunks = data.chunks(cx.chunk).map(|(tag, chunk)| chain.reduce_to_root(cx, tag, chunk));
    cx.pipeline(Window::ONE_WAY.holding(chain.chunks_held()), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_reduce(TreeShape::Chain)
}
