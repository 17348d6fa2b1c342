//! Doubling with radix k: in round i a rank knows the total of the kⁱ ranks up to itself, and prepends
//! those of the k − 1 such spans before them. For short vectors.
//!
//! Keeps rank order.
//! Cost: ⌈log_k p⌉ (α + (k − 1)(β + γ)m).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry =
    entry!("doubling").with_degree().cutting(Cuts::Vector).keeping(Order::Rank);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let chunks = data.pieces(cx.chunk).map(|(tag, mut piece)| async move {
        if !cx.exclusive {
            rounds(cx, tag, &mut piece, None).await?;
            piece.settle();
            return Ok(());
        }
        let mut room = cx.pool.take(piece.len());
        rounds(cx, tag, &mut piece.set_aside(&mut room), Some(piece.output)).await
    });
    join_window(window(2, cx.chunk.saturating_mul(cx.degree)), chunks).await
}

async fn rounds(
    cx: &Context<'_>,
    tag: u32,
    total: &mut Buffers<'_>,
    mut before: Option<&mut [u8]>,
) -> Result<()> {
    let (rank, p) = cx.place();
    for span in powers(cx.degree, p) {
        let distances = |limit| (span..limit).step_by(span).take(cx.degree - 1);
        let count = distances(rank + 1).len();
        let mut inbox = cx.pool.take(count * total.len());
        let (receives, value) = (distances(rank + 1).zip(slots(&mut inbox, count)), total.value());
        both(
            all(distances(p - rank).map(|distance| cx.comm.send(rank + distance, tag, value))),
            all(receives.map(|(distance, room)| cx.comm.recv_into(rank - distance, tag, room))),
        )
        .await?;
        for (index, earlier) in slots(&mut inbox, count).enumerate() {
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
    let (p, link) = (model.layout.ranks(), model.shared_link());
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
    rounds.sum::<Cost>().times(n)
}
