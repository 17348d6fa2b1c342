//! Through shared memory: the root writes each chunk once, and all others read it.
//!
//! Cost: α′ + γ(m + c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("shared").with_one_step(one_step).chunked(Chunked::Vector).only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    for (tag, chunk) in chunks_of(data.output.len(), cx.shared_chunk(1)) {
        if cx.comm.rank() == cx.root {
            cx.publish(tag, cx.all(), &data.output[chunk]).await?;
        } else {
            let view = cx.view(cx.root, tag).await?;
            data.output[chunk].copy_from(&view);
        }
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    if cx.rank() == cx.root {
        return cx.publish(cx.all(), data.output);
    }
    cx.read(cx.root..cx.root + 1, |arrivals| data.output.copy_from(arrivals.of(cx.root)))
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, steps) = (model.ranks(), model.steps(model.bytes(), 1));
    let most = Work { views: 1.0, bytes: steps.chunk };
    model.streamed(steps, 1.0, most, Work { views: p, bytes: p * steps.chunk })
}
