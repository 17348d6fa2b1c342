//! Bruck's algorithm with radix k: a block travels its distance one base-k digit a round, packed with
//! all others that make the same move. For short and medium blocks of equal length.
//!
//! Cost: ⌈log_k p⌉ (α + βm(k − 1)/k).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("bruck").with_degree().needing("needs equal blocks", |case, _| !case.uneven);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (p, (input, output)) = (cx.comm.size(), data.into_input_and_output());
    let packed = Blocks::equal(input.len() / p, p);
    // A block that goes this far waits, on every rank, in the place where it will end.
    let position = |distance| cx.blocks.get(cx.behind(distance));
    for distance in 0..p {
        output[position(distance)].copy_from_slice(&input[cx.blocks.get(cx.ahead(distance))]);
    }
    let (mut outgoing, mut incoming) = (cx.pool.take(input.len()), cx.pool.take(input.len()));
    for stride in powers(cx.degree, p) {
        let digit = |distance: &usize| distance / stride % cx.degree;
        let mut moving: Vec<_> = (0..p).filter(|distance| digit(distance) > 0).collect();
        moving.sort_by_key(digit);
        for (index, &distance) in moving.iter().enumerate() {
            outgoing[packed.get(index)].copy_from_slice(&output[position(distance)]);
        }
        let mut rest = Buffers::new(&outgoing, &mut incoming);
        let exchanges = moving.chunk_by(|a, b| digit(a) == digit(b)).map(|together| {
            let (bytes, buffer) =
                rest.split_off(packed.span(0..together.len()).len()).into_input_and_output();
            let step = digit(&together[0]) * stride;
            cx.send_recv(0, (cx.ahead(step), bytes), (cx.behind(step), buffer))
        });
        join_all(exchanges.collect::<Vec<_>>().into_iter()).await?;
        for (index, &distance) in moving.iter().enumerate() {
            output[position(distance)].copy_from_slice(&incoming[packed.get(index)]);
        }
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, m, link) = (model.layout.ranks(), model.bytes(), model.shared_link());
    let rounds = powers(model.degree, p).map(|stride| {
        let (cycle, peers) =
            (stride * model.degree, (p.div_ceil(stride).min(model.degree) - 1) as f64);
        let staying = p / cycle * stride + (p % cycle).min(stride);
        let moved = (p - staying) as f64 * model.block(p);
        let link = model.contended(link, moved / peers);
        Cost::path(link.round_time(peers, moved / peers) + model.combine_time(2.0 * moved))
            .with_messages(p as f64 * peers, moved / peers)
            .with_memory_work(2.0 * p as f64 * moved)
    });
    rounds.sum::<Cost>()
        + Cost::path(model.combine_time(m)).with_memory_work(p as f64 * m).with_scratch(2.0 * m)
}
