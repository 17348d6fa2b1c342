//! Träff's circulant reduce-scatter, then his allgather. For medium vectors and any p.
//!
//! Needs an operator that commutes.
//! Cost: 2⌈log₂ p⌉ α + (2β + γ)m(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("circulant");

/// Longer vectors go in segments, which bounds the temporary memory.
const SEGMENT: usize = 4 << 20;

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    for (_, mut segment) in data.chunks(SEGMENT.next_multiple_of(cx.element)) {
        let blocks = Blocks::even(segment.len(), cx.element, cx.comm.size());
        segment.copy_to_output();
        circulant::reduce_scatter(cx, blocks, segment.output).await?;
        circulant::allgather(cx, blocks, segment.output).await?;
    }
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let (p, m) = model.ranks_and_bytes();
    let segments = (m / SEGMENT as f64).ceil().max(1.0);
    let phases =
        model.circulant_rounds(model.block(model.layout.ranks()) / segments).times(2.0 * segments);
    phases
        + Cost::path(model.combine_time(2.0 * m))
            .with_memory_work(2.0 * p * m)
            .with_scratch(m / segments / 2.0)
}
