//! Through shared memory, by way of rank 0: it waits for each rank's flag, and then sets one that
//! all others wait for. For many ranks, since each of those reads one flag and not p − 1.
//!
//! Cost: 2α′, and p − 1 cache misses.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared-root").only_in_shared_memory();

async fn run(cx: &Context<'_>, _: Buffers<'_>) -> Result<()> {
    if cx.comm.rank() > 0 {
        cx.publish(0, 0..1, &[]).await?;
        return cx.view(0, 0).await.map(drop);
    }
    for from in cx.others() {
        cx.view(from, 0).await?;
    }
    cx.publish(0, cx.all(), &[]).await
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, work) = (model.ranks(), |views| Work { views, bytes: 0.0 });
    model.streamed(model.steps(0.0, 1), 2.0, work(p), work(3.0 * p))
}
