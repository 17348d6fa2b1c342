//! Random BSP programs against a sequential model of the semantics.

use std::collections::BTreeMap;
use std::ops::Range;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use superstep::testing::{Processes, simulated};
use superstep::{Area, Bsp, Result};
use superstep_runtime::raw::{CommInternals, SyncPattern, SyncPlan};

use crate::pattern;

/// Areas are named by the order of their registration.
#[derive(Clone, Debug)]
struct Part {
    rank: usize,
    area: usize,
    range: Range<usize>,
}

#[derive(Debug)]
enum Action {
    Write { own: Part, seed: usize },
    Put { to: Part, seed: usize, is_owned: bool },
    PutFrom { to: Part, own: Part },
    Get { from: Part },
    GetInto { from: Part, own: Part },
    Enqueue { to: usize, queue: usize, text: String },
}

struct Superstep {
    /// For each new area, its length on each rank.
    registered: BTreeMap<usize, Vec<usize>>,
    removed: Vec<usize>,
    actions: Vec<Vec<Action>>,
}

/// All that one rank can see after a sync.
#[derive(Clone, Default, PartialEq)]
struct View {
    areas: BTreeMap<usize, Vec<u8>>,
    got: Vec<Vec<u8>>,
    queues: [Vec<(usize, String)>; 2],
}

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, end: usize) -> usize {
        self.0.next_u64() as usize % end
    }

    /// Mostly small, but often enough on either side of the length from which a put travels alone.
    fn length(&mut self, most: usize) -> usize {
        let limit = [4, 4, 40, 3000, 40_000, 200_000][self.below(6)];
        self.below(limit).min(most)
    }

    fn part(&mut self, rank: usize, area: usize, extent: usize, length: usize) -> Part {
        let start = self.below(extent - length + 1);
        Part { rank, area, range: start..start + length }
    }
}

fn generate(seed: u8, ranks: usize) -> Vec<Superstep> {
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let mut live: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    // Hundreds of simulated ranks share one process's memory.
    let largest = 400_000.min(6_000_000 / ranks);
    let superstep = |number: usize| {
        let mut registered = BTreeMap::new();
        for index in 0..dice.below(3).max(usize::from(live.is_empty())) {
            let (most, is_even) = ([8, 300, largest][dice.below(3)], dice.below(2) == 0);
            registered.insert(
                3 * number + index,
                (0..ranks).map(|_| if is_even { most } else { dice.below(most) }).collect(),
            );
        }
        live.extend(registered.clone());
        let actions =
            (0..ranks).map(|rank| generate_actions(&mut dice, rank, ranks, &live)).collect();
        let removed: Vec<usize> = live.keys().copied().filter(|_| dice.below(4) == 0).collect();
        live.retain(|area, _| !removed.contains(area));
        Superstep { registered, removed, actions }
    };
    (0..6).map(superstep).collect()
}

fn generate_actions(
    dice: &mut Dice,
    rank: usize,
    ranks: usize,
    live: &BTreeMap<usize, Vec<usize>>,
) -> Vec<Action> {
    let mut actions = vec![];
    for _ in 0..[0, 2, 12][dice.below(3)] {
        let other = dice.below(ranks);
        let [(&far, far_extents), (&near, near_extents)] =
            [(); 2].map(|()| live.iter().nth(dice.below(live.len())).unwrap());
        let length = dice.length(far_extents[other].min(near_extents[rank]));
        let (remote, own) = (
            dice.part(other, far, far_extents[other], length),
            dice.part(rank, near, near_extents[rank], length),
        );
        let seed = dice.below(256);
        match dice.below(8) {
            0 => actions.push(Action::Write { own, seed }),
            1 | 2 => actions.push(Action::Put { to: remote, seed, is_owned: seed < 128 }),
            3 => actions.push(Action::PutFrom { to: remote, own }),
            4 => actions.push(Action::Get { from: remote }),
            5 => actions.push(Action::GetInto { from: remote, own }),
            6 => actions.push(Action::Enqueue {
                to: other,
                queue: seed % 2,
                text: seed.to_string().repeat(dice.length(9000)),
            }),
            // Adjacent puts, which are merged.
            _ => {
                let (step, end) = (length.div_ceil(9).max(1), remote.range.end);
                let piece = |start| Part { range: start..end.min(start + step), ..remote.clone() };
                actions.extend(remote.range.clone().step_by(step).map(|start| Action::Put {
                    to: piece(start),
                    seed: start,
                    is_owned: false,
                }));
            }
        }
    }
    actions
}

/// Plays one superstep of all ranks, one rule after another.
fn play(superstep: &Superstep, views: &mut [View]) {
    fn memory<'a>(views: &'a mut [View], part: &Part) -> &'a mut [u8] {
        &mut views[part.rank].areas.get_mut(&part.area).unwrap()[part.range.clone()]
    }
    for (rank, view) in views.iter_mut().enumerate() {
        view.areas.extend(
            superstep
                .registered
                .iter()
                .map(|(&area, lengths)| (area, pattern(area + rank, lengths[rank]))),
        );
        (view.got, view.queues) = Default::default();
    }
    let all = || {
        superstep
            .actions
            .iter()
            .enumerate()
            .flat_map(|(rank, actions)| actions.iter().map(move |action| (rank, action)))
    };
    let (mut gets, mut puts) = (vec![], vec![]);
    for (rank, action) in all() {
        match action {
            Action::Write { own, seed } => {
                memory(views, own).copy_from_slice(&pattern(*seed, own.range.len()))
            }
            Action::Put { to, seed, .. } => puts.push((to, pattern(*seed, to.range.len()))),
            Action::PutFrom { to, own } => puts.push((to, memory(views, own).to_vec())),
            Action::Enqueue { to, queue, text } => {
                views[*to].queues[*queue].push((rank, text.clone()))
            }
            Action::Get { .. } | Action::GetInto { .. } => {}
        }
    }
    for (rank, action) in all() {
        match action {
            Action::Get { from } => {
                let read = memory(views, from).to_vec();
                views[rank].got.push(read);
            }
            Action::GetInto { from, own } => {
                gets.push((from.rank, own, memory(views, from).to_vec()))
            }
            _ => {}
        }
    }
    gets.sort_by_key(|&(from, ..)| from);
    for (part, data) in gets.into_iter().map(|(_, own, data)| (own, data)).chain(puts) {
        memory(views, part).copy_from_slice(&data);
    }
    views
        .iter_mut()
        .for_each(|view| view.areas.retain(|area, _| !superstep.removed.contains(area)));
}

/// Runs `program` in a team of its own, and returns what this rank sees after each superstep.
/// Successive seeds take each plan for the sync in turn.
async fn perform(world: &Bsp, seed: u8, program: &[Superstep]) -> Result<Vec<View>> {
    let (mut bsp, radix) = (Bsp::new(world), [2, 3, 4, 99][usize::from(seed / 3 % 4)]);
    let patterns = [SyncPattern::Bruck { radix }, SyncPattern::Tree { radix }];
    let of_messages = patterns.get(usize::from(seed % 3));
    bsp.set_sync_plan(of_messages.copied().map_or(SyncPlan::Shared, SyncPlan::Messages));
    let (rank, queues) = (bsp.rank(), [bsp.queue::<String>(), bsp.queue()]);
    let mut seen = vec![];
    let mut areas: BTreeMap<usize, Area<u8>> = BTreeMap::new();
    for superstep in program {
        for (&area, lengths) in &superstep.registered {
            areas.insert(area, bsp.register(pattern(area + rank, lengths[rank])));
        }
        // An area stays usable in the superstep that removes it.
        superstep.removed.iter().for_each(|area| bsp.deregister(areas[area]));
        let mut tickets = vec![];
        for action in &superstep.actions[rank] {
            match action {
                Action::Write { own, seed } => bsp[areas[&own.area]][own.range.clone()]
                    .copy_from_slice(&pattern(*seed, own.range.len())),
                Action::Put { to, seed, is_owned: true } => bsp.put_owned(
                    to.rank,
                    areas[&to.area],
                    to.range.start,
                    pattern(*seed, to.range.len()),
                ),
                Action::Put { to, seed, .. } => bsp.put(
                    to.rank,
                    areas[&to.area],
                    to.range.start,
                    &pattern(*seed, to.range.len()),
                ),
                Action::PutFrom { to, own } => bsp.put_from(
                    to.rank,
                    areas[&to.area],
                    to.range.start,
                    areas[&own.area],
                    own.range.clone(),
                ),
                Action::Get { from } => {
                    tickets.push(bsp.get(from.rank, areas[&from.area], from.range.clone()))
                }
                Action::GetInto { from, own } => bsp.get_into(
                    from.rank,
                    areas[&from.area],
                    from.range.clone(),
                    areas[&own.area],
                    own.range.start,
                ),
                Action::Enqueue { to, queue, text } => bsp.enqueue(*to, queues[*queue], text),
            }
        }
        bsp.sync().await?;
        areas.retain(|area, _| !superstep.removed.contains(area));
        seen.push(View {
            areas: areas.iter().map(|(&name, &area)| (name, bsp[area].to_vec())).collect(),
            got: tickets.into_iter().map(|ticket| bsp.redeem(ticket)).collect::<Result<_>>()?,
            queues: [bsp.messages(queues[0])?, bsp.messages(queues[1])?],
        });
    }
    Ok(seen)
}

/// Compares with the model what some ranks, from `first` on, have seen.
fn check(seed: u8, program: &[Superstep], first: usize, seen: &[Vec<View>]) {
    let ranks = program[0].actions.len();
    let mut views = vec![View::default(); ranks];
    for (number, superstep) in program.iter().enumerate() {
        play(superstep, &mut views);
        for (rank, seen) in (first..).zip(seen) {
            assert!(
                seen[number] == views[rank],
                "seed {seed}, superstep {number}, rank {rank} of {ranks}"
            );
        }
    }
}

#[test]
fn random_programs_do_what_the_model_does() {
    for (hosts, seeds) in [
        (&[0][..], 0..16),
        (&[0, 0], 16..80),
        (&[0, 0, 0], 80..112),
        (&[0, 1, 1, 2, 3], 112..128),
        (&[0; 9], 128..136),
    ] {
        Processes::new(hosts.len())
            .hosts(hosts)
            .run(async |bsp| {
                for seed in seeds.clone() {
                    let program = generate(seed, bsp.size());
                    check(seed, &program, bsp.rank(), &[perform(bsp, seed, &program).await?]);
                }
                Ok(())
            })
            .unwrap();
    }
}

fn simulate(ranks: usize) {
    let (seed, program) = (ranks as u8, generate(ranks as u8, ranks));
    let seen = simulated(ranks, async |bsp| perform(bsp, seed, &program).await);
    check(seed, &program, 0, &seen.unwrap());
}

#[test]
fn they_do_so_on_a_simulated_network_that_reorders() {
    [4, 6, 7, 10, 13, 16, 27, 64, 129].into_iter().for_each(simulate);
}

#[test]
#[ignore = "takes a minute unless optimised"]
fn they_do_so_for_any_number_of_simulated_ranks() {
    (1..=64).chain([100, 257, 300]).for_each(simulate);
}
