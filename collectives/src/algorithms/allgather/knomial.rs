//! Gather, then broadcast, on a k-nomial tree. It needs 2(p − 1) messages, for short blocks and when
//! ranks outnumber cores.
//!
//! Cost: ⌈log_k p⌉ (2α + (k − 1)βm) + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("knomial").with_degree().chunked(Chunked::Vector);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (whole, shape) = (data.output, TreeShape::Knomial(cx.degree));
    Tree::ordered(cx, shape).gather(cx, 0, cx.blocks, data.input, whole).await?;
    let (tree, chunks) = (Tree::new(cx, shape), Buffers::in_place(whole).chunks(cx.chunk));
    cx.pipeline(Window::ONE_WAY, chunks.map(|(tag, chunk)| tree.bcast(cx, tag, chunk.output))).await
}

fn cost(model: &Model<'_>) -> Cost {
    let block = model.block(model.layout.ranks());
    model.tree_gather_or_scatter(block)
        + Cost::path(model.combine_time(block))
        + model.tree_bcast(TreeShape::Knomial(model.degree))
}
