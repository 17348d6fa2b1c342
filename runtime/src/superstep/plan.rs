//! The pattern of the messages that end a superstep.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use crate::Comm;
use crate::common::lock;

/// The most ranks that end a superstep through memory by default. Each reads from all others, which
/// in a larger team costs more than the rounds of a pattern.
const MOST_SHARING: usize = 64;

/// How the barrier that ends a superstep is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncPlan {
    /// Of messages.
    Messages(SyncPattern),
    /// Every rank publishes once, and reads all others. It is for a team that shares memory.
    Shared,
}

/// Which ranks exchange messages in a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncPattern {
    /// Bruck's exchange: ⌈log p⌉ rounds to the base `radix`, of `radix` − 1 messages from each rank.
    Bruck {
        /// At least 2. From p on, every rank sends to every other in one round.
        radix: usize,
    },
    /// Up a k-nomial tree and down again: twice the rounds, but only 2(p − 1) messages in all.
    Tree {
        /// At least 2. From p on, rank 0 gathers from all and releases all.
        radix: usize,
    },
}

impl SyncPlan {
    /// How `team` ends a superstep.
    pub(crate) fn of(team: &Comm) -> SyncPlan {
        *lock(SyncPlan::cell(team))
    }

    /// All ranks must adopt the same plan, between the same two syncs.
    pub(crate) fn adopt(self, team: &Comm) {
        *lock(SyncPlan::cell(team)) = self;
        team.team.plan_changes.fetch_add(1, Relaxed);
    }

    fn cell(team: &Comm) -> &Arc<Mutex<SyncPlan>> {
        team.team.state.get_or_init(|| Mutex::new(SyncPlan::default_for(team)))
    }

    fn default_for(team: &Comm) -> SyncPlan {
        let ranks = (0..team.size()).map(|rank| team.job_rank(rank));
        if team.size() <= MOST_SHARING && team.team.rank.roster.can_publish_among(ranks) {
            return SyncPlan::Shared;
        }
        SyncPlan::Messages(SyncPattern::default_for(team))
    }
}

impl SyncPattern {
    pub(super) fn default_for(team: &Comm) -> SyncPattern {
        let roster = &team.team.rank.roster;
        // With more ranks than cores, the number of messages is what costs, not the rounds.
        let is_crowded = !roster.simulated && roster.ranks_per_core(team.job_rank(0)) > 1.0;
        if is_crowded && team.size() > 2 {
            SyncPattern::Tree { radix: 32 }
        } else {
            SyncPattern::Bruck { radix: 4 }
        }
    }

    /// The rank to which `holder` passes a block for `destination`.
    pub(super) fn next_hop(self, holder: usize, destination: usize, size: usize) -> usize {
        match self {
            SyncPattern::Bruck { radix } => {
                let distance = (destination + size - holder) % size;
                let stride = lowest_place(distance, radix, size);
                (holder + distance / stride % radix * stride) % size
            }
            SyncPattern::Tree { radix } => match destination
                .checked_sub(holder)
                .filter(|&distance| distance < lowest_place(holder, radix, size))
            {
                Some(distance) => {
                    let stride = radix.pow(distance.ilog(radix));
                    holder + distance / stride * stride
                }
                None => parent(holder, radix, size),
            },
        }
    }

    /// What `rank` does, in order.
    pub(super) fn rounds(self, rank: usize, size: usize) -> Vec<SyncRound> {
        let (SyncPattern::Bruck { radix } | SyncPattern::Tree { radix }) = self;
        let strides = |end: usize| {
            std::iter::successors(Some(1usize), move |stride| stride.checked_mul(radix))
                .take_while(move |&stride| stride < end)
        };
        let multiples = |stride: usize, end: usize| {
            (1..radix).map(move |digit| digit * stride).take_while(move |&distance| distance < end)
        };
        if let SyncPattern::Bruck { .. } = self {
            let round = |stride| SyncRound {
                to: multiples(stride, size).map(|distance| (rank + distance) % size).collect(),
                from: multiples(stride, size)
                    .map(|distance| (rank + size - distance) % size)
                    .collect(),
            };
            return strides(size).map(round).collect();
        }
        let below = lowest_place(rank, radix, size).min(size - rank);
        let children: Vec<usize> = strides(below)
            .flat_map(|stride| multiples(stride, below))
            .map(|distance| rank + distance)
            .collect();
        let above = if rank > 0 { vec![parent(rank, radix, size)] } else { vec![] };
        let largest_first = children.iter().rev().copied().collect();
        let rounds = [
            SyncRound { to: vec![], from: children },
            SyncRound { to: above.clone(), from: above },
            SyncRound { to: largest_first, from: vec![] },
        ];
        rounds.into_iter().filter(|round| !round.to.is_empty() || !round.from.is_empty()).collect()
    }
}

/// The place value of the lowest digit of `number` that is not 0; for 0 itself, `size`.
fn lowest_place(number: usize, radix: usize, size: usize) -> usize {
    match number {
        0 => size,
        _ if !number.is_multiple_of(radix) => 1,
        _ => radix * lowest_place(number / radix, radix, size),
    }
}

fn parent(rank: usize, radix: usize, size: usize) -> usize {
    let place = lowest_place(rank, radix, size);
    rank - rank / place % radix * place
}

/// Messages that are sent and received at the same time.
pub(super) struct SyncRound {
    pub(super) to: Vec<usize>,
    pub(super) from: Vec<usize>,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A block must leave each rank in a round after the one in which it came.
    #[test]
    fn every_block_reaches_its_rank_within_the_rounds() {
        for (size, radix) in (1..=28).flat_map(|size| [2, 3, 4, 5, 32].map(|radix| (size, radix))) {
            for plan in [SyncPattern::Bruck { radix }, SyncPattern::Tree { radix }] {
                let rounds: Vec<Vec<SyncRound>> =
                    (0..size).map(|rank| plan.rounds(rank, size)).collect();
                for (source, destination) in (0..size * size).map(|pair| (pair / size, pair % size))
                {
                    let (mut holder, mut earliest) = (source, 0);
                    while holder != destination {
                        let hop = plan.next_hop(holder, destination, size);
                        assert!(
                            rounds[holder][earliest..].iter().any(|round| round.to.contains(&hop)),
                            "{plan:?} of {size}: {source} to {destination}"
                        );
                        earliest = 1 + rounds[hop]
                            .iter()
                            .position(|round| round.from.contains(&holder))
                            .unwrap();
                        holder = hop;
                    }
                }
            }
        }
    }
}
