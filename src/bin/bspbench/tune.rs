//! `bspbench tune`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use superstep_collectives::raw::tuning::{
    SearchResult, parse_seconds, search_now, show_size, show_time,
};

use crate::grid::{BenchOps, Sizes, parse_ops, parse_sizes};
use crate::saving;

/// Search for the best algorithms ahead of time, and store them in a tuning file
///
/// It prints the model's choice against the best that was found. Use the file with
/// `bsprun --tuning-file FILE`.
#[derive(clap::Args)]
#[command(after_help = "Example: bsprun --hosts a,b,c bspbench tune -o tuning.toml")]
pub struct Arguments {
    /// The tuning file, on the launching machine. What it holds is kept
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Operations such as bcast,allreduce,sync
    #[arg(value_parser = parse_ops, default_value = "all")]
    ops: BenchOps,
    /// Sizes of the whole vector
    #[arg(value_parser = parse_sizes, default_value = "8,512,4K,16K,64K,256K,1M,4M")]
    bytes: Sizes,
    /// The most that one operation and size may take
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    budget: Option<f64>,
    /// Print one JSON object for each operation and size
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct TuningLine<'a> {
    op: &'static str,
    ranks: usize,
    bytes: usize,
    default: &'a str,
    default_us: f64,
    best: &'a str,
    best_us: f64,
}

pub fn main(arguments: Arguments) -> anyhow::Result<()> {
    let grid: Vec<_> = (arguments.ops.0.iter())
        .flat_map(|&bench_op| {
            let sizes = if bench_op.moves_data() { &arguments.bytes.0[..] } else { &[0] };
            sizes.iter().map(move |&bytes| (bench_op, bytes))
        })
        .collect();
    Ok(superstep::run(async |bsp| {
        saving::begin(bsp, Some(&arguments.output))?;
        let is_root = bsp.rank() == 0;
        if is_root && !arguments.json {
            let columns = ["operation", "size", "default", "", "best", "", "gain"];
            writeln!(io::stdout(), "{}", row(&bar(0, 0), columns.map(String::from)))?;
        }
        let mut gains = Vec::new();
        for (&(bench_op, bytes), done) in grid.iter().zip(1..) {
            let case = bench_op.case(bytes, bsp.size());
            let outcome = search_now(bsp, case.as_ref(), arguments.budget).await?;
            let (op, progress) = (bench_op.name(), bar(done, grid.len()));
            match &outcome {
                _ if !is_root => {}
                None => eprintln!("{op} of {}: two runs exceed the budget", show_size(bytes)),
                Some(outcome) if arguments.json => {
                    let line = json(op, bsp.size(), bytes, outcome).map_err(io::Error::from)?;
                    writeln!(io::stdout(), "{line}")?;
                }
                Some(outcome) => {
                    writeln!(io::stdout(), "{}", row(&progress, cell(op, bytes, outcome)))?
                }
            }
            if let Some(outcome) = &outcome {
                gains.push(gain(outcome));
            }
        }
        if is_root && !arguments.json && !gains.is_empty() {
            let mean = (gains.iter().map(|gain| gain.ln()).sum::<f64>() / gains.len() as f64).exp();
            let most = gains.iter().copied().fold(1.0, f64::max);
            writeln!(io::stdout(), "\nGain: {mean:.2} (geometric mean), {most:.2} at most.")?;
        }
        saving::end(bsp, Some(&arguments.output)).await
    })?)
}

fn gain(outcome: &SearchResult) -> f64 {
    if outcome.best_seconds > 0.0 { outcome.default_seconds / outcome.best_seconds } else { 1.0 }
}

/// A rank's output reaches the terminal through pipes, so the bar grows row by row.
fn bar(done: usize, all: usize) -> String {
    const WIDTH: usize = 10;
    match (done * WIDTH).checked_div(all) {
        Some(filled) => format!("[{:WIDTH$}] {:3}%", "#".repeat(filled), done * 100 / all),
        None => " ".repeat(WIDTH + 7),
    }
}

fn cell(op: &str, bytes: usize, outcome: &SearchResult) -> [String; 7] {
    let same = outcome.best == outcome.default;
    [
        op.to_owned(),
        show_size(bytes),
        show_time(outcome.default_seconds),
        outcome.default.clone(),
        show_time(outcome.best_seconds),
        if same { "the same".to_owned() } else { outcome.best.clone() },
        format!("{:.2}", gain(outcome)),
    ]
}

fn row(progress: &str, [op, size, slow, default, fast, best, gain]: [String; 7]) -> String {
    let row = format!("{progress} {op:14}{size:>8}{gain:>6}{slow:>9} {default:30}{fast:>9} {best}");
    row.trim_end().to_owned()
}

fn json(
    op: &'static str,
    ranks: usize,
    bytes: usize,
    found: &SearchResult,
) -> serde_json::Result<String> {
    let microseconds = |seconds: f64| (seconds * 1e8).round() / 100.0;
    serde_json::to_string(&TuningLine {
        op,
        ranks,
        bytes,
        default: &found.default,
        default_us: microseconds(found.default_seconds),
        best: &found.best,
        best_us: microseconds(found.best_seconds),
    })
}
