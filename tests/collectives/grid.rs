//! Every algorithm in the table, over ranks, degrees, chunks, roots, lengths and operators.

use std::time::Duration;

use superstep::Result;
use superstep::prelude::*;
use superstep::testing::{Processes, processes, simulated};
use superstep_collectives::raw::tuning::{Case, Layout, Operation, Order};

use crate::check::{Element, TestCall, Wide};
use crate::support::{on_every_transport, slice_of};

const RANKS: [usize; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17];

/// The ways to call an operation.
fn cases(operation: Operation) -> Vec<Case> {
    use Operation::*;
    let plain = Case::new(operation, 0);
    let forms = match operation {
        Barrier => vec![plain],
        Bcast => vec![Case { in_place: true, ..plain }],
        Reduce | Allreduce | Scan | Exscan => vec![plain, Case { in_place: true, ..plain }],
        _ => vec![plain, Case { uneven: true, ..plain }],
    };
    let orders = if operation.combines() {
        &[Order::Rank, Order::Any, Order::Sequential][..]
    } else {
        &[Order::Any]
    };
    orders.iter().flat_map(|&order| forms.iter().map(move |&form| Case { order, ..form })).collect()
}

/// The values that each argument takes, for one algorithm.
struct Axes {
    name: &'static str,
    cases: Vec<Case>,
    degrees: Vec<usize>,
    /// Into how many chunks the vector is split; with 0, the model picks the chunk.
    chunk_counts: Vec<usize>,
    roots: Vec<usize>,
    lengths: Vec<usize>,
}

impl Axes {
    /// Those of every algorithm that applies to this team, and of the automatic choice.
    fn of_all(comm: &Comm, lengths: &[usize]) -> Vec<Axes> {
        use Operation::*;
        let (p, layout) = (comm.size(), Layout::of(comm));
        let mut all = Vec::new();
        for operation in Operation::ALL {
            for entry in operation.algorithms().iter().map(Some).chain([None]) {
                let mut cases = cases(operation);
                cases.retain(|case| entry.is_none_or(|entry| entry.applies(case, &layout)));
                let mut degrees = vec![2, 3, p.max(2), p + 3];
                degrees.truncate(if entry.is_some_and(|entry| entry.has_degree()) { 4 } else { 1 });
                let has_blocks =
                    matches!(operation, Gather | Scatter | Allgather | Alltoall | ReduceScatter);
                // The longest is the whole vector's length, not a block's.
                let scaled =
                    |&len: &usize| if has_blocks && len > 100 { len.div_ceil(p) } else { len };
                all.push(Axes {
                    name: entry.map_or("auto", |entry| entry.name),
                    cases,
                    degrees,
                    chunk_counts: if entry.is_some_and(|entry| entry.has_chunk()) {
                        vec![0, 2, 7]
                    } else {
                        vec![0]
                    },
                    roots: (0..if matches!(operation, Bcast | Reduce | Gather | Scatter) {
                        p
                    } else {
                        1
                    })
                        .collect(),
                    lengths: if operation == Barrier {
                        vec![0]
                    } else {
                        lengths.iter().map(scaled).collect()
                    },
                });
            }
        }
        all.retain(|axes| !axes.cases.is_empty());
        all
    }

    fn sizes(&self) -> [usize; 5] {
        [
            self.lengths.len(),
            self.roots.len(),
            self.degrees.len(),
            self.cases.len(),
            self.chunk_counts.len(),
        ]
    }

    fn call<T>(&self, [length, root, degree, case, chunk_counts]: [usize; 5]) -> TestCall {
        let len = self.lengths[length];
        let mut algorithm = Algorithm::named(self.name).degree(self.degrees[degree]);
        if let Some(chunk) = (len * size_of::<T>()).checked_div(self.chunk_counts[chunk_counts]) {
            algorithm = algorithm.chunk(chunk + 1);
        }
        TestCall { case: self.cases[case], algorithm, root: self.roots[root], len }
    }

    /// Every value of every argument, in combinations that vary with `seed`.
    fn each_value(&self, seed: usize) -> Vec<[usize; 5]> {
        let sizes = self.sizes();
        let steps = 0..sizes.into_iter().max().unwrap_or(0);
        steps
            .map(|step| std::array::from_fn(|axis| (step + (seed >> axis)) % sizes[axis]))
            .collect()
    }

    /// Every combination of length, root, degree and case.
    fn each_combination(&self) -> Vec<[usize; 5]> {
        let [lengths, roots, degrees, cases, chunk_counts] = self.sizes();
        let point = |n: usize| {
            let (length, root) = (n % lengths, n / lengths % roots);
            let (degree, case) = (n / lengths / roots % degrees, n / lengths / roots / degrees);
            [length, root, degree, case, (length + root + degree + case) % chunk_counts]
        };
        (0..lengths * roots * degrees * cases).map(point).collect()
    }
}

/// Checks every algorithm with every value of each argument. Gives how many it checked.
pub async fn sample<T: Element>(comm: &Comm, lengths: &[usize], seed: usize) -> Result<usize> {
    let algorithms = Axes::of_all(comm, lengths);
    for (number, axes) in algorithms.iter().enumerate() {
        for point in axes.each_value(seed * 13 + number * 7) {
            axes.call::<T>(point).check::<T>(comm).await?;
        }
    }
    Ok(algorithms.len())
}

pub fn lengths(p: usize, k: usize, large: usize) -> [usize; 8] {
    [0, 1, p - 1, p + 1, 4 * k, 4 * k + 1, 4 * k + 2, large]
}

#[test]
fn every_algorithm_equals_the_sequential_answer() {
    for p in RANKS {
        let job = Processes::new(p).timeout(Duration::from_secs(300));
        let checked =
            job.run(async |bsp| sample::<u64>(bsp, &lengths(p, 2, 700), p).await).unwrap();
        assert!(checked.iter().all(|&algorithms| algorithms > 50), "{checked:?}");
    }
}

#[test]
fn every_algorithm_is_right_over_every_transport() {
    for (seed, job) in on_every_transport(6).iter().enumerate() {
        job.run(async |bsp| sample::<u64>(bsp, &lengths(6, 2, 5000), seed).await).unwrap();
    }
}

/// Checks every algorithm once, with arguments that vary with the number of ranks.
fn simulate(p: usize) {
    simulated(p, async |bsp| {
        for (number, axes) in Axes::of_all(bsp, &[1, 3]).iter().enumerate() {
            let mut call = axes.call::<u64>(axes.each_value(p + number)[0]);
            call.algorithm = call.algorithm.chunk(16);
            call.check::<u64>(bsp).await?;
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn every_algorithm_is_right_on_a_simulated_network_that_reorders() {
    for p in [12, 31] {
        simulate(p);
    }
}

#[test]
#[ignore = "takes minutes unless optimised"]
fn every_algorithm_is_right_for_any_number_of_simulated_ranks() {
    for p in slice_of((1..=64).chain([100, 257]), 2) {
        simulate(p);
    }
}

#[test]
#[ignore = "takes minutes unless optimised"]
fn every_algorithm_equals_the_sequential_answer_in_every_combination() {
    for p in slice_of(RANKS, 3) {
        let job = Processes::new(p).timeout(Duration::from_secs(1800));
        job.run(async |bsp| {
            for axes in Axes::of_all(bsp, &lengths(p, 1024, 40_000)) {
                for point in axes.each_combination() {
                    axes.call::<u64>(point).check::<u64>(bsp).await?;
                }
            }
            Ok(())
        })
        .unwrap();
    }
}

#[test]
fn every_algorithm_copes_with_messages_beyond_the_credit() {
    let job = Processes::new(3).timeout(Duration::from_secs(300));
    job.run(async |bsp| {
        for (number, axes) in Axes::of_all(bsp, &[7000]).iter().enumerate() {
            let mut call = axes.call::<Wide>(axes.each_value(number)[0]);
            call.algorithm = call.algorithm.chunk(3 << 20);
            call.check::<Wide>(bsp).await?;
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn no_rank_leaves_a_barrier_before_the_last_has_entered() {
    processes(6, async |bsp| {
        let (case, layout) = (Case::new(Operation::Barrier, 0), Layout::of(bsp));
        for entry in
            Operation::Barrier.algorithms().iter().filter(|one| one.applies(&case, &layout))
        {
            for (late, degree) in (0..6).zip([2, 3, 6].into_iter().cycle()) {
                let barrier = bsp.using(Algorithm::named(entry.name).degree(degree));
                // The others report when they have left, which the late rank must not see yet.
                if bsp.rank() == late {
                    std::thread::sleep(Duration::from_millis(10));
                    assert_eq!(bsp.probe(None, late as u32).await?, None, "{}", entry.name);
                }
                barrier.barrier().await?;
                bsp.send::<u8>(late, late as u32, &[]).await?;
                for _ in (0..6).filter(|_| bsp.rank() == late) {
                    bsp.recv(None, late as u32).await?;
                }
            }
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn every_algorithm_is_in_the_manual() {
    let manual = include_str!("../../docs/collectives.md");
    for entry in Operation::ALL.into_iter().flat_map(Operation::algorithms) {
        assert!(manual.contains(&format!("`{}`", entry.name)), "{}", entry.name);
    }
}
