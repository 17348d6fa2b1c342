//! Reduce, then scatter, on a k-nomial tree. It needs 2(p − 1) messages, for short vectors and when
//! ranks outnumber cores.
//!
//! Keeps rank order.
//! Cost: ⌈log_k p⌉ (2α + (k − 1)(β + γ)m) + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("knomial").with_degree().chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let ((input, own), shape) = (data.into_input_and_output(), TreeShape::Knomial(cx.degree));
    let tree = Tree::new(cx, shape);
    let mut total = cx.pool.take(if tree.parent.is_none() { input.len() } else { 0 });
    let chunks = Buffers::new(input, &mut total).chunks(cx.chunk);
    let chunks = chunks.map(|(tag, chunk)| tree.reduce_to_root(cx, tag, chunk));
    cx.pipeline(Window::ONE_WAY.holding(tree.chunks_held()), chunks).await?;
    Tree::ordered(cx, shape).scatter(cx, 0, cx.blocks, &total, own).await
}

fn cost(model: &Model<'_>) -> Cost {
    let reduce = model.tree_reduce(TreeShape::Knomial(model.degree)).with_scratch(model.bytes());
    reduce + model.tree_gather_or_scatter(model.block(model.layout.ranks()))
}
