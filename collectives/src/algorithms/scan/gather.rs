//! Gather all vectors on a k-nomial tree, scan them at its root, and scatter the results. For short
//! vectors.
//!
//! Combines as a sequential loop does.
//! Cost: 2⌈log_k p⌉ α + (p − 1)(2β + γ)m.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("gather").with_degree().chunked(Chunked::Vector).only_if_reproducible();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let ((rank, p), tree) = (cx.rank_and_size(), Tree::ordered(cx, TreeShape::Knomial(cx.degree)));
    for (tag, chunk) in data.chunks(cx.chunk) {
        let (blocks, len) = (Blocks::equal(chunk.len(), p), chunk.len());
        let mut vectors = cx.pool.take(if rank == 0 { p * len } else { 0 });
        tree.gather(cx, tag, blocks, Some(chunk.value()), &mut vectors).await?;
        cx.operator.scan(&mut vectors, p);
        if cx.exclusive && rank == 0 {
            vectors.copy_within(..(p - 1) * len, len);
            vectors[..len].copy_from_slice(chunk.output);
        }
        tree.scatter(cx, tag, blocks, &vectors, chunk.output).await?;
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (n, c) = model.chunks(model.bytes());
    crate::algorithms::reduce::gather::cost(model) + model.tree_gather_or_scatter(c).times(n)
}
