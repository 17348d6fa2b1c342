//! K-nomial tree: each holder passes the vector on to k − 1 ranks a round. For short vectors.
//!
//! Cost: ⌈log_k p⌉ (α + (k − 1)βm).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("knomial").with_degree().chunked(Chunked::Vector);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = Tree::new(cx, TreeShape::Knomial(cx.degree));
    let chunks = data.chunks(cx.chunk).map(|(tag, chunk)| tree.bcast(cx, tag, chunk.output));
    cx.pipeline(Window::ONE_WAY, chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_bcast(TreeShape::Knomial(model.degree))
}
