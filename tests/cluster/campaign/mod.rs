//! Seeded jobs that each meet one fault. `bench/faults` runs many, and CI the first 32.

mod plan;
mod trial;
pub mod workload;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use self::plan::{Fault, Plan};
use self::trial::{Stage, Verdict};
use crate::support::program;

/// Most of a run is waiting, so several share the machine, each on a cluster of its own.
const STAGES: usize = 3;

#[test]
#[ignore = "needs root and sshd"]
fn every_fault_ends_in_the_right_answer_or_names_its_culprit() {
    let job = program(async |bsp| workload::run(bsp).await);
    let number =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    let (first, runs) = (number("FAULTS_FIRST_SEED", 0), number("FAULTS_RUNS", 32));
    let (seeds, verdicts) = (Mutex::new(first..first + runs), Mutex::new(Vec::new()));
    let work = || {
        let mut stage = None;
        for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
            let (plan, ready) =
                (Plan::of(seed), stage.get_or_insert_with(|| Stage::new(job.clone())));
            let verdict = catch_unwind(AssertUnwindSafe(|| ready.try_out(&plan))).ok();
            if verdict.is_none() {
                println!("seed {seed} failed: {plan:?}");
                stage = None;
            }
            verdicts.lock().unwrap().push((plan.fault, verdict));
        }
    };
    std::thread::scope(|scope| (0..STAGES).for_each(|_| drop(scope.spawn(work))));
    let verdicts = verdicts.into_inner().unwrap();
    print_table(&verdicts);
    assert!(verdicts.iter().all(|(_, verdict)| verdict.is_some()), "some seeds failed");
}

fn print_table(verdicts: &[(Fault, Option<Verdict>)]) {
    let mut by_fault: BTreeMap<Fault, Vec<Option<&Verdict>>> = BTreeMap::new();
    verdicts
        .iter()
        .for_each(|(fault, verdict)| by_fault.entry(*fault).or_default().push(verdict.as_ref()));
    println!("| Fault | Runs | Culprit named | Right answer | Failed | Longest end, s |");
    for (fault, all) in by_fault {
        let passed = || all.iter().flatten();
        let survived = passed().filter(|verdict| verdict.survived).count();
        let (runs, named) = (all.len(), passed().count() - survived);
        let failed = runs - named - survived;
        let longest = passed().map(|verdict| verdict.time).max().unwrap_or_default().as_secs_f64();
        println!("| {fault:?} | {runs} | {named} | {survived} | {failed} | {longest:.1} |");
    }
}
