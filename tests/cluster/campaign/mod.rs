//! Seeded jobs, each with one injected fault. `bench/faults` runs many, and CI the first 32.

mod plan;
mod trial;
pub mod workload;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use self::plan::{Fault, FaultPlan};
use self::trial::{FaultInjector, RunResult};
use crate::support::program;

/// Most of a run is waiting, so several share the machine, each on a cluster of its own.
const PARALLEL_RUNS: usize = 3;

#[test]
#[ignore = "needs root and sshd"]
fn every_fault_ends_in_the_right_answer_or_names_its_culprit() {
    let job = program(async |bsp| workload::run(bsp).await);
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let first = number("FAULTS_FIRST_SEED", 0);
    let runs = number("FAULTS_RUNS", 32);
    let seeds = Mutex::new(first..first + runs);
    let results = Mutex::new(Vec::new());
    let work = || {
        let mut injector = None;
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            let plan = FaultPlan::of(seed);
            let ready = injector.get_or_insert_with(|| FaultInjector::new(job.clone()));
            let result = catch_unwind(AssertUnwindSafe(|| ready.run(&plan))).ok();
            if result.is_none() {
                println!("seed {seed} failed: {plan:?}");
                injector = None;
            }
            results.lock().unwrap().push((plan.fault, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..PARALLEL_RUNS {
            scope.spawn(work);
        }
    });
    let results = results.into_inner().unwrap();
    print_table(&results);
    assert!(results.iter().all(|(_, result)| result.is_some()), "some seeds failed");
}

fn print_table(results: &[(Fault, Option<RunResult>)]) {
    let mut by_fault: BTreeMap<Fault, Vec<Option<&RunResult>>> = BTreeMap::new();
    for (fault, result) in results {
        by_fault.entry(*fault).or_default().push(result.as_ref());
    }
    println!("| Fault | Runs | Culprit named | Right answer | Failed | Longest end, s |");
    for (fault, all) in by_fault {
        let passed = || all.iter().flatten();
        let survived = passed().filter(|result| result.survived).count();
        let (runs, named) = (all.len(), passed().count() - survived);
        let failed = runs - named - survived;
        let longest = passed().map(|result| result.time).max().unwrap_or_default().as_secs_f64();
        println!("| {fault:?} | {runs} | {named} | {survived} | {failed} | {longest:.1} |");
    }
}
