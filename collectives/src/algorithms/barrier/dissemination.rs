//! Dissemination: in round i, signal the k − 1 ranks at multiples of kⁱ ahead, and wait for those behind.
//!
//! Cost: ⌈log_k p⌉ α.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("dissemination").with_degree();

async fn run(cx: &Context<'_>, _: Buffers<'_>) -> Result<()> {
    let p = cx.comm.size();
    for stride in powers(cx.degree, p) {
        let distances = (stride..p).step_by(stride).take(cx.degree - 1);
        join_all(distances.map(|distance| {
            cx.send_recv(0, (cx.ahead(distance), &[]), (cx.behind(distance), &mut []))
        }))
        .await?;
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, link) = (model.ranks(), model.shared_link());
    let rounds = model.rounds(model.layout.ranks());
    rounds
        .map(|(peers, _)| Cost::path(link.round_time(peers, 0.0)).with_messages(p * peers, 0.0))
        .sum()
}
