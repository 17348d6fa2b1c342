//! Through shared memory: each rank writes a chunk of all its blocks at a time, and reads its own
//! from every other. For blocks of equal length.
//!
//! Cost: α′ + γm(2p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared", blockwise)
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
            let (view, block) = (cx.view(from, tag).await?, data.output.block(cx.received, from));
            row.part_of_mut(block).copy_from(&view[row.own_in(from)]);
        }
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (count, p) = (model.layout.ranks(), model.ranks());
    let steps = model.steps(model.block(count), count - 1);
    model.lockstep(steps, 1.0, Work { views: p, bytes: (2.0 * p - 1.0) * steps.chunk })
}
