//! Doubling with radix k: in round i a rank knows the total of the kⁱ ranks up to itself, and prepends
//! those of the k − 1 such spans before them. For short vectors.
//!
//! Keeps rank order.
//! Cost: ⌈log_k p⌉ (α + (k − 1)(β + γ)m).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("doubling").with_degree().chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let chunks = data.chunks(cx.chunk).map(|(tag, mut chunk)| async move {
        if !cx.exclusive {
            rounds(cx, tag, &mut chunk, None).await?;
            chunk.copy_to_output();
            return Ok(());
        }
        let mut buffer = cx.pool.take(chunk.len());
        rounds(cx, tag, &mut chunk.with_output(&mut buffer), Some(chunk.output)).await
    });
    cx.pipeline(Window::rounds(cx.degree), chunks).await
}

async fn rounds(
    cx: &Context<'_>,
    tag: u32,
    total: &mut Buffers<'_>,
    mut before: Option<&mut [u8]>,
) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    for span in powers(cx.degree, p) {
        let distances = |limit| (span..limit).step_by(span).take(cx.degree - 1);
        let count = distances(rank + 1).len();
        let mut received = cx.pool.take(count * total.len());
        let (receives, value) =
            (distances(rank + 1).zip(split_equally(&mut received, count)), total.value());
        send_while_receiving(
            join_all(distances(p - rank).map(|distance| cx.comm.send(rank + distance, tag, value))),
            join_all(
                receives.map(|(distance, buffer)| cx.comm.recv_into(rank - distance, tag, buffer)),
            ),
        )
        .await?;
        for (index, earlier) in split_equally(&mut received, count).enumerate() {
            // An exclusive scan needs the total only to send it on.
            if before.is_none() || rank + span * cx.degree < p {
                total.prepend(cx.operator, earlier);
            }
            match &mut before {
                Some(before) if span == 1 && index == 0 => before.copy_from_slice(earlier),
                Some(before) => cx.operator.prepend(earlier, before),
                None => {}
            }
        }
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, link) = (model.layout.ranks(), model.contended(model.shared_link(), model.bytes()));
    let (n, c) = model.chunks(model.bytes());
    let rounds = powers(model.degree, p).map(|span| {
        let distances = (span..p).step_by(span).take(model.degree - 1);
        let (peers, messages) =
            (distances.len() as f64, distances.map(|distance| p - distance).sum::<usize>() as f64);
        // An exclusive scan keeps two totals.
        let combined = if model.case.operation == Operation::Exscan { 2.0 * c } else { c };
        Cost::path(link.round_time(peers, c) + model.combine_time(peers * combined))
            .with_messages(messages, c)
            .with_memory_work(messages * combined)
            .with_scratch((peers + 1.0) * c)
    });
    let latencies = powers(model.degree, p).count() as f64;
    model.pipelined(rounds.sum(), n, Window::rounds(model.degree), latencies)
}
