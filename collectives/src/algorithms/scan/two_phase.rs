//! Gerbessiotis's two phases, in supersteps: rank j collects block j of every rank, scans them in rank
//! order, and returns the results.
//!
//! Combines as a sequential loop does.
//! Cost: 2L + (2g + γ)m(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("two-phase").keeping(Order::Sequential).only_inclusive().only_by_name();

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (rank, p) = cx.rank_and_size();
    let blocks = Blocks::even(data.len(), cx.element, p);
    let own = blocks.get(rank);
    let mut bsp = Bsp::new(cx.comm);
    let table = bsp.register(vec![0u8; p * own.len()]);
    let result = bsp.register(vec![0u8; data.len()]);

    for (owner, block) in blocks.iter().enumerate() {
        bsp.put(owner, table, rank * block.len(), &data.value()[block]);
    }
    bsp.sync().await?;

    cx.operator.scan(&mut bsp[table], p);
    for (other, row) in Blocks::equal(own.len(), p).iter().enumerate() {
        bsp.put_from(other, result, own.start, table, row);
    }
    bsp.sync().await?;
    data.output.copy_from_slice(&bsp[result]);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let p = model.ranks();
    model.superstep(p - 1.0, p * (p - 1.0), model.block(model.layout.ranks())).times(2.0)
}
