//! Through shared memory: each rank sets one flag, and waits for those of all others.
//!
//! Cost: α′, and p − 1 cache misses.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("shared").with_one_step(one_step).only_in_shared_memory();

async fn run(cx: &Context<'_>, _: Buffers<'_>) -> Result<()> {
    cx.publish(0, cx.all(), &[]).await?;
    for from in cx.others() {
        cx.view(from, 0).await?;
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, _: Buffers<'_>) -> bool {
    cx.publish(cx.all(), &[]) && cx.read(cx.all(), |_| {})
}

fn cost(model: &Model<'_>) -> Cost {
    model.lockstep(model.steps(0.0, 1), 1.0, Work { views: model.ranks(), bytes: 0.0 })
}
