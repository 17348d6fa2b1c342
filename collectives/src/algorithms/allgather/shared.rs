//! Through shared memory: each rank writes its block once, by chunks, and reads all others.
//!
//! Cost: α′ + γm(p + 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared", blockwise)
    .with_one_step(one_step)
    .chunked(Chunked::Blocks)
    .only_in_shared_memory();

async fn run(cx: &Context<'_>, mut data: BlockBuffers<'_>) -> Result<()> {
    for (tag, chunk) in chunks_of(cx.blocks.longest(), cx.shared_chunk(1)) {
        let own = data.output.block(cx.blocks, cx.comm.rank());
        let part = clipped(&chunk, own.len());
        if let Some(input) = data.input.packed() {
            cx.publish(tag, cx.all(), &input[part.clone()]).await?;
            own[part.clone()].copy_from(&input[part]);
        } else {
            cx.publish(tag, cx.all(), &own[part]).await?;
        }
        for from in cx.others() {
            let (view, block) = (cx.view(from, tag).await?, data.output.block(cx.blocks, from));
            let part = clipped(&chunk, block.len());
            block[part].copy_from(&view);
        }
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    let own = data.input.unwrap_or_else(|| &data.output[cx.block(cx.rank())]);
    cx.publish(cx.all(), own) && cx.gather(data)
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, steps) = (model.ranks(), model.steps(model.block(model.layout.ranks()), 1));
    model.lockstep(steps, 1.0, Work { views: p, bytes: (p + 1.0) * steps.chunk })
}
