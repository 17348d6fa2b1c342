//! `bspbench collectives`.

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;
use superstep::Result;
use superstep::prelude::*;
use superstep_collectives::raw::tuning::{
    Case, Layout, SYNC, SyncChoice, choice_for, known_parameters, observe_now, parse_algorithm,
};

use crate::grid::{BenchOp, Sizes, parse_ops, parse_sizes};
use crate::messages::{Exchange, Pattern};
use crate::timing::{TimeBudget, time_runs};
use crate::workload::Workload;

/// Time collectives, and print a JSON object for each operation and size
///
/// After two warm-up runs, a run lasts from a barrier until the slowest rank returns. There are at
/// least five. Elements are f64 and the operator is a sum. Each result is checked once.
/// predicted_us is what the cost model expects, from the figures that 'params' shows.
///
/// Two operations time messages between ranks 0 and 1, and must be named. 'pingpong' passes the
/// vector there and back 8 times. 'stream' sends it in 64 pieces, all under way at once.
#[derive(clap::Args)]
#[command(after_help = "Example: bsprun -npes 16 bspbench collectives bcast,scan 8,64K,1M")]
pub struct Arguments {
    /// Operations such as bcast,allreduce,sync,pingpong; or all
    #[arg(value_parser = parse_subjects)]
    ops: Subjects,
    /// Sizes of the whole vector, such as 8,4096,1M
    #[arg(value_parser = parse_sizes)]
    bytes: Sizes,
    /// How long to keep running each
    #[arg(default_value_t = 0.2, value_parser = parse_budget)]
    seconds: f64,
    /// Serves bench/compare, and is not promised
    #[arg(hide = true, value_parser = parse_budget)]
    limit: Option<f64>,
    /// Force NAME[,degree=D][,chunk=BYTES], or try all; may be repeated
    #[arg(long, value_name = "NAME", default_value = "auto")]
    algorithm: Vec<String>,
    /// Changes nothing: the output is always JSON
    #[arg(long)]
    json: bool,
}

/// What can be timed.
#[derive(Clone, Copy)]
enum Subject {
    Op(BenchOp),
    Messages(Pattern),
}

#[derive(Clone)]
struct Subjects(Vec<Subject>);

fn parse_subjects(list: &str) -> Result<Subjects, String> {
    let mut subjects = Vec::new();
    for name in list.split(',') {
        match Pattern::ALL.into_iter().find(|pattern| pattern.name() == name) {
            Some(pattern) => subjects.push(Subject::Messages(pattern)),
            None => {
                let ops =
                    parse_ops(name).map_err(|why| format!("{why}; and pingpong and stream"))?;
                subjects.extend(ops.0.into_iter().map(Subject::Op));
            }
        }
    }
    Ok(Subjects(subjects))
}

pub fn parse_budget(text: &str) -> Result<f64, &'static str> {
    let is_valid = |seconds: &f64| seconds.is_finite() && *seconds >= 0.0;
    text.parse().ok().filter(is_valid).ok_or("expected seconds, such as 0.5")
}

#[derive(Serialize)]
struct CollectiveLine {
    op: &'static str,
    ranks: usize,
    bytes: usize,
    runs: usize,
    median_us: f64,
    min_us: f64,
    #[serde(flatten)]
    used: Option<AlgorithmUsed>,
}

#[derive(Serialize)]
struct AlgorithmUsed {
    algorithm: &'static str,
    #[serde(skip_serializing_if = "is_zero")]
    degree: usize,
    #[serde(skip_serializing_if = "is_zero")]
    chunk: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted_us: Option<f64>,
}

fn microseconds(seconds: f64) -> f64 {
    (seconds * 1e8).round() / 100.0
}

fn is_zero(number: &usize) -> bool {
    *number == 0
}

pub fn main(arguments: Arguments) -> anyhow::Result<ExitCode> {
    for subject in &arguments.ops.0 {
        let Subject::Op(bench_op) = subject else { continue };
        for text in arguments.algorithm.iter().filter(|text| *text != "all") {
            if let Err(cause) = parse_algorithm(bench_op.name(), text) {
                return Ok(crate::arguments::refuse(cause));
            }
        }
    }
    let effort =
        TimeBudget { budget: arguments.seconds, limit: arguments.limit.unwrap_or(f64::MAX) };
    superstep::run(async |bsp| {
        for &subject in &arguments.ops.0 {
            for &bytes in &arguments.bytes.0 {
                let bench_op = match subject {
                    Subject::Op(bench_op) => bench_op,
                    Subject::Messages(pattern) => {
                        let times = messages(bsp, pattern, bytes, effort).await?;
                        print_line(bsp, pattern.name(), bytes, &times, None)?;
                        continue;
                    }
                };
                let case = bench_op.case(bytes, bsp.size());
                for algorithm in algorithms(bsp, bench_op, case.as_ref(), &arguments.algorithm) {
                    let (times, used) = match &case {
                        Some(case) => collective(bsp, case, bytes, algorithm, effort).await?,
                        None => sync(bsp, algorithm, effort).await?,
                    };
                    print_line(bsp, bench_op.name(), bytes, &times, Some(used))?;
                }
            }
        }
        Ok(())
    })?;
    Ok(ExitCode::SUCCESS)
}

/// `times` are in ascending order.
fn print_line(
    comm: &Comm,
    op: &'static str,
    bytes: usize,
    times: &[f64],
    used: Option<AlgorithmUsed>,
) -> io::Result<()> {
    if comm.rank() != 0 {
        return Ok(());
    }
    let line = CollectiveLine {
        op,
        ranks: comm.size(),
        bytes,
        runs: times.len(),
        median_us: microseconds(times[times.len() / 2]),
        min_us: microseconds(times[0]),
        used,
    };
    writeln!(io::stdout(), "{}", serde_json::to_string(&line)?)
}

/// What `--algorithm` asks for. `None` is the library's own choice.
fn algorithms(
    comm: &Comm,
    bench_op: BenchOp,
    case: Option<&Case>,
    texts: &[String],
) -> Vec<Option<Algorithm>> {
    let layout = Layout::of(comm);
    let mut every = vec!["auto"];
    match case {
        Some(case) => {
            let entries = case.operation.algorithms().iter();
            every.extend(entries.filter(|e| e.applies(case, &layout)).map(|entry| entry.name));
        }
        None => every.extend(SyncChoice::names_for(&layout)),
    }
    (texts.iter())
        .flat_map(|text| if text == "all" { every.clone() } else { vec![text.as_str()] })
        .map(|text| parse_algorithm(bench_op.name(), text).expect("it was checked at the start"))
        .collect()
}

async fn collective(
    comm: &Comm,
    case: &Case,
    bytes: usize,
    algorithm: Option<Algorithm>,
    effort: TimeBudget,
) -> Result<(Vec<f64>, AlgorithmUsed)> {
    let mut workload = Workload::new(comm, case.operation, bytes, algorithm.clone())?;
    let ranks = comm.size();
    if algorithm.is_some() {
        // A call that leaves nothing to choose would never observe the network for its prediction.
        observe_now(comm).await?;
    }
    let times = match algorithm.clone().map(|algorithm| comm.using(algorithm)) {
        Some(team) => time_runs(comm, effort, async || workload.call(&team, ranks).await).await?,
        None => time_runs(comm, effort, async || workload.call(comm, ranks).await).await?,
    };
    let choice = choice_for(comm, case, algorithm.as_ref()).await?;
    let predicted = choice.cost(case, &Layout::of(comm), &known_parameters(comm).await?);
    workload.check(comm).await?;
    Ok((
        times,
        AlgorithmUsed {
            algorithm: choice.algorithm.name,
            degree: choice.degree,
            chunk: choice.chunk,
            predicted_us: Some(microseconds(predicted)),
        },
    ))
}

async fn messages(
    comm: &Comm,
    pattern: Pattern,
    bytes: usize,
    effort: TimeBudget,
) -> Result<Vec<f64>> {
    let mut exchange = Exchange::new(comm, pattern, bytes)?;
    let times = time_runs(comm, effort, async || exchange.run(comm).await).await?;
    exchange.check(comm).await?;
    Ok(times)
}

async fn sync(
    bsp: &mut Bsp,
    algorithm: Option<Algorithm>,
    effort: TimeBudget,
) -> Result<(Vec<f64>, AlgorithmUsed)> {
    let comm = bsp.comm().clone();
    let usual = SyncChoice::of(bsp);
    let plan = algorithm.as_ref().and_then(SyncChoice::forced).unwrap_or(usual);
    plan.adopt(bsp);
    let times = time_runs(&comm, effort, async || bsp.sync().await).await?;

    let inbox = bsp.register(vec![usize::MAX]);
    bsp.put(comm.next(), inbox, 0, &[comm.rank()]);
    bsp.sync().await?;
    if bsp[inbox][0] != comm.previous() {
        return Err(comm.abort(format!("{SYNC}: the put of rank {} is missing", comm.previous())));
    }
    bsp.deregister(inbox);
    bsp.sync().await?;
    usual.adopt(bsp);
    Ok((
        times,
        AlgorithmUsed {
            algorithm: plan.name(),
            degree: plan.radix().unwrap_or(0),
            chunk: 0,
            predicted_us: None,
        },
    ))
}
