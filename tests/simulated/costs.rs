//! Every algorithm's cost formula against its simulated time. `--nocapture` prints the ratios.

use std::collections::BTreeSet;
use std::time::Duration;

use superstep::testing::Simulated;
use superstep_collectives::raw::tuning::{
    Case, Choice, Layout, ModelParameters, Operation, Order, TableEntry, Trial,
};

const BANDWIDTH: f64 = 12.5e6;
const CHUNK: usize = 4096;

/// A job in which one term of the formulas outweighs the other.
#[derive(Clone, Copy, Debug)]
struct Regime {
    hosts: usize,
    ranks_per_host: usize,
    bytes_per_rank: usize,
    alpha: f64,
}

const LATENCY: Regime = Regime { hosts: 16, ranks_per_host: 1, bytes_per_rank: 8, alpha: 1e-3 };
const BYTES: Regime = Regime { bytes_per_rank: CHUNK, alpha: 20e-6, ..LATENCY };

/// Each algorithm that applies, with its simulated time over its predicted time.
fn ratios(operation: Operation, regime: Regime) -> Vec<(Choice, f64)> {
    let Regime { hosts, ranks_per_host, bytes_per_rank, alpha } = regime;
    let ranks = hosts * ranks_per_host;
    let bytes = if operation == Operation::Barrier { 0 } else { ranks * bytes_per_rank };
    let parameters = ModelParameters { alpha, beta: 1.0 / BANDWIDTH, ..ModelParameters::SIMULATED };
    let job = Simulated::new(ranks)
        .hosts(&Vec::from_iter((0..ranks).map(|rank| rank / ranks_per_host)))
        .switch(BANDWIDTH, Duration::from_secs_f64(alpha / 2.0));
    let cases =
        [Order::Any, Order::Sequential].map(|order| Case { order, ..Case::new(operation, bytes) });
    let runs = job.run(async |bsp| {
        let (layout, mut ratios) = (Layout::of(bsp), Vec::new());
        // Those that run only by name are modelled for one rank a host.
        let is_modelled = |algorithm: &&TableEntry| algorithm.automatic || ranks_per_host == 1;
        for algorithm in operation.algorithms().iter().filter(is_modelled) {
            let Some(case) = cases.iter().find(|case| algorithm.applies(case, &layout)) else {
                continue;
            };
            for &degree in if algorithm.has_degree() { &[2, 4][..] } else { &[0] } {
                let chunk = if algorithm.has_chunk() { CHUNK } else { 0 };
                let choice =
                    Choice { algorithm, degree, chunk, in_flight: parameters.in_flight(&layout) };
                // All begin together, on the next whole second.
                let start = bsp.time().floor() + 1.0;
                bsp.compute(Duration::from_secs_f64(start - bsp.time())).await;
                Trial::new(case, ranks).run(bsp, choice).await?;
                ratios
                    .push((choice, (bsp.time() - start) / choice.cost(case, &layout, &parameters)));
            }
        }
        Ok(ratios)
    });
    let runs = runs.unwrap();
    let slowest = |at: usize| runs.iter().map(|ratios| ratios[at].1).fold(0.0, f64::max);
    runs[0].iter().enumerate().map(|(at, &(choice, _))| (choice, slowest(at))).collect()
}

/// Algorithms whose formulas leave out a delay that can add half as much again.
const ROUGH: [(Operation, &str); 5] = [
    (Operation::Bcast, "two-trees"),
    (Operation::Bcast, "two-phase"),
    (Operation::Bcast, "two-phase-skip-root"),
    (Operation::Allreduce, "direct"),
    (Operation::Scan, "ladner-fischer"),
];

/// Requires each time to be from `least` to 1.25 times its prediction. Returns the algorithms
/// that were checked.
fn check(regime: Regime, least: f64) -> BTreeSet<(Operation, &'static str)> {
    let (mut checked, mut wrong) = (BTreeSet::new(), String::new());
    for operation in Operation::ALL {
        // A barrier has no bytes.
        let alpha = if operation == Operation::Barrier { LATENCY.alpha } else { regime.alpha };
        for (choice, ratio) in ratios(operation, Regime { alpha, ..regime }) {
            let line = format!("{} {choice}: {ratio:.2}\n", operation.name());
            print!("{regime:?} {line}");
            let key = (operation, choice.algorithm.name);
            checked.insert(key);
            if !(least..=if ROUGH.contains(&key) { 1.6 } else { 1.25 }).contains(&ratio) {
                wrong += &line;
            }
        }
    }
    assert!(wrong.is_empty(), "simulated over predicted time, in {regime:?}:\n{wrong}");
    checked
}

#[test]
fn formulas_count_the_latencies() {
    check(LATENCY, 0.75);
}

#[test]
fn every_algorithm_has_a_formula_that_counts_the_bytes() {
    let mut checked = check(BYTES, 0.75);
    // A formula for an algorithm that ignores hosts has every message cross a crowded link.
    checked.extend(check(Regime { hosts: 4, ranks_per_host: 3, ..BYTES }, 0.3));
    // Its table is that of `Scan`.
    for operation in Operation::ALL.into_iter().filter(|&operation| operation != Operation::Exscan)
    {
        // The simulator has no shared memory.
        for algorithm in operation
            .algorithms()
            .iter()
            .filter(|one| !one.name.starts_with("shared") && one.name != "pull")
        {
            assert!(checked.contains(&(operation, algorithm.name)), "{operation:?} {algorithm:?}");
        }
    }
}

/// Formulas round the depth of a tree up, so they may predict more here.
#[test]
fn formulas_hold_between_powers_of_two() {
    check(Regime { hosts: 13, ..LATENCY }, 0.6);
    check(Regime { hosts: 13, ..BYTES }, 0.6);
}

#[test]
fn the_chain_scan_is_charged_for_the_ranks_that_combine() {
    const LEN: usize = 1000;
    let parameters =
        ModelParameters { alpha: 0.0, beta: 0.0, combine: 1.0, ..ModelParameters::SIMULATED };
    for ranks in [2, 3, 7] {
        let job = Simulated::new(ranks).run(async |bsp| {
            Ok([Operation::Scan, Operation::Exscan].map(|operation| {
                let algorithm = operation.algorithm("chain").unwrap();
                let choice =
                    Choice { algorithm, degree: 0, chunk: LEN, in_flight: Default::default() };
                let cost = choice.cost(&Case::new(operation, LEN), &Layout::of(bsp), &parameters);
                cost.round() as usize
            }))
        });
        assert_eq!(job.unwrap()[0], [(ranks - 1) * LEN, (ranks - 2) * LEN]);
    }
}
