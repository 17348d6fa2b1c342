//! The root sends the whole vector to each rank in turn, by rendezvous.
//!
//! Cost: (p − 1)(2α + βm).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("naive_bcast").only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    if cx.comm.rank() != cx.root {
        return cx.comm.recv_into(cx.root, 0, data.output).await;
    }
    for distance in 1..cx.comm.size() {
        cx.comm.send_rendezvous(cx.ahead(distance), 0, data.output).await?;
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), link) = (model.ranks_and_bytes(), model.unshared_link());
    Cost::path((p - 1.0) * (2.0 * link.latency + link.send_time(m)) + link.latency)
        .with_messages(p - 1.0, m)
}
