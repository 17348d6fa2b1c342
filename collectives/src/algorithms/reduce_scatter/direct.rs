//! Rank j collects block j straight from every rank, from k − 1 at a time, and combines them. For long
//! vectors whose operator does not commute.
//!
//! Combines as a sequential loop does.
//! Cost: (p − 1)(α + (β + γ)m/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("direct").with_degree().chunked(Chunked::Blocks).keeping(Order::Sequential);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (input, mut output) = data.into_input_and_output();
    let segments = (0..cx.blocks.chunks(cx.chunk)).map(|index| {
        let share = move |owner| &input[cx.blocks.chunk(owner, index, cx.chunk)];
        fold_block(cx, index as u32, share, take_front(&mut output, cx.chunk))
    });
    cx.pipeline(Window::segments(cx.comm.size()), segments).await
}

/// Sends each owner its `share`, and combines this rank's shares into `total`.
pub(crate) async fn fold_block<'a>(
    cx: &Context<'_>,
    tag: u32,
    share: impl Fn(usize) -> &'a [u8] + Send + Sync,
    total: &mut [u8],
) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let mut received = cx.pool.take((p - 1) * total.len());
    let mut buffers: Vec<_> = split_equally(&mut received, p - 1).collect();
    buffers.insert(rank, &mut []);
    cx.exchange_with_all(tag, |owner| share(owner), buffers.into_iter()).await?;
    let mut total = Buffers::new(share(rank), total);
    total.fold(cx.operator, split_equally(&mut received, p - 1), rank);
    total.copy_to_output();
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (count, p) = (model.layout.ranks(), model.ranks());
    let (n, c) = model.chunks(model.longest(1.0, model.block(count)));
    let combining =
        Cost::path(model.combine_time(p * c)).with_memory_work(p * p * c).with_scratch(p * c);
    let link = model.all_pairs_link();
    let link = if n > 1.0 { model.contended(link, n * c) } else { link };
    let each = model.all_pairs_exchange(count, link, c) + combining;
    model.pipelined(each, n, Window::segments(count), 1.0)
}
