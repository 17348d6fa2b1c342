//! Through shared memory: each rank writes its vector, and combines all of them. For short vectors.
//!
//! Combines as a sequential loop does.
//! Cost: α′ + γpm.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared")
    .with_one_step(one_step)
    .chunked(Chunked::Vector)
    .keeping(Order::Sequential)
    .only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    for (tag, mut chunk) in data.chunks(cx.shared_chunk(1)) {
        let len = chunk.len();
        cx.publish(tag, cx.all(), chunk.value()).await?;
        cx.fold(tag, &mut chunk, cx.comm.size(), |_| 0..len).await?;
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    cx.publish(cx.all(), data.value())
        && cx.read(cx.all(), |arrivals| cx.fold(data, cx.comm.size(), |from| arrivals.of(from)))
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, steps) = (model.ranks(), model.steps(model.bytes(), 1));
    model.lockstep(steps, 1.0, Work { views: p, bytes: p * steps.chunk })
}
