//! Through shared memory: each rank sets one flag, and waits for those of all others.
//!
//! Cost: α′, and p − 1 cache misses.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared").only_in_shared_memory();

async fn run(cx: &Context<'_>, _: Buffers<'_>) -> Result<()> {
    cx.publish(0, cx.all(), &[]).await?;
    for from in cx.others() {
        cx.view(from, 0).await?;
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    model.lockstep(model.steps(0.0, 1), 1.0, Work { views: model.ranks(), bytes: 0.0 })
}
