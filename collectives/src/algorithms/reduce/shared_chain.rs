//! A chain through shared memory: each rank combines its chunk with that of the rank before it,
//! straight into the memory that the next one reads. Nothing is copied. For long vectors.
//!
//! Cost: γm + (p − 1)(α′ + γc).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("shared-chain").chunked(Chunked::Vector).only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    cx.keep_in_step();
    let (previous, next) = (cx.comm.previous(), cx.comm.next());
    for (tag, mut chunk) in data.chunks(cx.shared_chunk(1)) {
        if previous == cx.root {
            cx.publish(tag, next..next + 1, chunk.value()).await?;
            continue;
        }
        let before = cx.view(previous, tag).await?;
        if cx.comm.rank() == cx.root {
            chunk.prepend(cx.operator, &before);
        } else {
            cx.publish_combined(tag, next, (&before, chunk.value())).await?;
        }
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, steps) = (model.ranks(), model.steps(model.bytes(), 1));
    let each = Work { views: 2.0, bytes: steps.chunk };
    model.streamed(steps, p - 1.0, each, Work { views: 2.0 * p, bytes: p * steps.chunk })
}
