//! Two phases: rank j collects and combines block j of every rank, then sends the result to all. For
//! long vectors whose operator does not commute.
//!
//! Combines as a sequential loop does.
//! Cost: (p − 1)(2α + (2β + γ)m/p).

use crate::algorithms::prelude::*;

use crate::algorithms::reduce_scatter::direct::fold_block;

pub(super) const ENTRY: TableEntry =
    entry!("direct").with_degree().chunked(Chunked::Blocks).keeping(Order::Sequential);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let segments = data.chunks(cx.chunk.saturating_mul(cx.comm.size()));
    let segments = segments.map(|(tag, mut part)| async move { segment(cx, tag, &mut part).await });
    cx.pipeline(Window::segments(cx.comm.size()), segments).await
}

pub(super) async fn segment(cx: &Context<'_>, tag: u32, data: &mut Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let blocks = Blocks::even(data.len(), cx.element, p);
    let mut total = cx.pool.take(blocks.get(rank).len());
    let vector = data.value();
    fold_block(cx, tag, |owner| &vector[blocks.get(owner)], &mut total).await?;
    let output = data.overwrite();
    output[blocks.get(rank)].copy_from_slice(&total);
    cx.exchange_with_all(tag, |_| &total, split_ranges(output, blocks.iter())).await
}

pub(crate) fn cost(model: &Model<'_>) -> Cost {
    cost_among(model, model.layout.ranks(), model.all_pairs_link())
}

pub(super) fn cost_among(model: &Model<'_>, count: usize, link: LinkModel) -> Cost {
    let ((n, c), p) = (model.chunks(model.block(count)), count as f64);
    let link = if n > 1.0 { model.contended(link, n * c) } else { link };
    let combining =
        Cost::path(model.combine_time(p * c)).with_memory_work(p * p * c).with_scratch(p * c);
    let each = model.all_pairs_exchange(count, link, c).times(2.0) + combining;
    model.pipelined(each, n, Window::segments(count), 2.0)
}
