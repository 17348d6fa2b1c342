//! Gather and release on a k-nomial tree. It sends the fewest messages, 2(p − 1).
//!
//! Cost: 2⌈log_k p⌉ α.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("knomial").with_degree();

async fn run(cx: &Context<'_>, mut empty: Buffers<'_>) -> Result<()> {
    let tree = Tree::new(cx, TreeShape::Knomial(cx.degree));
    tree.reduce(cx, 0, &mut empty).await?;
    tree.bcast(cx, 0, &mut []).await
}

fn cost(model: &Model<'_>) -> Cost {
    model.tree_up_and_down(TreeShape::Knomial(model.degree), Order::Any, 1.0)
}
