//! What rank 0 prints, a row as soon as it is known.

use std::io::{self, Write};

use serde::Serialize;
use superstep_collectives::raw::tuning::{Choice, Layout, show_size, show_time};

use super::{AUTO, Invocation};

/// One algorithm's times. Each rank has an average over its runs; `average_us` is their mean.
#[derive(Serialize)]
pub struct AlgorithmRow<'a> {
    algorithm: &'a str,
    ranks: usize,
    elements: usize,
    runs: usize,
    average_us: f64,
    total_us: f64,
    min_us: f64,
    max_us: f64,
    /// A wrong element ends the job before its row.
    verified: bool,
    #[serde(skip)]
    choice: Choice,
}

impl<'a> AlgorithmRow<'a> {
    /// `totals` has each rank's seconds for all its runs.
    pub fn new(
        algorithm: &'a str,
        choice: Choice,
        totals: &[f64],
        runs: usize,
    ) -> AlgorithmRow<'a> {
        let microseconds = |seconds: f64| (seconds * 1e9).round() / 1e3;
        let total = totals.iter().sum::<f64>() / totals.len() as f64;
        let extreme = |pick| totals.iter().copied().reduce(pick).unwrap_or(0.0) / runs as f64;
        AlgorithmRow {
            algorithm,
            ranks: totals.len(),
            elements: 0,
            runs,
            average_us: microseconds(total / runs as f64),
            total_us: microseconds(total),
            min_us: microseconds(extreme(f64::min as fn(f64, f64) -> f64)),
            max_us: microseconds(extreme(f64::max)),
            verified: true,
            choice,
        }
    }

    fn settings(&self) -> String {
        let Choice { algorithm, degree, chunk, .. } = self.choice;
        let parts = [
            (algorithm.name != self.algorithm).then(|| algorithm.name.to_owned()),
            (degree > 0).then(|| format!("degree {degree}")),
            (chunk > 0).then(|| format!("chunks of {}", show_size(chunk))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

pub struct ResultPrinter<'a> {
    invocation: Invocation<'a>,
    place: String,
    name_width: usize,
    /// Whether this rank prints the table.
    prints_table: bool,
    rows: Vec<AlgorithmRow<'a>>,
}

impl<'a> ResultPrinter<'a> {
    pub fn new(
        invocation: Invocation<'a>,
        names: &[&str],
        layout: &Layout,
        is_root: bool,
    ) -> ResultPrinter<'a> {
        ResultPrinter {
            invocation,
            place: format!(
                "{} on {}",
                count(layout.ranks(), "rank"),
                count(layout.hosts(), "host")
            ),
            name_width: names.iter().map(|name| name.len()).fold("algorithm".len(), usize::max),
            prints_table: is_root && !invocation.options.json,
            rows: Vec::new(),
        }
    }

    pub fn heading(&self, title: &str, element: &str, bytes: usize) -> io::Result<()> {
        if !self.prints_table {
            return Ok(());
        }
        let Invocation { degree, elements, runs, options } = self.invocation;
        let (size, runs) = (show_size(bytes), count(runs, "run"));
        let in_place = if options.in_place { ", in place" } else { "" };
        let place = &self.place;
        let data = format!("{elements} {element} ({size}){in_place}");
        writeln!(io::stdout(), "{title}: {data}, {place}, degree {degree}, {runs}\n")?;
        self.line("algorithm", ["average", "min", "max", "total"].map(String::from), "")
    }

    pub fn row(&mut self, row: AlgorithmRow<'a>) -> io::Result<()> {
        let row = AlgorithmRow { elements: self.invocation.elements, ..row };
        if self.prints_table {
            let times = [row.average_us, row.min_us, row.max_us, row.total_us];
            self.line(row.algorithm, times.map(|time| show_time(time / 1e6)), &row.settings())?;
        } else {
            writeln!(io::stdout(), "{}", serde_json::to_string(&row)?)?;
        }
        self.rows.push(row);
        Ok(())
    }

    pub fn result(&self, rank: usize, elements: &str) -> io::Result<()> {
        let line = format!("  rank {rank}: {elements}\n");
        if self.prints_table {
            io::stdout().write_all(line.as_bytes())
        } else {
            io::stderr().write_all(line.as_bytes())
        }
    }

    pub fn summary(&self) -> io::Result<()> {
        if !self.prints_table {
            return Ok(());
        }
        let mut out = io::stdout();
        writeln!(out, "\nMin and max are the fastest and the slowest rank's time for a run.")?;
        let named = self.rows.iter().filter(|row| row.algorithm != AUTO);
        let best = named.min_by(|one, other| one.max_us.total_cmp(&other.max_us));
        if let Some(best) = best.filter(|best| self.rows.len() > 1 && best.max_us > 0.0) {
            write!(out, "By the slowest rank, {} wins", best.algorithm)?;
            if let Some(auto) = self.rows.iter().find(|row| row.algorithm == AUTO) {
                write!(out, ", and auto takes {:.2} times as long", auto.max_us / best.max_us)?;
            }
            writeln!(out, ".")?;
        }
        writeln!(out, "Verified: every element is right on every rank, in every run.")
    }

    fn line(&self, name: &str, times: [String; 4], settings: &str) -> io::Result<()> {
        let times = times.map(|time| format!("{time:>10}")).concat();
        let line = format!("{name:0$}{times}   {settings}", self.name_width);
        writeln!(io::stdout(), "{}", line.trim_end())
    }
}

fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
