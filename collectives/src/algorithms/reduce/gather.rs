//! Gather all vectors on a k-nomial tree, and combine them at the root. For short vectors.
//!
//! Combines as a sequential loop does.
//! Cost: ⌈log_k p⌉ α + (p − 1)(β + γ)m.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("gather").with_degree().chunked(Chunked::Vector).only_if_reproducible();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = Tree::ordered(cx, TreeShape::Knomial(cx.degree));
    for (tag, mut chunk) in data.chunks(cx.chunk) {
        fold(cx, &tree, tag, &mut chunk).await?;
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
    let (p, m) = model.ranks_and_bytes();
    let (n, c) = model.chunks(m);
    let children = model.rounds(model.layout.ranks()).map(|(peers, _)| peers).sum();
    let scratch = p * c + model.unreceived_bytes(children);
    (model.tree_gather_or_scatter(c)
        + Cost::path(model.combine_time(p * c)).with_memory_work(p * c).with_scratch(scratch))
    .times(n)
}
