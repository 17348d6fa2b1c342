//! A chain through shared memory: each rank combines its chunk with the result of the rank before
//! it, and writes that for the next. For long vectors.
//!
//! Combines as a sequential loop does.
//! Cost: 2γm + (p − 1)(α′ + γc).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared-chain")
    .chunked(Chunked::Vector)
    .keeping(Order::Sequential)
    .only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    cx.keep_in_step();
    let (rank, p) = cx.rank_and_size();
    for (tag, mut chunk) in data.chunks(cx.shared_chunk(1)) {
        if rank == 0 {
            cx.publish(tag, 1..2, chunk.value()).await?;
            if !cx.exclusive {
                chunk.copy_to_output();
            }
            continue;
        }
        let before = cx.view(rank - 1, tag).await?;
        if cx.exclusive {
            if rank + 1 < p {
                cx.publish_combined(tag, rank + 1, (&before, chunk.value())).await?;
            }
            chunk.overwrite().copy_from(&before);
        } else {
            chunk.prepend(cx.operator, &before);
            drop(before);
            if rank + 1 < p {
                cx.publish(tag, rank + 1..rank + 2, chunk.output).await?;
            }
        }
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, steps) = (model.ranks(), model.steps(model.bytes(), 1));
    let work = |views| Work { views, bytes: views * steps.chunk };
    model.streamed(steps, p - 1.0, work(2.0), work(2.0 * (p - 1.0)))
}
