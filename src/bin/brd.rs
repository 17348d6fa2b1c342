//! `brd`: runs, checks and times every broadcast algorithm.

#[path = "shared/arguments.rs"]
mod arguments;
mod showcase;

use std::process::ExitCode;

use superstep::prelude::*;
use superstep_collectives::raw::tuning::Operation;

use showcase::vectors::{Number, UNSET};
use showcase::{CommonOptions, Problem};

/// Runs, checks and times every broadcast algorithm.
///
/// The root's N elements go to all ranks. After every run, every element is checked on every rank.
#[derive(clap::Parser)]
#[command(name = "brd", version, after_help = "Example: bsprun -npes 16 brd 2 128000 0 10")]
struct Arguments {
    /// The degree of the trees, 2 or more
    #[arg(value_parser = showcase::parse_degree)]
    degree: usize,
    /// The elements to broadcast
    n: usize,
    /// The rank that holds them
    root: usize,
    /// The timed runs of each algorithm
    #[arg(value_parser = showcase::parse_runs)]
    runs: usize,
    #[command(flatten)]
    options: CommonOptions,
}

struct Broadcast {
    root: usize,
}

impl Problem for Broadcast {
    const OPERATION: Operation = Operation::Bcast;

    fn title(&self) -> String {
        format!("Broadcast from rank {}", self.root)
    }

    fn usage_error(&self, ranks: usize) -> Option<String> {
        let (root, last) = (self.root, ranks - 1);
        (root > last).then(|| format!("root {root} is past the last rank, which is {last}"))
    }

    fn input(&self, rank: usize, phase: usize) -> i32 {
        if rank == self.root { self.answer(rank, phase) } else { UNSET }
    }

    fn answer(&self, _: usize, phase: usize) -> i32 {
        phase as i32
    }

    async fn run<T: Number>(
        &self,
        comm: &Comm,
        algorithm: Algorithm,
        input: Option<&[T]>,
        output: &mut [T],
    ) -> superstep::Result<()> {
        if comm.rank() == self.root
            && let Some(input) = input
        {
            output.copy_from_slice(input);
        }
        comm.using(algorithm).bcast(self.root, output).await
    }
}

fn main() -> superstep::Result<ExitCode> {
    let Arguments { degree, n, root, runs, options } = arguments::parse();
    showcase::main(&Broadcast { root }, degree, n, runs, &options)
}
