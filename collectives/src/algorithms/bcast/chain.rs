//! Pipelined chain: each rank passes a chunk on while it receives the next. For long vectors.
//!
//! Cost: βm + (p − 2)(α + βc). The vector enters and leaves each host once.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("chain").chunked(Chunked::Vector);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let chain = Tree::new(cx, TreeShape::Chain);
    let chunks = data.chunks(cx.chunk).map(|(tag, chunk)| chain.bcast(cx, tag, chunk.output));
    cx.pipeline(Window::ONE_WAY, chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_bcast(TreeShape::Chain)
}
