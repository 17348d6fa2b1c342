//! What `ppf` and `brd` share: their options, and the round of all algorithms.

mod report;
pub mod vectors;

use std::process::ExitCode;

use superstep::Result;
use superstep::prelude::*;
use superstep_collectives::raw::tuning::{Case, Layout, Operation, choice_for, parse_algorithm};

use crate::arguments::refuse;
use report::{Report, Row};
use vectors::{Element, Vectors};

const AUTO: &str = "auto";

#[derive(clap::Args)]
pub struct Options {
    /// The elements' type
    #[arg(long = "type", value_name = "TYPE", default_value = "f32")]
    element: Type,
    /// Let the result overwrite the input
    #[arg(long)]
    in_place: bool,
    /// Run only these algorithms; `auto` is the library's own choice
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    algorithm: Vec<String>,
    /// Print every rank's result (with --json, on stderr)
    #[arg(long)]
    print: bool,
    /// Print one JSON object an algorithm
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Type {
    I32,
    I64,
    F32,
    F64,
}

pub fn parse_degree(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&degree| degree > 1).ok_or("the degree must be 2 or more")
}

pub fn parse_runs(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|&runs| runs > 0).ok_or("there must be 1 run or more")
}

/// An operation, with its data and its sequential answer. Both repeat every [`vectors::PERIOD`] elements.
pub trait Task {
    const OPERATION: Operation;

    fn title(&self) -> String;

    /// Why the task cannot run on this many ranks.
    fn objection(&self, _ranks: usize) -> Option<String> {
        None
    }

    fn input(&self, rank: usize, phase: usize) -> i32;

    fn answer(&self, rank: usize, phase: usize) -> i32;

    /// Without `input`, it is in `output`.
    async fn run<T: Element>(
        &self,
        comm: &Comm,
        algorithm: Algorithm,
        input: Option<&[T]>,
        output: &mut [T],
    ) -> Result<()>;
}

/// One invocation's arguments.
#[derive(Clone, Copy)]
struct Round<'a> {
    degree: usize,
    elements: usize,
    runs: usize,
    options: &'a Options,
}

pub fn main<K: Task>(
    task: &K,
    degree: usize,
    elements: usize,
    runs: usize,
    options: &Options,
) -> Result<ExitCode> {
    for name in &options.algorithm {
        if let Err(cause) = parse_algorithm(K::OPERATION.name(), name) {
            return Ok(refuse(cause));
        }
    }
    let round = Round { degree, elements, runs, options };
    let objection = superstep::run(async |bsp| {
        if let Some(objection) = task.objection(bsp.size()) {
            return Ok(Some(objection));
        }
        match options.element {
            Type::I32 => round.run::<K, i32>(bsp, task).await?,
            Type::I64 => round.run::<K, i64>(bsp, task).await?,
            Type::F32 => round.run::<K, f32>(bsp, task).await?,
            Type::F64 => round.run::<K, f64>(bsp, task).await?,
        }
        Ok(None)
    })?;
    Ok(objection.map_or(ExitCode::SUCCESS, refuse))
}

impl Round<'_> {
    async fn run<K: Task, T: Element>(self, comm: &Comm, task: &K) -> Result<()> {
        let in_place = self.options.in_place;
        let mut vectors = Vectors::<T>::new(task, comm.rank(), self.elements, in_place)?;
        let bytes = self.elements * size_of::<T>();
        let case = Case {
            element: size_of::<T>(),
            in_place: in_place && K::OPERATION.combines(),
            ..Case::new(K::OPERATION, bytes)
        };
        let layout = Layout::of(comm);
        let mut names: Vec<&str> = self.options.algorithm.iter().map(String::as_str).collect();
        if names.is_empty() {
            let entries = K::OPERATION.algorithms().iter();
            names.extend(entries.filter(|e| e.applies(&case, &layout)).map(|entry| entry.name));
            names.push(AUTO);
        }

        let mut report = Report::new(self, &names, &layout, comm.rank() == 0);
        report.heading(&task.title(), std::any::type_name::<T>(), bytes)?;
        for name in names {
            let mut algorithm = Algorithm::named(name.to_owned());
            let entry = K::OPERATION.algorithm(name);
            if entry.is_some_and(|entry| entry.has_degree()) {
                algorithm = algorithm.degree(self.degree);
            }
            // The first run opens connections and lets the library observe the network.
            let mut total = 0.0;
            for run in 0..=self.runs {
                let (input, output) = vectors.prepare(self.runs - run);
                comm.barrier().await?;
                let start = comm.time();
                task.run(comm, algorithm.clone(), input, output).await?;
                total += if run > 0 { comm.time() - start } else { 0.0 };
                // Checking would take the cores from ranks that are still timed.
                comm.barrier().await?;
                vectors.check().map_err(|fault| comm.abort(format!("{name}: {fault}")))?;
            }
            let choice = choice_for(comm, &case, entry.map(|_| &algorithm)).await?;
            if let Some(totals) = comm.gather_values(0, total).await? {
                report.row(Row::new(name, choice, &totals, self.runs))?;
            }
            if self.options.print {
                for (rank, line) in
                    comm.gather_values(0, vectors.show()).await?.iter().flatten().enumerate()
                {
                    report.result(rank, line)?;
                }
            }
        }
        Ok(report.summary()?)
    }
}
