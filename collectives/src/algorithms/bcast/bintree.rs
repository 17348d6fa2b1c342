//! Recursive halving by chunks: the root sends to the rank p/2 ahead, and each does the same in its
//! half. A rank sends a chunk to all its children at once, while it receives the next.
//!
//! Cost: ⌈log₂ p⌉ (α + βm), since the root sends the vector that many times.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("asynchronous_pipelined_bintree_bcast").chunked(Chunked::Vector).only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let tree = &TreeShape::Knomial(2).rotated(cx.comm.size(), cx.root, cx.comm.rank());
    let chunks = data.chunks(cx.chunk).map(|(tag, chunk)| async move {
        if let Some(parent) = tree.parent {
            cx.comm.recv_into(parent, tag, chunk.output).await?;
        }
        let chunk = &*chunk.output;
        join_all(tree.children.iter().rev().map(|child| cx.comm.send(child.rank, tag, chunk))).await
    });
    join_window(2, chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), link) = (model.ranks_and_bytes(), model.shared_link());
    let (n, c) = model.chunks(m);
    let depth = p.log2().ceil();
    // Children share their parent's link, so all of them get a chunk as late as the last.
    let first = depth * link.hop_time(c) + depth * (depth - 1.0) / 2.0 * link.send_time(c);
    Cost::path(first + (n - 1.0) * depth * link.send_time(c)).with_messages(n * (p - 1.0), c)
}
