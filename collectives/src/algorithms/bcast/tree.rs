//! Gerbessiotis's tree, in supersteps: each holder puts the vector to k − 1 others a superstep.
//!
//! Cost: ⌈log_k p⌉ (L + (k − 1)gm).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("tree").with_degree().only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (p, len) = (cx.comm.size(), data.len());
    let mut bsp = Bsp::new(cx.comm);
    let vector = bsp.register(data.output.to_vec());
    let relative_rank = cx.behind(cx.root);
    for holders in powers(cx.degree, p) {
        if relative_rank < holders {
            for distance in (holders..p - relative_rank).step_by(holders).take(cx.degree - 1) {
                bsp.put_from(cx.ahead(distance), vector, 0, vector, 0..len);
            }
        }
        bsp.sync().await?;
    }
    data.output.copy_from_slice(&bsp[vector]);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, m) = model.ranks_and_bytes();
    let rounds = model.rounds(model.layout.ranks());
    rounds.map(|(peers, ranks)| model.superstep(peers, p / ranks * peers / (peers + 1.0), m)).sum()
}
