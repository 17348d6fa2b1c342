//! The default choice against the best forced one, on simulated switches that are drawn from seeds.
//!
//! `NETWORKS` says how many are drawn, and `LONGEST` bounds the vectors. The whole range takes hours:
//! `NETWORKS=20 LONGEST=16M cargo test --release --test collectives defaults -- --ignored --nocapture`.

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::Simulated;
use superstep::{Comm, Result};
use superstep_collectives::raw::tuning::{
    Case, Choice, Layout, ModelParameters, Operation, Trial, choice_for, observe_now, parse_size,
};

struct Network {
    hosts: usize,
    bits_per_second: f64,
    latency: f64,
}

impl Network {
    /// Every order of magnitude is as likely as any other.
    fn draw(random: &mut fastrand::Rng) -> Network {
        let mut between = |least: f64, most: f64| least * (most / least).powf(random.f64());
        Network {
            hosts: between(1.5, 64.5).round() as usize,
            bits_per_second: between(100e6, 400e9),
            latency: between(1e-6, 1e-3),
        }
    }
}

/// The slowest rank's time, when all begin together. The runs before it warm the links up.
async fn time(comm: &Comm, trial: &mut Trial, choice: Choice, runs: usize) -> Result<f64> {
    let mut seconds = 0.0;
    for _ in 0..runs {
        let start = comm.allreduce_value(comm.time(), Max).await? + 1.0;
        comm.compute(Duration::from_secs_f64(start - comm.time())).await;
        trial.run(comm, choice).await?;
        seconds = comm.time() - start;
        // A rank that has returned must not disturb the others.
        comm.compute(Duration::from_secs(1000)).await;
    }
    comm.allreduce_value(seconds, Max).await
}

/// Tries every algorithm with every degree, and halves its chunk for as long as that gains. The cost
/// model has no say in it.
async fn best(
    comm: &Comm,
    trial: &mut Trial,
    case: &Case,
    parameters: &ModelParameters,
) -> Result<(f64, Choice)> {
    let (layout, mut times) = (Layout::of(comm), Vec::new());
    for entry in case.operation.algorithms().iter().filter(|entry| entry.applies(case, &layout)) {
        let choices = entry.candidates(case, &layout, parameters);
        for of_one_degree in choices.chunk_by(|one, other| one.degree == other.degree) {
            let (mut least, mut in_vain) = (f64::INFINITY, 0);
            for &choice in of_one_degree.iter().rev() {
                let runs = if least.is_finite() { 1 } else { 2 };
                let seconds = time(comm, trial, choice, runs).await?;
                times.push((seconds, choice));
                in_vain = if seconds < 0.99 * least { 0 } else { in_vain + 1 };
                least = least.min(seconds);
                if in_vain == 2 {
                    break;
                }
            }
        }
    }
    Ok(times.into_iter().min_by(|one, other| one.0.total_cmp(&other.0)).unwrap())
}

/// Each operation's default ÷ best at `bytes`, with a line that describes it.
async fn ratios(comm: &Comm, bytes: usize) -> Result<Vec<(f64, String)>> {
    let (parameters, mut ratios) = (observe_now(comm).await?, Vec::new());
    for operation in Operation::ALL.into_iter().filter(|&one| one != Operation::Barrier) {
        let case = Case::new(operation, bytes / (8 * comm.size()) * (8 * comm.size()));
        let (mut trial, default) =
            (Trial::new(&case, comm.size()), choice_for(comm, &case, None).await?);
        let by_default = time(comm, &mut trial, default, 3).await?;
        let (least, best) = best(comm, &mut trial, &case, &parameters).await?;
        let (ratio, name) = (by_default / least.min(by_default), operation.name());
        ratios.push((ratio, format!("{name} of {bytes}: {default} takes {ratio:.2} of {best}")));
    }
    Ok(ratios)
}

#[test]
#[ignore = "needs optimised code"]
fn the_default_is_near_the_best_on_any_switch() {
    let setting = |name, default: &str| parse_size(&std::env::var(name).unwrap_or(default.into()));
    let (networks, longest) =
        (setting("NETWORKS", "6").unwrap(), setting("LONGEST", "64K").unwrap());
    let mut misses = Vec::new();
    for seed in 0..networks as u64 {
        let mut random = fastrand::Rng::with_seed(seed);
        let network = Network::draw(&mut random);
        let job = Simulated::new(network.hosts)
            .switch(network.bits_per_second / 8.0, Duration::from_secs_f64(network.latency));
        // One size from each factor of 8, going down from the longest.
        let tops = std::iter::successors(Some(longest), |top| Some(top / 8));
        let sizes =
            tops.take_while(|&top| top > 1024).map(|top| random.usize((top / 8).max(1024)..=top));
        let cells: Vec<_> = sizes
            .flat_map(|bytes| job.run(async |bsp| ratios(bsp, bytes).await).unwrap().remove(0))
            .collect();
        let mean = (cells.iter().map(|cell| cell.0.ln()).sum::<f64>() / cells.len() as f64).exp();
        let worst = cells.iter().max_by(|one, other| one.0.total_cmp(&other.0)).unwrap();
        let (gigabits, microseconds) = (network.bits_per_second / 1e9, network.latency * 1e6);
        let name = format!("{} hosts, {gigabits:.2} Gbit/s, {microseconds:.1} µs", network.hosts);
        let line = format!("{name}: geometric mean {mean:.3}; {}", worst.1);
        println!("{line}");
        if mean > 1.08 || worst.0 > 1.3 {
            misses.push(line);
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}
