//! Through shared memory: each rank writes a chunk of all its blocks at a time, and reads its own
//! from every other. For blocks of equal length.
//!
//! Cost: α′ + γm(2p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared", blockwise)
    .with_one_step(one_step)
    .chunked(Chunked::Blocks)
    .needing("needs equal blocks, and ranks that all share memory", |case, layout| {
        !case.uneven && layout.can_publish()
    });

async fn run(cx: &Context<'_>, mut data: BlockBuffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let block = |to| data.input.block(cx.blocks, to);
    for (tag, row) in Row::all(cx.blocks, cx.shared_chunk(p - 1), rank) {
        cx.publish_row(tag, &row, block).await?;
        row.part_of_mut(data.output.block(cx.received, rank)).copy_from(row.part_of(block(rank)));
        for from in cx.others() {
            let view = cx.view_part(from, tag, row.own_in(from)).await?;
            row.part_of_mut(data.output.block(cx.received, from)).copy_from(&view);
        }
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    let Buffers { input: Some(input), output } = data else { return false };
    cx.publish_row(input)
        && cx.read(cx.all(), |arrivals| {
            output[cx.block(cx.rank())].copy_from(&input[cx.block(cx.rank())]);
            for from in cx.others() {
                output[cx.block(from)].copy_from(cx.own_in(arrivals, from));
            }
        })
}

fn cost(model: &Model<'_>) -> Cost {
    let (count, p) = (model.layout.ranks(), model.ranks());
    let steps = model.steps(model.block(count), count - 1);
    model.lockstep(steps, 1.0, Work { views: p, bytes: (2.0 * p - 1.0) * steps.chunk })
}
