//! A ring of blocking calls: receive from the left, then send to the right by rendezvous. The
//! pipelined form does so chunk by chunk, but no rank ever sends and receives at once.
//!
//! Cost: (p − 1)(3α + βm), and pipelined (2m/c + p − 3)(3α + βc).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("ring_bcast").only_by_name();
pub(super) const PIPELINED: TableEntry =
    entry!("pipelined_ring_bcast").chunked(Chunked::Vector).only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let comm = cx.comm;
    for (_, chunk) in data.chunks(cx.chunk) {
        if comm.rank() != cx.root {
            comm.recv_into(comm.previous(), 0, chunk.output).await?;
        }
        if comm.next() != cx.root {
            comm.send_rendezvous(comm.next(), 0, chunk.output).await?;
        }
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), link) = (model.ranks_and_bytes(), model.unshared_link());
    let (n, c) = model.chunks(m);
    let step = 2.0 * link.latency + link.hop_time(c);
    // A later chunk is announced while its receiver is still busy with the one before.
    let later = if p > 2.0 { 2.0 } else { 1.0 } * (step - link.latency);
    Cost::path((p - 1.0) * step + (n - 1.0) * later).with_messages(n * (p - 1.0), c)
}
