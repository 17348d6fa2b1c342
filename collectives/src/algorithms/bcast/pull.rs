//! Each rank pulls the vector out of the root's memory. For few ranks, and a vector that fits in a cache.
//!
//! Cost: α′ + γm.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("pull").chunked(Chunked::Vector).only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    if cx.comm.rank() != cx.root {
        return cx.receive_chunks(cx.root, data.output).await;
    }
    let vector = &*data.output;
    join_all(cx.others().map(|to| cx.send_chunks(to, vector))).await
}

fn cost(model: &Model<'_>) -> Cost {
    // Where the kernel may not copy, the root writes the vector once for each rank.
    let others = model.ranks() - 1.0;
    model.pulled(model.bytes(), others, others)
}
