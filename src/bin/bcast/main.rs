//! `bcast`: runs, checks and times one of the ring exercise's broadcasts.

#[path = "../shared/arguments.rs"]
mod arguments;
mod sweep;
mod timed;

use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use superstep::prelude::*;
use superstep::{Error, Result, Signature};
use superstep_collectives::raw::tuning::{
    Case, Choice, Layout, ModelParameters, Operation, choice_for, observe, observe_now, parse_size,
};

use sweep::Point;
use timed::TimedBcast;

const DEFAULT: &str = "default_bcast";
const NAMES: [&str; 6] = [
    DEFAULT,
    "naive_bcast",
    "ring_bcast",
    "pipelined_ring_bcast",
    "asynchronous_pipelined_ring_bcast",
    "asynchronous_pipelined_bintree_bcast",
];

/// Runs one named broadcast of bytes, times it, and checks every byte on every rank.
#[derive(clap::Parser)]
#[command(
    name = "bcast",
    version,
    after_help = "Example: bsprun -platform ring:32,100Gbps,1us bcast pipelined_ring_bcast -c 1000000"
)]
struct Arguments {
    /// The algorithm
    #[arg(value_parser = NAMES)]
    name: String,
    /// The bytes in a chunk, for the pipelined algorithms [default: the cost model's choice]
    #[arg(short, long, value_parser = parse_chunk)]
    chunk: Option<usize>,
    /// The bytes to broadcast
    #[arg(long, value_name = "N", default_value = "100000000", value_parser = parse_size)]
    bytes: usize,
    /// The rank that holds them
    #[arg(long, value_name = "R", default_value_t = 0)]
    root: usize,
    /// Try chunks of every power of two, and show their times beside the α–β prediction
    #[arg(long, conflicts_with = "chunk")]
    sweep_chunks: bool,
    /// Where rank 0 writes the sweep's SVG plot [default: NAME.svg]
    #[arg(long, value_name = "FILE", requires = "sweep_chunks")]
    plot: Option<PathBuf>,
    /// Print one JSON object per broadcast
    #[arg(long)]
    json: bool,
}

fn parse_chunk(text: &str) -> Result<usize, String> {
    match parse_size(text)? {
        0 => Err("a chunk has at least 1 byte".to_owned()),
        bytes => Ok(bytes),
    }
}

#[derive(Serialize)]
struct BcastLine<'a> {
    algorithm: &'a str,
    ranks: usize,
    bytes: usize,
    chunk: usize,
    seconds: f64,
    verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    predicted_seconds: Option<f64>,
}

fn main() -> Result<ExitCode> {
    let arguments: Arguments = arguments::parse();
    let entry = Operation::Bcast.algorithm(&arguments.name);
    if arguments.sweep_chunks && !entry.is_some_and(|entry| entry.has_chunk()) {
        let cause = "--sweep-chunks needs one of the pipelined algorithms";
        return Ok(arguments::refuse(format!("{cause}, not {}", arguments.name)));
    }
    let usage_error = superstep::run(async |bsp| {
        let root = arguments.root;
        let last = bsp.size() - 1;
        if root > last {
            return Ok(Some(format!("root {root} is past the last rank, which is {last}")));
        }
        let mut benchmark = Benchmark::new(bsp, &arguments).await?;
        if arguments.sweep_chunks {
            benchmark.sweep().await?;
        } else {
            benchmark.once().await?;
        }
        Ok(None)
    })?;
    Ok(usage_error.map_or(ExitCode::SUCCESS, arguments::refuse))
}

struct Benchmark<'a> {
    comm: &'a Comm,
    arguments: &'a Arguments,
    case: Case,
    machine: ModelParameters,
    timed: TimedBcast,
}

impl<'a> Benchmark<'a> {
    async fn new(comm: &'a Comm, arguments: &'a Arguments) -> Result<Benchmark<'a>> {
        let Arguments { ref name, root, bytes, .. } = *arguments;
        let case = Case { element: 1, ..Case::new(Operation::Bcast, bytes) };
        let machine = neighbour_parameters(comm, root).await?;
        Ok(Benchmark {
            comm,
            arguments,
            case,
            machine,
            timed: TimedBcast::new(comm, name, root, bytes).await?,
        })
    }

    async fn once(&mut self) -> Result<()> {
        let Arguments { name, bytes, chunk, json, .. } = self.arguments;
        let choice = self.choose(*chunk).await?;
        let seconds = self.time(choice, None).await?;
        if self.comm.rank() == 0 && !json {
            let how = match choice.chunk {
                _ if name == DEFAULT => format!(" as {choice}"),
                0 => String::new(),
                chunk => format!(" in chunks of {chunk}"),
            };
            let ranks = self.comm.size();
            println!("{name}: {bytes} bytes to {ranks} ranks{how}: {seconds:.6} s, verified");
        }
        Ok(())
    }

    async fn sweep(&mut self) -> Result<()> {
        let Arguments { name, bytes, plot, json, .. } = self.arguments;
        let mut points = Vec::new();
        for chunk in sweep::chunks(*bytes) {
            let choice = self.choose(Some(chunk)).await?;
            let predicted = choice.cost(&self.case, &Layout::of(self.comm), &self.machine);
            self.timed.clear(self.comm);
            points.push(Point {
                chunk,
                seconds: self.time(choice, Some(predicted)).await?,
                predicted,
            });
        }
        if self.comm.rank() != 0 {
            return Ok(());
        }
        let title = format!("{name}: {bytes} bytes to {} ranks", self.comm.size());
        if !json {
            let (alpha, rate) = (self.machine.alpha * 1e6, 1e-6 / self.machine.beta);
            println!("{title}; between neighbours, α = {alpha:.2} µs and 1/β = {rate:.1} MB/s");
            print!("{}", sweep::table(&points));
        }
        let path = plot.clone().unwrap_or_else(|| format!("{name}.svg").into());
        std::fs::write(&path, sweep::plot(&title, &points).map_err(Error::other)?)
            .map_err(|error| Error::other(format!("cannot write {}: {error}", path.display())))?;
        eprintln!("wrote {}", path.display());
        Ok(())
    }

    async fn choose(&self, chunk: Option<usize>) -> Result<Choice> {
        if self.arguments.name == DEFAULT {
            return choice_for(self.comm, &self.case, None).await;
        }
        let mut algorithm = Algorithm::named(&self.arguments.name);
        if let Some(chunk) = chunk {
            algorithm = algorithm.chunk(chunk);
        }
        let choice = algorithm.resolve(&self.case, &Layout::of(self.comm), &self.machine);
        choice.map_err(|cause| self.comm.invalid(cause))
    }

    /// Runs the broadcast, which must give the right bytes.
    async fn time(&mut self, choice: Choice, predicted_seconds: Option<f64>) -> Result<f64> {
        let Arguments { ref name, bytes, json, .. } = *self.arguments;
        let mut algorithm = Algorithm::named(name);
        if name != DEFAULT && choice.chunk > 0 {
            algorithm = algorithm.chunk(choice.chunk);
        }
        let timed::Timing { seconds, wrong } = self.timed.run(self.comm, &algorithm).await?;
        if self.comm.rank() != 0 {
            return Ok(seconds);
        }
        if json {
            let chunk = if choice.chunk == 0 { bytes } else { choice.chunk };
            let (ranks, verified) = (self.comm.size(), wrong == 0);
            let record = BcastLine {
                algorithm: name,
                ranks,
                bytes,
                chunk,
                seconds,
                verified,
                predicted_seconds,
            };
            println!("{}", serde_json::to_string(&record).map_err(Error::other)?);
        }
        match wrong {
            0 => Ok(seconds),
            _ => Err(Error::other(format!("{choice} left wrong bytes on {wrong} ranks"))),
        }
    }
}

/// The machine, with the α and β between `root` and the rank after it. The library's own are those
/// of distant pairs, which on a ring are many links apart.
async fn neighbour_parameters(comm: &Comm, root: usize) -> Result<ModelParameters> {
    let machine = observe_now(comm).await?;
    let pair = [root, (root + 1) % comm.size()];
    if pair[0] == pair[1] {
        return Ok(machine);
    }
    timed::start_together(comm).await?;
    let call = comm.begin(Signature::new("observe").root(root));
    let link = if pair.contains(&comm.rank()) {
        observe(&call.among(&pair)).await.map(|link| [link.alpha, link.beta])
    } else {
        Ok([0.0; 2])
    };
    let mut link = call.finish(link)?;
    comm.bcast(root, &mut link).await?;
    Ok(ModelParameters { alpha: link[0], beta: link[1], ..machine })
}
