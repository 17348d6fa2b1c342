//! The measured cells, and the wire's limit beside them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

/// Each library's file and its name in tables.
pub const LIBRARIES: [(&str, &str); 4] = [
    ("superstep", "Superstep"),
    ("openmpi", "Open MPI"),
    ("openmpi-tuned", "Open MPI, tuned"),
    ("mpich", "MPICH"),
];
pub const OURS: usize = 0;
pub const OPEN_MPI: usize = 1;

pub const OPERATIONS: [&str; 11] = [
    "barrier",
    "bcast",
    "scan",
    "exscan",
    "reduce",
    "allreduce",
    "gather",
    "scatter",
    "allgather",
    "reduce_scatter",
    "alltoall",
];

/// They are in the tables, and not in the means.
pub const MESSAGES: [&str; 2] = ["pingpong", "stream"];

/// Name, ranks, and hosts on the testbed.
const SECTIONS: [(&str, usize, Option<usize>); 9] = [
    ("shm-2", 2, None),
    ("shm-5", 5, None),
    ("shm-16", 16, None),
    ("testbed-16", 16, Some(16)),
    ("testbed-13", 13, Some(13)),
    ("testbed-4x4", 16, Some(4)),
    ("loopback-2", 2, None),
    ("loopback-5", 5, None),
    ("loopback-16", 16, None),
];

/// At 100 Mbit/s, in frames of 1514 bytes that hold 1448.
const MICROSECONDS_A_BYTE: f64 = 0.08 * 1514.0 / 1448.0;

#[derive(Deserialize)]
pub struct Measurement {
    round: usize,
    op: String,
    bytes: usize,
    pub runs: usize,
    pub median_us: f64,
    pub algorithm: Option<String>,
}

/// The geometric mean of a cell's rounds, without the fastest and the slowest if there are five.
/// A median would jump between the two speeds that a virtual machine can have.
fn typical(rounds: BTreeMap<usize, Measurement>) -> Measurement {
    let mut rounds: Vec<Measurement> = rounds.into_values().collect();
    rounds.sort_by(|one, other| one.median_us.total_cmp(&other.median_us));
    let dropped = usize::from(rounds.len() >= 5);
    let kept = &rounds[dropped..rounds.len() - dropped];
    let logarithm = kept.iter().map(|round| round.median_us.ln()).sum::<f64>() / kept.len() as f64;
    Measurement { median_us: logarithm.exp(), ..rounds.swap_remove(rounds.len() / 2) }
}

pub struct ResultSection {
    pub name: &'static str,
    pub ranks: usize,
    pub hosts: Option<usize>,
    pub machine: String,
    /// By library, operation and bytes.
    cells: BTreeMap<(usize, String, usize), Measurement>,
}

impl ResultSection {
    /// The sections that have been measured. A later line replaces an earlier one of its round.
    pub fn read_all(results: &Path) -> Result<Vec<ResultSection>> {
        let mut sections = Vec::new();
        for (name, ranks, hosts) in SECTIONS {
            let folder = results.join(name);
            let mut rounds: BTreeMap<_, BTreeMap<usize, Measurement>> = BTreeMap::new();
            for (library, (file, _)) in LIBRARIES.iter().enumerate() {
                let path = folder.join(format!("{file}.jsonl"));
                let text = if path.exists() { fs::read_to_string(&path)? } else { String::new() };
                for cell in serde_json::Deserializer::from_str(&text).into_iter::<Measurement>() {
                    let cell = cell.with_context(|| path.display().to_string())?;
                    let key = (library, cell.op.clone(), cell.bytes);
                    rounds.entry(key).or_default().insert(cell.round, cell);
                }
            }
            let cells: BTreeMap<_, _> =
                rounds.into_iter().map(|(key, rounds)| (key, typical(rounds))).collect();
            if !cells.is_empty() {
                let machine = fs::read_to_string(folder.join("machine.txt"))?.trim().to_owned();
                sections.push(ResultSection { name, ranks, hosts, machine, cells });
            }
        }
        Ok(sections)
    }

    pub fn is_shared_memory(&self) -> bool {
        self.name.starts_with("shm")
    }

    /// The libraries that have been measured, as indices into [`LIBRARIES`].
    pub fn libraries(&self) -> impl Iterator<Item = usize> {
        (0..LIBRARIES.len()).filter(|&library| self.cells.keys().any(|key| key.0 == library))
    }

    pub fn title(&self) -> String {
        match self.hosts {
            None if self.is_shared_memory() => format!("Shared memory, {} ranks", self.ranks),
            None => format!("Loopback, {} ranks", self.ranks),
            Some(hosts) if hosts == self.ranks => format!("Testbed, {hosts} hosts"),
            Some(hosts) => format!("Testbed, {hosts} hosts with {} ranks each", self.ranks / hosts),
        }
    }

    pub fn cell(&self, library: usize, op: &str, bytes: usize) -> Option<&Measurement> {
        self.cells.get(&(library, op.to_owned(), bytes))
    }

    pub fn time(&self, library: usize, op: &str, bytes: usize) -> Option<f64> {
        self.cell(library, op, bytes).map(|cell| cell.median_us)
    }

    /// The sizes at which any library ran `op`, or any operation if it is `None`.
    pub fn sizes(&self, op: Option<&str>) -> BTreeSet<usize> {
        self.cells.keys().filter(|key| op.is_none_or(|op| key.1 == op)).map(|key| key.2).collect()
    }

    /// Every operation and size, in the order of the tables.
    pub fn rows(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let sizes = |op| self.sizes(Some(op)).into_iter().map(move |bytes| (op, bytes));
        OPERATIONS.into_iter().chain(MESSAGES).flat_map(sizes)
    }

    /// `library`'s time ÷ ours.
    pub fn lead(&self, library: usize, op: &str, bytes: usize) -> Option<f64> {
        Some(self.time(library, op, bytes)? / self.time(OURS, op, bytes)?)
    }

    /// The microseconds that the busiest link needs, where bandwidth is the limit.
    pub fn limit(&self, op: &str, bytes: usize) -> Option<f64> {
        let hosts = self.hosts.filter(|_| bytes >= 64 << 10)? as f64;
        let foreign = (hosts - 1.0) / hosts;
        let share = match op {
            "bcast" | "scan" | "exscan" | "reduce" => 1.0,
            "allreduce" => 2.0 * foreign,
            "gather" | "scatter" | "allgather" | "reduce_scatter" => foreign,
            "alltoall" => foreign * self.ranks as f64 / hosts,
            _ => return None,
        };
        Some(share * bytes as f64 * MICROSECONDS_A_BYTE)
    }
}

pub fn size(bytes: usize) -> String {
    let units = [(1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")];
    let exact = units.into_iter().find(|&(unit, _)| bytes.max(1).is_multiple_of(unit));
    exact.map(|(unit, name)| format!("{} {name}", bytes / unit)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_counts_headers_and_the_busiest_link() {
        let limits = |hosts| {
            let (machine, cells) = Default::default();
            let section = ResultSection { name: "", ranks: 16, hosts: Some(hosts), machine, cells };
            ["bcast", "allreduce", "allgather", "alltoall"]
                .map(|op| (section.limit(op, 1 << 20).unwrap() / 100.0).round() / 10.0)
        };
        assert_eq!(limits(16), [87.7, 164.5, 82.2, 82.2]);
        assert_eq!(limits(4), [87.7, 131.6, 65.8, 263.1]);
    }
}
