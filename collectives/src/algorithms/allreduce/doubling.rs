//! Recursive multiplying: k groups that each know their total exchange them, and become one group.
//! Groups differ by at most one rank, so no p needs extra rounds. For short vectors.
//!
//! Keeps rank order.
//! Cost: ⌈log_k p⌉ (α + (k − 1)(β + γ)m).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("doubling").with_degree().chunked(Chunked::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let chunks = data
        .chunks(cx.chunk)
        .map(|(tag, mut chunk)| async move { segment(cx, tag, &mut chunk).await });
    cx.pipeline(Window::rounds(cx.degree), chunks).await
}

pub(super) async fn segment(cx: &Context<'_>, tag: u32, data: &mut Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let partitions: Vec<_> = Partition::nested(0..p, rank, cx.degree).collect();
    for partition in partitions.iter().rev() {
        let (own, others) = (partition.part(partition.own), partition.count() - 1);
        let offset = rank - own.start;
        let groups = || {
            (0..partition.count())
                .filter(|&group| group != partition.own)
                .map(|group| partition.part(group))
        };
        let mut totals = cx.pool.take(others * data.len());
        let receives = groups().zip(split_equally(&mut totals, others));
        let (total, step) = (data.value(), own.len());
        let receivers = groups().flat_map(|group| group.skip(offset).step_by(step));
        send_while_receiving(
            join_all(receivers.map(|to| cx.comm.send(to, tag, total))),
            join_all(receives.map(|(group, buffer)| {
                cx.comm.recv_into(group.start + offset % group.len(), tag, buffer)
            })),
        )
        .await?;
        data.fold(cx.operator, split_equally(&mut totals, others), partition.own);
    }
    data.copy_to_output();
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (n, c) = model.chunks(model.bytes());
    let each = cost_among(model, model.layout.ranks(), model.shared_link(), c);
    let rounds = model.rounds(model.layout.ranks()).count() as f64;
    model.pipelined(each, n, Window::rounds(model.degree), rounds)
}

pub(super) fn cost_among(model: &Model<'_>, count: usize, link: LinkModel, bytes: f64) -> Cost {
    let link = model.contended(link, bytes);
    let rounds = model.rounds(count).map(|(peers, ranks)| {
        // A rank of a smaller group serves two of a larger one.
        let sends = if ranks.fract() == 0.0 {
            peers
        } else {
            peers + (ranks.fract() * (peers + 1.0)).round()
        };
        let messages = count as f64 * peers;
        Cost::path(link.round_time(sends, bytes) + model.combine_time(peers * bytes))
            .with_messages(messages, bytes)
            .with_memory_work(messages * bytes)
            .with_scratch(peers * bytes)
    });
    rounds.sum()
}
