//! Pipelined ring, host by host: each block starts after its owner and gains a rank's share at every
//! step. For long vectors.
//!
//! Needs an operator that commutes.
//! Cost: (p − 1)(α + (β + γ)m/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("ring").chunked(Chunked::Blocks);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let ((rank, p), (input, mut output)) = (cx.rank_and_size(), data.into_input_and_output());
    if p == 1 {
        output.copy_from_slice(input);
        return Ok(());
    }
    let ring = &cx.layout.by_host().ring_from(rank);
    let (next, previous) = (ring[1], ring[p - 1]);
    let pipelines = (0..cx.blocks.chunks(cx.chunk)).map(|index| {
        let (result, tag) = (take_front(&mut output, cx.chunk), index as u32);
        let share = move |owner| &input[cx.blocks.chunk(owner, index, cx.chunk)];
        async move {
            let mut last: Option<Scratch<'_>> = None;
            for &owner in ring[1..p - 1].iter().rev() {
                let mut sum = cx.pool.take(share(owner).len());
                cx.send_recv(
                    tag,
                    (next, last.as_deref().unwrap_or(share(previous))),
                    (previous, &mut sum),
                )
                .await?;
                cx.operator.append(&mut sum, share(owner));
                last = Some(sum);
            }
            cx.send_recv(
                tag,
                (next, last.as_deref().unwrap_or(share(previous))),
                (previous, result),
            )
            .await?;
            cx.operator.append(result, share(rank));
            Ok(())
        }
    });
    join_window(window(WINDOW, cx.chunk.saturating_mul(2)), pipelines).await
}

fn cost(model: &Model<'_>) -> Cost {
    let ((p, m), block) = (model.ranks_and_bytes(), model.block(model.layout.ranks()));
    let combining =
        Cost::path(model.combine_time((p - 1.0) * block)).with_memory_work((p - 1.0) * m);
    model.ring_steps(model.layout.ranks(), p - 1.0, block)
        + combining.with_scratch(2.0 * model.chunks(block).1)
}
