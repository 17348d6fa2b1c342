//! Up and down a k-nomial tree: subtotals go up, and prefixes come down. It needs fewer than 2p
//! messages, for short vectors when ranks outnumber cores.
//!
//! Keeps rank order.
//! Cost: at most 2⌈log_k p⌉ (α + (k − 1)(β + γ)m).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("knomial").with_degree().chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let shape = TreeShape::Knomial(cx.degree);
    let tree = Tree::ordered(cx, shape);
    let chunks = data.chunks(cx.chunk).map(|(tag, chunk)| tree.scan(cx, tag, chunk));
    cx.pipeline(shape.window_up_and_down(cx.comm.size()).holding(tree.chunks_held()), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, m) = model.ranks_and_bytes();
    let (n, c) = model.chunks(m);
    let trip = model.tree_up_and_down(TreeShape::Knomial(model.degree), Order::Rank, 1.0);
    // The last rank sends nothing up.
    trip.with_messages(-n, c).with_memory_work(3.0 * p * m)
}
