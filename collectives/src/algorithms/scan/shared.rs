//! Through shared memory: each rank writes its vector, and combines those of the ranks before it.
//! For short vectors.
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
    let (rank, p) = cx.rank_and_size();
    for (tag, mut chunk) in data.chunks(cx.shared_chunk(1)) {
        let len = chunk.len();
        if rank + 1 < p {
            cx.publish(tag, rank + 1..p, chunk.value()).await?;
        }
        if !cx.exclusive {
            cx.fold(tag, &mut chunk, rank, |_| 0..len).await?;
        } else if rank > 0 {
            cx.fold_lower(tag, chunk.overwrite(), &|_| 0..len).await?;
        }
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    let (rank, p) = (cx.rank(), cx.comm.size());
    (rank + 1 == p || cx.publish(rank + 1..p, data.value()))
        && cx.read(0..rank, |arrivals| {
            if !cx.exclusive {
                cx.fold(data, rank, |from| arrivals.of(from));
            } else if rank > 0 {
                cx.fold_lower(data.output, &|from| arrivals.of(from));
            }
        })
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, steps) = (model.ranks(), model.steps(model.bytes(), 1));
    let (last, all) = (p - 1.0, (p - 1.0) * (p + 2.0) / 2.0);
    let work = |views| Work { views, bytes: views * steps.chunk };
    model.streamed(steps, 1.0, work(last), work(all))
}
