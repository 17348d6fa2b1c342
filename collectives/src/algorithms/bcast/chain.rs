//! Pipelined chain: each rank passes a chunk on while it receives the next. For long vectors.
//!
//! Cost: βm + (p − 2)(α + βc). The vector enters and leaves each host once.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("chain").cutting(Cuts::Vector);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let chain = Tree::new(cx, Shape::Chain);
    join_window(
        WINDOW,
        data.pieces(cx.chunk).map(|(tag, piece)| chain.bcast(cx, tag, piece.output)),
    )
    .await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_bcast(Shape::Chain)
}
