//! Two trees (Sanders, Speck and Träff): chunks take turns between two binary trees, and a rank that
//! has children in one is a leaf of the other. For medium vectors and many ranks.
//!
//! Cost: βm + log₂ p (α + 2βc).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("two-trees").chunked(Chunked::Vector);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let trees = TreeShape::TWO_TREES.map(|shape| Tree::new(cx, shape));
    let chunks = data
        .chunks(cx.chunk)
        .map(|(tag, chunk)| trees[tag as usize % 2].bcast(cx, tag, chunk.output));
    cx.pipeline(TreeShape::TWO_TREES[0].window_one_way(cx.comm.size()), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_bcast(TreeShape::TWO_TREES[0])
}
