//! What `ppf` and `brd` share: their options, and running every algorithm in turn.

mod report;
pub mod vectors;

use std::process::ExitCode;

use superstep::Result;
use superstep::prelude::*;
use superstep_collectives::raw::tuning::{Case, Layout, Operation, choice_for, parse_algorithm};

use crate::arguments::refuse;
use report::{AlgorithmRow, ResultPrinter};
use vectors::{Number, Vectors};

const AUTO: &str = "auto";

#[derive(clap::Args)]
pub struct CommonOptions {
    /// The elements' type
    #[arg(long = "type", value_name = "TYPE", default_value = "f32")]
    element: ElementType,
    /// Let the result overwrite the input
    #[arg(long)]
    in_place: bool,
    /// Run only these algorithms; `auto` is the library's own choice
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    algorithm: Vec<String>,
    /// Print every rank's result (with --json, on stderr)
    #[arg(long)]
    print: bool,
    /// Print one JSON object per algorithm
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ElementType {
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
pub trait Problem {
    const OPERATION: Operation;

    fn title(&self) -> String;

    /// Why it cannot run on this many ranks.
    fn usage_error(&self, _ranks: usize) -> Option<String> {
        None
    }

    fn input(&self, rank: usize, phase: usize) -> i32;

    fn answer(&self, rank: usize, phase: usize) -> i32;

    /// Runs the operation once. With no `input`, it works in place in `output`.
    async fn run<T: Number>(
        &self,
        comm: &Comm,
        algorithm: Algorithm,
        input: Option<&[T]>,
        output: &mut [T],
    ) -> Result<()>;
}

/// One invocation's arguments.
#[derive(Clone, Copy)]
struct Invocation<'a> {
    degree: usize,
    elements: usize,
    runs: usize,
    options: &'a CommonOptions,
}

pub fn main<K: Problem>(
    problem: &K,
    degree: usize,
    elements: usize,
    runs: usize,
    options: &CommonOptions,
) -> Result<ExitCode> {
    for name in &options.algorithm {
        if let Err(cause) = parse_algorithm(K::OPERATION.name(), name) {
            return Ok(refuse(cause));
        }
    }
    let invocation = Invocation { degree, elements, runs, options };
    let usage_error = superstep::run(async |bsp| {
        if let Some(usage_error) = problem.usage_error(bsp.size()) {
            return Ok(Some(usage_error));
        }
        match options.element {
            ElementType::I32 => invocation.run::<K, i32>(bsp, problem).await?,
            ElementType::I64 => invocation.run::<K, i64>(bsp, problem).await?,
            ElementType::F32 => invocation.run::<K, f32>(bsp, problem).await?,
            ElementType::F64 => invocation.run::<K, f64>(bsp, problem).await?,
        }
        Ok(None)
    })?;
    Ok(usage_error.map_or(ExitCode::SUCCESS, refuse))
}

impl Invocation<'_> {
    async fn run<K: Problem, T: Number>(self, comm: &Comm, problem: &K) -> Result<()> {
        let in_place = self.options.in_place;
        let mut vectors = Vectors::<T>::new(problem, comm.rank(), self.elements, in_place)?;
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

        let mut report = ResultPrinter::new(self, &names, &layout, comm.rank() == 0);
        report.heading(&problem.title(), std::any::type_name::<T>(), bytes)?;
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
                problem.run(comm, algorithm.clone(), input, output).await?;
                if run > 0 {
                    total += comm.time() - start;
                }
                // Checking would take the cores from ranks that are still timed.
                comm.barrier().await?;
                vectors.check().map_err(|cause| comm.abort(format!("{name}: {cause}")))?;
            }
            let choice = choice_for(comm, &case, entry.map(|_| &algorithm)).await?;
            if let Some(totals) = comm.gather_values(0, total).await? {
                report.row(AlgorithmRow::new(name, choice, &totals, self.runs))?;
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
