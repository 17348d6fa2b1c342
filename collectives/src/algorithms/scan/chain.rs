//! Pipelined chain: each rank adds its chunk to the one that it receives, and passes it on. For long
//! vectors, and it sends the fewest messages and bytes in all.
//!
//! Combines as a sequential loop does. Cost: βm + (p − 2)(α + βc).

use crate::algorithms::prelude::*;
use crate::model::Operation;

pub(super) const ENTRY: Entry = entry!("chain").cutting(Cuts::Vector).keeping(Order::Sequential);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.place();
    let chunks = data.pieces(cx.chunk).map(|(tag, mut piece)| async move {
        if cx.exclusive && rank > 0 && rank + 1 == p {
            return cx.comm.recv_into(rank - 1, tag, piece.output).await;
        }
        if cx.exclusive && rank > 0 {
            let mut room = cx.pool.take(piece.len());
            let mut total = piece.set_aside(&mut room);
            cx.comm.recv_into(rank - 1, tag, piece.output).await?;
            total.prepend(cx.operator, piece.output);
            return cx.comm.send(rank + 1, tag, total.value()).await;
        }
        if rank > 0 {
            piece.absorb(cx, rank - 1, tag).await?;
        }
        if rank + 1 < p {
            cx.comm.send(rank + 1, tag, piece.value()).await?;
        }
        if !cx.exclusive {
            piece.settle();
        }
        Ok(())
    });
    join_window(window(WINDOW, cx.chunk), chunks).await
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), runs) = (model.size(), model.layout.in_order());
    let (n, c) = model.chunks(m);
    let combines = p > 2.0 || model.case.operation == Operation::Scan;
    let upper = model.level(Shape::Chain, runs.count(), model.leaders(runs), c, combines);
    let lower = model.level(
        Shape::Chain,
        model.layout.ranks() + 1 - runs.count(),
        model.within(),
        c,
        combines,
    );
    let path = upper.first + lower.first + (n - 1.0) * upper.each.max(lower.each);
    Cost::path(path).sending(n * (p - 1.0), c).touching(p * m).holding(c)
}
