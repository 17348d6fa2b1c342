//! Pipelined chain: each rank adds its chunk to the one that it receives, and passes it on. For long
//! vectors, and it sends the fewest messages and bytes in all.
//!
//! Combines as a sequential loop does.
//! Cost: (β + γ)m + (p − 2)(α + (β + γ)c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("chain").chunked(Chunked::Vector).keeping(Order::Sequential);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let chunks = data.chunks(cx.chunk).map(|(tag, mut chunk)| async move {
        if cx.exclusive && rank > 0 && rank + 1 == p {
            return cx.comm.recv_into(rank - 1, tag, chunk.output).await;
        }
        if cx.exclusive && rank > 0 {
            let mut buffer = cx.pool.take(chunk.len());
            let mut total = chunk.with_output(&mut buffer);
            cx.comm.recv_into(rank - 1, tag, chunk.output).await?;
            total.prepend(cx.operator, chunk.output);
            return cx.comm.send(rank + 1, tag, total.value()).await;
        }
        if rank > 0 {
            chunk.recv_and_prepend(cx, rank - 1, tag).await?;
        }
        if rank + 1 < p {
            cx.comm.send(rank + 1, tag, chunk.value()).await?;
        }
        if !cx.exclusive {
            chunk.copy_to_output();
        }
        Ok(())
    });
    cx.pipeline(Window::ONE_WAY.holding(1), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), runs) = (model.ranks_and_bytes(), model.layout.in_order());
    let (n, c) = model.chunks(m);
    let level = |count, link| model.chunk_through_level(TreeShape::Chain, count, link, c, false);
    let upper = level(runs.count(), model.between_leaders(runs));
    let lower = level(model.layout.ranks() + 1 - runs.count(), model.within_host());
    // The first rank never combines, nor does the last in an exclusive scan, where the first also
    // copies nothing to its output.
    let is_exclusive = model.case.operation == Operation::Exscan;
    let combiners = if is_exclusive { (p - 2.0).max(0.0) } else { p - 1.0 };
    let copiers = if is_exclusive { 0.0 } else { 1.0 };
    let latency = upper.latency + lower.latency + combiners * model.combine_time(c);
    let gap = upper.gap.max(lower.gap) + combiners.min(1.0) * model.combine_time(c);
    Cost::path(latency + (n - 1.0) * gap)
        .with_messages(n * (p - 1.0), c)
        .with_memory_work((combiners + copiers) * m)
        .with_scratch(c)
}
