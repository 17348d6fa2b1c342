//! Reduce, then broadcast, on a k-nomial tree. It sends the fewest messages and bytes in all, which is
//! what counts when ranks outnumber cores.
//!
//! Keeps rank order.
//! Cost: ⌈log_k p⌉ (2α + (k − 1)(2β + γ)m).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("knomial").with_degree().chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let shape = TreeShape::Knomial(cx.degree);
    let tree = &Tree::new(cx, shape);
    let chunks = data.chunks(cx.chunk).map(|(tag, mut chunk)| async move {
        tree.reduce(cx, tag, &mut chunk).await?;
        tree.bcast(cx, tag, chunk.output).await
    });
    cx.pipeline(shape.window_up_and_down(cx.comm.size()).holding(tree.chunks_held()), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_up_and_down(TreeShape::Knomial(model.degree), model.case.order, 1.0)
}
