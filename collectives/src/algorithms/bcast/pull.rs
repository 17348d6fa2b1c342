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
    if cx.comm.size() == 2 {
        return cx.offer_alone(cx.ahead(1), vector).await;
    }
    cx.offer_and_pull(cx.others().map(|to| (to, vector)), std::iter::empty(), (&mut [], &[])).await
}

fn cost(model: &Model<'_>) -> Cost {
    // Where the kernel may not copy, the root writes the vector once for each rank.
    let others = model.ranks() - 1.0;
    model.pulled(model.bytes(), others, others)
}
