//! Ladner and Fischer's tree of degree k, in supersteps, after Gerbessiotis. Going up, the first rank
//! of each group collects the group's subtotals and keeps their prefixes. Going down, it gives each
//! member the total of all ranks before it.
//!
//! Keeps rank order, with up to k vectors of memory for each level.
//! Cost: 2⌈log_k p⌉ (L + (k − 1)(g + γ)m).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("ladner-fischer").with_degree().keeping(Order::Rank).only_inclusive().only_by_name();

async fn run(cx: &Context<'_>, mut data: Buffers<'_>) -> Result<()> {
    let len = data.len();
    let mut bsp = Bsp::new(cx.comm);
    let before = bsp.register(vec![0u8; len]);
    let mut total = data.value().to_vec();
    let mut kept = Vec::new();

    for level in Level::join_all(cx) {
        let table = bsp.register(vec![0u8; level.rows() * len]);
        if let Some((leader, row)) = level.leader_and_row() {
            bsp.put(leader, table, row * len, &total);
        }
        bsp.sync().await?;
        if level.rows() > 0 {
            cx.operator.scan(&mut bsp[table], level.rows());
            total.copy_from_slice(&bsp[table][(level.rows() - 1) * len..]);
        }
        kept.push((level, table));
    }

    for (level, table) in kept.into_iter().rev() {
        for (member, row) in level.followers().zip(Blocks::equal(len, level.rows()).iter()) {
            let mut prefix = bsp[table][row].to_vec();
            if bsp.rank() > 0 {
                cx.operator.prepend(&bsp[before], &mut prefix);
            }
            bsp.put_owned(member, before, 0, prefix);
        }
        bsp.sync().await?;
    }

    if bsp.rank() > 0 {
        data.prepend(cx.operator, &bsp[before]);
    }
    data.copy_to_output();
    Ok(())
}

/// One level of the tree: every `stride`-th rank takes part, in groups of `degree`.
#[derive(Clone, Copy)]
pub(super) struct Level {
    rank: usize,
    ranks: usize,
    stride: usize,
    degree: usize,
}

impl Level {
    /// From the leaves up.
    pub fn join_all(cx: &Context<'_>) -> Vec<Level> {
        let ((rank, ranks), degree) = (cx.rank_and_size(), cx.degree);
        powers(degree, ranks).map(|stride| Level { rank, ranks, stride, degree }).collect()
    }

    /// If this rank takes part, its group's first rank and its own place in the group.
    pub fn leader_and_row(&self) -> Option<(usize, usize)> {
        let row = self.rank / self.stride % self.degree;
        self.rank.is_multiple_of(self.stride).then(|| (self.rank - row * self.stride, row))
    }

    /// The size of the group that this rank leads, or 0.
    pub fn rows(&self) -> usize {
        match self.leader_and_row() {
            Some((_, 0)) => (self.ranks - self.rank).div_ceil(self.stride).min(self.degree),
            _ => 0,
        }
    }

    /// The other members of the group that this rank leads.
    pub fn followers(self) -> impl Iterator<Item = usize> {
        (1..self.rows()).map(move |row| self.rank + row * self.stride)
    }
}

fn cost(model: &Model<'_>) -> Cost {
    sweep(model).times(2.0)
}

/// One superstep for each level.
pub(super) fn sweep(model: &Model<'_>) -> Cost {
    let (p, m) = (model.layout.ranks(), model.bytes());
    let levels = powers(model.degree, p).map(|stride| {
        let members = p.div_ceil(stride);
        let followers = members - members.div_ceil(model.degree);
        model.superstep(members.min(model.degree) as f64 - 1.0, followers as f64, m)
    });
    levels.sum()
}
