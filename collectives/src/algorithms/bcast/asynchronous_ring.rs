//! A ring in which each rank receives the next chunk while it sends the last.
//!
//! Cost: βm + (p − 2)(α + βc).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("asynchronous_pipelined_ring_bcast").chunked(Chunked::Vector).only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let comm = cx.comm;
    let pass_on = async |chunk: Option<&[u8]>| match chunk {
        Some(chunk) if comm.next() != cx.root => comm.send(comm.next(), 0, chunk).await,
        _ => Ok(()),
    };
    let mut last = None;
    for (_, chunk) in data.chunks(cx.chunk) {
        if comm.rank() == cx.root {
            pass_on(last).await?;
        } else {
            send_while_receiving(pass_on(last), comm.recv_into(comm.previous(), 0, chunk.output))
                .await?;
        }
        last = Some(chunk.output);
    }
    pass_on(last).await
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), link) = (model.ranks_and_bytes(), model.between_leaders(model.layout.in_order()));
    let (n, c) = model.chunks(m);
    Cost::path((p - 1.0) * link.hop_time(c) + (n - 1.0) * link.forward_time(c))
        .with_messages(n * (p - 1.0), c)
}
