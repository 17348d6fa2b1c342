//! Gerbessiotis's two phases, in supersteps: the root scatters blocks, then each rank puts its block
//! to all. The variant that skips the root gives it no block and sends it nothing back.
//!
//! Cost: 2L + 2gm(p − 1)/p. Best when the vector has many more elements than there are ranks.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("two-phase").only_by_name();
pub(super) const SKIP_ROOT: TableEntry =
    entry!("two-phase-skip-root", skip_root, skip_root_cost).only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    scatter_and_allgather(cx, data.output, 0).await
}

async fn skip_root(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    scatter_and_allgather(cx, data.output, usize::from(cx.comm.size() > 1)).await
}

/// Ranks are counted from the root, and those from `first` on take part.
async fn scatter_and_allgather(cx: &Context<'_>, data: &mut [u8], first: usize) -> Result<()> {
    let (p, relative_rank) = (cx.comm.size(), cx.behind(cx.root));
    let blocks = Blocks::even(data.len(), cx.element, p - first);
    let mut bsp = Bsp::new(cx.comm);
    let vector = bsp.register(data.to_vec());

    if relative_rank == 0 {
        for other in 1..p {
            let block = blocks.get(other - first);
            bsp.put_from(cx.ahead(other), vector, block.start, vector, block);
        }
    }
    bsp.sync().await?;

    if relative_rank >= first {
        let block = blocks.get(relative_rank - first);
        for distance in (1..p).filter(|distance| (relative_rank + distance) % p >= first) {
            bsp.put_from(cx.ahead(distance), vector, block.start, vector, block.clone());
        }
    }
    bsp.sync().await?;
    data.copy_from_slice(&bsp[vector]);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    phases(model, model.layout.ranks())
}

fn skip_root_cost(model: &Model<'_>) -> Cost {
    phases(model, model.layout.ranks().max(2) - 1)
}

fn phases(model: &Model<'_>, owners: usize) -> Cost {
    let (others, block, owners) = (model.ranks() - 1.0, model.block(owners), owners as f64);
    model.superstep(others, others, block)
        + model.superstep(owners - 1.0, owners * (owners - 1.0), block)
}
