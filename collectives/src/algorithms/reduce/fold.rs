//! A pipelined chain from the first rank to the last, which passes the result to the root.
//!
//! Combines as a sequential loop does.
//! Cost: (β + γ)m + (p − 1)(α + (β + γ)c), and βm more to a root in the middle.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("fold").cutting(Cuts::Vector).only_if_reproducible();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.place();
    let last = p - 1;
    let chunks = data.pieces(cx.chunk).map(|(tag, mut piece)| async move {
        if rank == last && rank == cx.root {
            if rank > 0 {
                piece.absorb(cx, rank - 1, tag).await?;
            }
            piece.settle();
            return Ok(());
        }
        let mut room = cx.pool.take(if rank > 0 { piece.len() } else { 0 });
        let mut sum = Buffers::new(piece.value(), &mut room);
        if rank > 0 {
            sum.absorb(cx, rank - 1, tag).await?;
        }
        cx.comm.send(if rank == last { cx.root } else { rank + 1 }, tag, sum.value()).await?;
        drop(room);
        if rank == cx.root {
            cx.comm.recv_into(last, tag, piece.overwrite()).await?;
        }
        Ok(())
    });
    // The root's chunks are not done until they have passed all later ranks.
    join_window(window(WINDOW + if rank == cx.root { 2 * p } else { 0 }, cx.chunk), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), link) =
        (model.ranks_and_bytes(), model.between_leaders(model.layout.in_order(), MOST_COPIES));
    let (n, c) = model.chunks(m);
    let path = p * (link.hop_time(c) + model.combine_time(c))
        + (n - 1.0) * (link.forward_time(c) + model.combine_time(c));
    Cost::path(path).with_messages(n * p, c).with_memory_work((p - 1.0) * m).with_scratch(c)
}
