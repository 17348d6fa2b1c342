//! Gather all vectors on a k-nomial tree, and combine them at the root. For short vectors.
//!
//! Combines as a sequential loop does. Cost: ⌈log_k p⌉ α + (p − 1)βm.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry =
    entry!("gather").with_degree().cutting(Cuts::Vector).only_if_reproducible();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = Tree::ordered(cx, Shape::Knomial(cx.degree));
    for (tag, mut piece) in data.pieces(cx.chunk) {
        fold(cx, &tree, tag, &mut piece).await?;
    }
    Ok(())
}

pub(crate) async fn fold(
    cx: &Context<'_>,
    tree: &Tree,
    tag: u32,
    data: &mut Buffers<'_>,
) -> Result<()> {
    let (p, is_root) = (cx.comm.size(), tree.parent.is_none());
    let blocks = Blocks::equal(data.len(), p);
    let mut vectors = cx.pool.take(if is_root { p * data.len() } else { 0 });
    tree.gather(cx, tag, blocks, Some(data.value()), &mut vectors).await?;
    if is_root {
        cx.operator.scan(&mut vectors, p);
        data.overwrite().copy_from_slice(&vectors[blocks.get(p - 1)]);
    }
    Ok(())
}

pub(crate) fn cost(model: &Model<'_>) -> Cost {
    let (p, m) = model.size();
    let (n, c) = model.chunks(m);
    let children = model.rounds(model.layout.ranks()).map(|(peers, _)| peers).sum();
    let scratch = p * c + model.sent_ahead(children);
    (model.deal(c) + Cost::path(model.touch(p * c)).touching(p * c).holding(scratch)).times(n)
}
