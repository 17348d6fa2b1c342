//! Through shared memory: the root writes a chunk of every block at a time, and each rank reads its
//! own.
//!
//! Cost: α′ + γ(m + c).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared", blockwise)
    .with_one_step(one_step)
    .chunked(Chunked::Blocks)
    .only_in_shared_memory();

pub(super) async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let ((rank, p), own) = (cx.rank_and_size(), data.output.into_packed());
    let block = |rank| data.input.block(cx.blocks, rank);
    for (tag, row) in Row::all(cx.blocks, cx.shared_chunk(p - 1), rank) {
        if rank == cx.root {
            cx.publish_row(tag, &row, block).await?;
            copy_unless_in_place(row.part_of_mut(own), row.part_of(block(rank)));
        } else {
            let view = cx.view_part(cx.root, tag, row.own_in(cx.root)).await?;
            row.part_of_mut(own).copy_from(&view);
        }
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    let (input, own) = data.into_input_and_output();
    if cx.rank() != cx.root {
        return cx
            .read(cx.root..cx.root + 1, |arrivals| own.copy_from(cx.own_in(arrivals, cx.root)));
    }
    let has_published = cx.publish_row(input);
    if has_published {
        copy_unless_in_place(own, &input[cx.block(cx.root)]);
    }
    has_published
}

fn cost(model: &Model<'_>) -> Cost {
    let (count, p) = (model.layout.ranks(), model.ranks());
    let steps = model.steps(model.block(count), count - 1);
    // As in the other algorithms, the root's copy of its own block is left out.
    let root = Work { views: 1.0, bytes: (p - 1.0) * steps.chunk };
    model.streamed(steps, 1.0, root, Work { views: p, bytes: 2.0 * root.bytes })
}
