//! K-nomial tree: each holder passes the vector on to k − 1 ranks a round. For short vectors.
//!
//! Cost: ⌈log_k p⌉ (α + (k − 1)βm).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("knomial").with_degree().cutting(Cuts::Vector);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = Tree::new(cx, Shape::Knomial(cx.degree));
    join_window(WINDOW, data.pieces(cx.chunk).map(|(tag, piece)| tree.bcast(cx, tag, piece.output)))
        .await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_bcast(Shape::Knomial(model.degree))
}
