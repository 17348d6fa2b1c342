//! Gerbessiotis's two phases, in supersteps: the root deals out blocks, then each rank puts its block
//! to all. The variant that skips the root deals it no block and sends it nothing back.
//!
//! Cost: 2L + 2gm(p − 1)/p. Best when the vector has many more elements than there are ranks.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("two-phase").only_by_name();
pub(super) const SKIP_ROOT: Entry =
    entry!("two-phase-skip-root", skip_root, skip_root_cost).only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    deal_and_spread(cx, data.output, 0).await
}

async fn skip_root(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    deal_and_spread(cx, data.output, usize::from(cx.comm.size() > 1)).await
}

/// Ranks are counted from the root, and those from `first` on take part.
async fn deal_and_spread(cx: &Context<'_>, data: &mut [u8], first: usize) -> Result<()> {
    let (p, place) = (cx.comm.size(), cx.behind(cx.root));
    let blocks = Blocks::even(data.len(), cx.element, p - first);
    let mut bsp = Bsp::new(cx.comm);
    let vector = bsp.register(data.to_vec());

    if place == 0 {
        for other in 1..p {
            let block = blocks.get(other - first);
            bsp.put_from(cx.ahead(other), vector, block.start, vector, block);
        }
    }
    bsp.sync().await?;

    if place >= first {
        let block = blocks.get(place - first);
        for distance in (1..p).filter(|distance| (place + distance) % p >= first) {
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
