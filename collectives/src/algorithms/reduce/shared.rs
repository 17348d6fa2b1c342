//! Through shared memory: the others write their chunks, and the root combines them where they lie.
//!
//! Combines as a sequential loop does.
//! Cost: α′ + γ((p − 1)m + c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared")
    .with_one_step(one_step)
    .chunked(Chunked::Vector)
    .keeping(Order::Sequential)
    .only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    for (tag, mut chunk) in data.chunks(cx.shared_chunk(1)) {
        let len = chunk.len();
        if cx.comm.rank() == cx.root {
            cx.fold(tag, &mut chunk, cx.comm.size(), |_| 0..len).await?;
        } else {
            cx.publish(tag, cx.root..cx.root + 1, chunk.value()).await?;
        }
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    if cx.rank() != cx.root {
        return cx.publish(cx.root..cx.root + 1, data.value());
    }
    cx.read(cx.all(), |arrivals| cx.fold(data, cx.comm.size(), |from| arrivals.of(from)))
}

fn cost(model: &Model<'_>) -> Cost {
    let (others, steps) = (model.ranks() - 1.0, model.steps(model.bytes(), 1));
    let root = Work { views: others, bytes: others * steps.chunk };
    model.streamed(steps, 1.0, root, Work { views: 2.0 * root.views, bytes: 2.0 * root.bytes })
}
