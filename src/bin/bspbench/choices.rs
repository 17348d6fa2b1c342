//! `bspbench choices`: how far the default and the searched choice are from the best forced one.
//! It serves `bench/choices`, and is not promised.

use std::hint::black_box;
use std::time::Instant;

use superstep::prelude::*;
use superstep::{Result, Signature};
use superstep_collectives::raw::tuning::{
    Case, Choice, Layout, ModelParameters, Operation, Trial, choice_for, choose, observe_now,
    search_now, show_size, show_time,
};
use superstep_runtime::raw::CommInternals;

use crate::collectives::parse_budget;
use crate::grid::{BenchOps, Sizes, parse_ops, parse_sizes};
use crate::timing::time_once;

/// The fastest of the sweep are timed again, since the winner of many noisy runs was also lucky.
const FINALISTS: usize = 3;

/// Compare the default and the searched choice with every forced one
#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_parser = parse_ops)]
    ops: BenchOps,
    #[arg(value_parser = parse_sizes)]
    bytes: Sizes,
    /// The time for sweeping one operation and size, and again for timing its fastest choices. A simulated sweep is never cut short
    #[arg(default_value_t = 1.0, value_parser = parse_budget)]
    seconds: f64,
}

pub fn main(Arguments { ops, bytes, seconds }: Arguments) -> anyhow::Result<()> {
    Ok(superstep::run(async |bsp| {
        let machine = observe_now(bsp).await?;
        let say = |line: String| {
            if bsp.rank() == 0 {
                println!("{line}");
            }
        };
        let cases =
            ops.0.iter().flat_map(|bench_op| bytes.0.iter().map(move |&bytes| (bench_op, bytes)));
        let mut ratios = [Vec::new(), Vec::new()];
        for case in cases.filter_map(|(bench_op, bytes)| bench_op.case(bytes, bsp.size())) {
            let mut timer =
                ChoiceTimer { comm: bsp, trial: Trial::new(&case, bsp.size()), seconds };
            let all = every_choice(&case, &Layout::of(bsp), &machine);
            let default = choice_for(bsp, &case, None).await?;
            let found = search_now(bsp, Some(&case), None).await?.map(|outcome| outcome.best);
            let searched = all.iter().find(|choice| Some(choice.to_string()) == found);
            let searched = searched.copied().unwrap_or(default);
            let (mut finalists, swept) = timer.sweep(&all).await?;
            finalists.extend([default, searched]);
            let times = timer.time_finalists(finalists).await?;

            let &(best, least) = times.iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("two ran");
            let ratio =
                |choice| times.iter().find(|time| time.0 == choice).map_or(1.0, |t| t.1 / least);
            ratios[0].push(ratio(default));
            ratios[1].push(ratio(searched));
            say(format!(
                "{:10}{:>8}  default {:.2}  searched {:.2}  best of {swept}/{}: {} {best}; default {default}",
                case.operation.name(),
                show_size(case.bytes),
                ratio(default),
                ratio(searched),
                all.len(),
                show_time(least),
            ));
        }
        for (name, ratios) in ["default", "searched"].iter().zip(ratios) {
            let mean = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
            let worst = ratios.into_iter().fold(1.0, f64::max);
            say(format!("{name} ÷ best: geometric mean {:.3}, worst {worst:.2}", mean.exp()));
        }
        let lookup = lookup_seconds(bsp).await?;
        say(format!("looking up a choice: {}", show_time(lookup)));
        Ok(())
    })?)
}

/// Each algorithm's cheapest variant, then all other variants. Both parts are sorted by model cost.
fn every_choice(case: &Case, layout: &Layout, machine: &ModelParameters) -> Vec<Choice> {
    let cost = |choice: &Choice| choice.cost(case, layout, machine);
    let (mut firsts, mut others) = (Vec::new(), Vec::new());
    for entry in case.operation.algorithms().iter().filter(|entry| entry.applies(case, layout)) {
        let mut variants = entry.candidates(case, layout, machine);
        variants.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
        others.extend(variants.split_off(1));
        firsts.extend(variants);
    }
    for choices in [&mut firsts, &mut others] {
        choices.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    }
    [firsts, others].concat()
}

struct ChoiceTimer<'a> {
    comm: &'a Comm,
    trial: Trial,
    seconds: f64,
}

impl ChoiceTimer<'_> {
    async fn time(&mut self, choice: Choice) -> Result<f64> {
        let run = async || self.trial.run(self.comm, choice).await;
        Ok(time_once(self.comm, f64::MAX, run).await?.0)
    }

    /// The fastest few, and how many were tried.
    async fn sweep(&mut self, all: &[Choice]) -> Result<(Vec<Choice>, usize)> {
        let exact = self.comm.roster().simulated;
        let repeats = if exact { 1 } else { 3 };
        let mut times = Vec::new();
        let mut spent = 0.0;
        for &choice in all {
            let mut least = f64::INFINITY;
            for _ in 0..repeats {
                let seconds = self.time(choice).await?;
                least = least.min(seconds);
                spent += seconds;
                if seconds > 0.05 {
                    break;
                }
            }
            times.push((least, choice));
            if !exact && spent > self.seconds {
                break;
            }
        }
        times.sort_by(|one, other| one.0.total_cmp(&other.0));
        Ok((times.iter().take(FINALISTS).map(|time| time.1).collect(), times.len()))
    }

    /// Runs the choices in turn, and returns the median time of each.
    async fn time_finalists(&mut self, finalists: Vec<Choice>) -> Result<Vec<(Choice, f64)>> {
        let mut samples: Vec<(Choice, Vec<f64>)> = Vec::new();
        for choice in finalists {
            if samples.iter().all(|sample| sample.0 != choice) {
                samples.push((choice, Vec::new()));
            }
        }
        let mut spent = 0.0;
        let rounds = if self.comm.roster().simulated { 1 } else { 201 };
        for _ in 0..rounds {
            for (choice, times) in &mut samples {
                times.push(self.time(*choice).await?);
                spent += times[times.len() - 1];
            }
            if spent > self.seconds {
                break;
            }
        }
        let median = |(choice, mut times): (Choice, Vec<f64>)| {
            times.sort_by(f64::total_cmp);
            (choice, times[(times.len() - 1) / 2])
        };
        Ok(samples.into_iter().map(median).collect())
    }
}

/// The fastest of many short batches, since ranks take the cores from each other.
async fn lookup_seconds(comm: &Comm) -> Result<f64> {
    const BATCH: u32 = 1000;
    let call = comm.begin(Signature::new("lookup"));
    let cases = Operation::ALL.map(|operation| Case::new(operation, 4096));
    let mut least = f64::INFINITY;
    for _ in 0..20 {
        let start = Instant::now();
        for case in cases.iter().cycle().take(BATCH as usize) {
            black_box(choose(&call, black_box(case), None, None));
        }
        least = least.min(start.elapsed().as_secs_f64() / f64::from(BATCH));
    }
    call.finish(Ok(least))
}
