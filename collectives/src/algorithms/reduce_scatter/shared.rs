//! Through shared memory: each rank writes a chunk of the others' blocks at a time, and combines
//! those of its own block where they lie.
//!
//! Combines as a sequential loop does.
//! Cost: α′ + 2γm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared")
    .with_one_step(one_step)
    .chunked(Chunked::Blocks)
    .keeping(Order::Sequential)
    .only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let ((rank, p), (input, output)) = (cx.rank_and_size(), data.into_input_and_output());
    let block = |owner| &input[cx.blocks.get(owner)];
    for (tag, row) in Row::all(cx.blocks, cx.shared_chunk(p - 1), rank) {
        cx.publish_row(tag, &row, block).await?;
        let mut total = Buffers::new(row.part_of(block(rank)), row.part_of_mut(output));
        cx.fold(tag, &mut total, p, |from| row.own_in(from)).await?;
    }
    Ok(())
}

fn one_step(cx: &OneStep<'_>, data: Buffers<'_>) -> bool {
    let Buffers { input: Some(input), output } = data else { return false };
    let total = Buffers::new(&input[cx.block(cx.rank())], output);
    cx.publish_row(input)
        && cx.read(cx.all(), |arrivals| {
            cx.fold(total, cx.comm.size(), |from| cx.own_in(arrivals, from));
        })
}

fn cost(model: &Model<'_>) -> Cost {
    let (count, p) = (model.layout.ranks(), model.ranks());
    let steps = model.steps(model.block(count), count - 1);
    model.lockstep(steps, 1.0, Work { views: p, bytes: 2.0 * (p - 1.0) * steps.chunk })
}
