//! `ppf`: runs, checks and times every parallel prefix algorithm.

#[path = "shared/arguments.rs"]
mod arguments;
mod showcase;

use std::process::ExitCode;

use superstep::prelude::*;
use superstep_collectives::raw::tuning::Operation;

use showcase::vectors::{Number, PERIOD};
use showcase::{CommonOptions, Problem};

/// Runs, checks and times every parallel prefix algorithm.
///
/// Each rank holds N elements, and gets their sums over ranks 0 to itself, element by element.
/// After every run, every element is checked on every rank.
#[derive(clap::Parser)]
#[command(name = "ppf", version, after_help = "Example: bsprun -npes 16 ppf 2 128000 10")]
struct Arguments {
    /// The degree of the trees and butterflies, 2 or more
    #[arg(value_parser = showcase::parse_degree)]
    degree: usize,
    /// The elements that each rank holds
    n: usize,
    /// The timed runs of each algorithm
    #[arg(value_parser = showcase::parse_runs)]
    runs: usize,
    #[command(flatten)]
    options: CommonOptions,
}

struct Prefix;

impl Problem for Prefix {
    const OPERATION: Operation = Operation::Scan;

    fn title(&self) -> String {
        "Prefix sums".to_owned()
    }

    fn input(&self, rank: usize, phase: usize) -> i32 {
        ((phase + 31 * rank) % PERIOD) as i32
    }

    fn answer(&self, rank: usize, phase: usize) -> i32 {
        (0..=rank).map(|before| self.input(before, phase)).sum()
    }

    async fn run<T: Number>(
        &self,
        comm: &Comm,
        algorithm: Algorithm,
        input: Option<&[T]>,
        output: &mut [T],
    ) -> superstep::Result<()> {
        let sum = Commutative(|left: T, right: T| left + right);
        match input {
            Some(input) => comm.using(algorithm).scan_into(input, output, sum).await,
            None => comm.using(algorithm).scan(output, sum).await,
        }
    }
}

fn main() -> superstep::Result<ExitCode> {
    let Arguments { degree, n, runs, options } = arguments::parse();
    showcase::main(&Prefix, degree, n, runs, &options)
}
