//! Ladner and Fischer's tree with nothing kept for each level. Going up, a group's first rank sends
//! each member its prefix within the group at once, in a superstep of its own. Going down, it
//! sends all members the same vector: the total of the ranks before the group.
//!
//! Keeps rank order, with k + 3 vectors of memory at any depth.
//! Cost: ⌈log_k p⌉ (3L + 3(k − 1)gm + kγm).

use crate::algorithms::prelude::*;

use super::ladner_fischer::{Level, sweep};

pub(super) const ENTRY: TableEntry = entry!("ladner-fischer-lean")
    .with_degree()
    .keeping(Order::Rank)
    .only_inclusive()
    .only_by_name();

async fn run(cx: &Context<'_>, mut data: Buffers<'_>) -> Result<()> {
    let (len, levels) = (data.len(), Level::join_all(cx));
    let mut bsp = Bsp::new(cx.comm);
    let table = bsp.register(vec![0u8; levels.iter().map(Level::rows).fold(1, usize::max) * len]);
    let before = bsp.register(vec![0u8; len]);
    let mut total = data.value().to_vec();

    for level in &levels {
        if let Some((leader, row)) = level.leader_and_row() {
            bsp.put(leader, table, row * len, &total);
        }
        bsp.sync().await?;
        let rows = Blocks::equal(len, level.rows());
        if rows.count() > 0 {
            cx.operator.scan(&mut bsp[table][rows.span(0..rows.count())], rows.count());
            total.copy_from_slice(&bsp[table][rows.get(rows.count() - 1)]);
        }
        for (member, row) in level.followers().zip(rows.iter()) {
            bsp.put_from(member, before, 0, table, row);
        }
        bsp.sync().await?;
    }

    for level in levels.iter().rev() {
        if bsp.rank() > 0 {
            for member in level.followers() {
                bsp.put_from(member, table, 0, before, 0..len);
            }
        }
        bsp.sync().await?;
        if level.leader_and_row().is_some_and(|(leader, row)| leader > 0 && row > 0) {
            let (table, before) = bsp.areas_mut((table, before));
            cx.operator.prepend(&table[..len], before);
        }
    }

    if bsp.rank() > 0 {
        data.prepend(cx.operator, &bsp[before]);
    }
    data.copy_to_output();
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    sweep(model).times(3.0)
}
