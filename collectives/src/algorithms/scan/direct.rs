//! Two phases: rank j collects block j of every rank, scans them, and returns each its result. For
//! medium vectors, where a chain would take too long to fill.
//!
//! Combines as a sequential loop does.
//! Cost: (p − 1)(2α + (2β + γ)m/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("direct").with_degree().chunked(Chunked::Blocks).keeping(Order::Sequential);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let segments = data.chunks(cx.chunk.saturating_mul(p)).map(|(tag, mut segment)| async move {
        let (blocks, vector) = (Blocks::even(segment.len(), cx.element, p), segment.value());
        let rows = Blocks::equal(blocks.get(rank).len(), p);
        let mut table = cx.pool.take(rows.span(0..p).len());
        table[rows.get(rank)].copy_from_slice(&vector[blocks.get(rank)]);
        cx.exchange_with_all(tag, |owner| &vector[blocks.get(owner)], split_equally(&mut table, p))
            .await?;
        cx.operator.scan(&mut table, p);

        let result = |of: usize| {
            of.checked_sub(cx.exclusive.into()).map_or(&[][..], |row| &table[rows.get(row)])
        };
        if cx.exclusive && rank == 0 {
            cx.exchange_with_all(tag, result, split_equally(&mut [], p)).await
        } else {
            let output = segment.overwrite();
            output[blocks.get(rank)].copy_from_slice(result(rank));
            cx.exchange_with_all(tag, result, split_ranges(output, blocks.iter())).await
        }
    });
    cx.pipeline(Window::segments(p), segments).await
}

fn cost(model: &Model<'_>) -> Cost {
    crate::algorithms::allreduce::direct::cost(model)
}
