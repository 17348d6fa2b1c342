//! Through shared memory: the others write their blocks by chunks, and the root reads them.
//!
//! Cost: α′ + γ(m + c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared", blockwise)
    .with_one_step(one_step)
    .chunked(Chunked::Blocks)
    .only_in_shared_memory();

async fn run(cx: &Context<'_>, mut data: BlockBuffers<'_>) -> Result<()> {
    let (own, size) = (data.input.packed(), cx.shared_chunk(1));
    if cx.comm.rank() != cx.root {
        let own = own.unwrap_or_default();
        for (tag, chunk) in chunks_of(own.len(), size) {
            cx.publish(tag, cx.root..cx.root + 1, &own[chunk]).await?;
        }
        return Ok(());
    }
    for (tag, chunk) in chunks_of(cx.blocks.longest(), size) {
        if let Some(own) = own {
            let part = clipped(&chunk, own.len());
            data.output.block(cx.blocks, cx.root)[part.clone()].copy_from(&own[part]);
        }
        for from in cx.others() {
            let block = data.output.block(cx.blocks, from);
            let part = clipped(&chunk, block.len());
            if tag == 0 || !part.is_empty() {
                let view = cx.view(from, tag).await?;
                block[part].copy_from(&view);
            }
        }
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    if cx.rank() == cx.root {
        cx.gather(data)
    } else {
        cx.publish(cx.root..cx.root + 1, data.value())
    }
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, steps) = (model.ranks(), model.steps(model.block(model.layout.ranks()), 1));
    let work = |views| Work { views, bytes: views * steps.chunk };
    // As in the other algorithms, the root's copy of its own block is left out.
    model.streamed(steps, 1.0, work(p - 1.0), work(2.0 * (p - 1.0)))
}
