//! Two trees (Sanders, Speck and Träff): chunks take turns between two binary trees, and a rank that
//! has children in one is a leaf of the other. For medium vectors and many ranks.
//!
//! Cost: βm + log₂ p (α + 2βc).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("two-trees").cutting(Cuts::Vector);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let trees = Shape::TWO_TREES.map(|shape| Tree::new(cx, shape));
    let chunks = data
        .pieces(cx.chunk)
        .map(|(tag, piece)| trees[tag as usize % 2].bcast(cx, tag, piece.output));
    join_window(Shape::window_of_two_trees(cx.comm.size()), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_bcast(Shape::TWO_TREES[0])
}
