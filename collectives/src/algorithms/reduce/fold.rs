//! A pipelined chain from the first rank to the last, which passes the result to the root.
//!
//! Combines as a sequential loop does.
//! Cost: (β + γ)m + (p − 1)(α + (β + γ)c), and βm more to a root in the middle.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("fold").chunked(Chunked::Vector).only_if_reproducible();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let last = p - 1;
    let chunks = data.chunks(cx.chunk).map(|(tag, mut chunk)| async move {
        if rank == last && rank == cx.root {
            if rank > 0 {
                chunk.recv_and_prepend(cx, rank - 1, tag).await?;
            }
            chunk.copy_to_output();
            return Ok(());
        }
        let mut buffer = cx.pool.take(if rank > 0 { chunk.len() } else { 0 });
        let mut sum = Buffers::new(chunk.value(), &mut buffer);
        if rank > 0 {
            sum.recv_and_prepend(cx, rank - 1, tag).await?;
        }
        cx.comm.send(if rank == last { cx.root } else { rank + 1 }, tag, sum.value()).await?;
        drop(buffer);
        if rank == cx.root {
            cx.comm.recv_into(last, tag, chunk.overwrite()).await?;
        }
        Ok(())
    });
    // The root's chunks are not done until they have passed all later ranks.
    let hops = if rank == cx.root { p } else { 0 };
    cx.pipeline(Window::of(WINDOW + 2 * hops).covering(hops).holding(1), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), link) = (model.ranks_and_bytes(), model.between_leaders(model.layout.in_order()));
    let (n, c) = model.chunks(m);
    let path = p * (link.hop_time(c) + model.combine_time(c))
        + (n - 1.0) * (link.forward_time(c) + model.combine_time(c));
    Cost::path(path).with_messages(n * p, c).with_memory_work((p - 1.0) * m).with_scratch(c)
}
