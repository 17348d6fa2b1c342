//! Through shared memory in two phases: rank j combines slice j of every rank's segment, and then
//! all read its result. For long vectors.
//!
//! Combines as a sequential loop does.
//! Cost: 2α′ + γm(3p − 2)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("shared-slices")
    .chunked(Chunked::Blocks)
    .keeping(Order::Sequential)
    .only_in_shared_memory();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    for (index, segment) in data.chunks(cx.shared_chunk(p - 1) * p) {
        let (operands, results) = (2 * index, 2 * index + 1);
        let slices = Blocks::even(segment.len(), cx.element, p);
        let (row, own) = (Row::new(slices, 0..usize::MAX, rank), slices.get(rank));
        let vector = segment.value();
        cx.publish_row(operands, &row, |owner| &vector[slices.get(owner)]).await?;

        let Buffers { input, output } = segment;
        let input = input.map(|input| &input[own.clone()]);
        let mut total = Buffers { input, output: &mut output[own] };
        cx.fold(operands, &mut total, p, |from| row.own_in(from)).await?;
        cx.publish(results, cx.all(), total.output).await?;
        for from in cx.others() {
            let view = cx.view(from, results).await?;
            output[slices.get(from)].copy_from(&view);
        }
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (count, p) = (model.layout.ranks(), model.ranks());
    let steps = model.steps(model.block(count), count - 1);
    model.lockstep(steps, 2.0, Work { views: 2.0 * p, bytes: (3.0 * p - 2.0) * steps.chunk })
}
