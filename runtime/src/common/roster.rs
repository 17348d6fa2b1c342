//! What every rank of a job knows alike.

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::{Pacing, Report};

/// Where the ranks run, and the job's settings. All ranks hold the same roster, so a choice that
/// depends on it alone is the same everywhere.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// For each rank, its index in `hosts`.
    pub host_of: Vec<usize>,
    /// The distinct hosts. The ranks of one host share its network link.
    pub hosts: Vec<Host>,
    /// The `BSP_*` settings by name, as the coordinator has them.
    pub settings: BTreeMap<String, String>,
    /// Whether the network is simulated.
    pub simulated: bool,
}

/// One host of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    /// Its name, as the user gave it.
    pub name: String,
    /// Equal for hosts under one kernel, such as containers: their ranks share its cores.
    pub kernel: u64,
    /// Equal for hosts that their kernel schedules as one group, within which a yield has effect.
    pub group: u64,
    /// The cores that its ranks may use between them.
    pub cores: usize,
    /// Names the memory through which its ranks talk to one another, if they do.
    pub segment: Option<u64>,
}

impl Roster {
    /// Whether a deadlock that cannot be proved ends the job.
    pub(crate) fn aborts_deadlocks(&self) -> Result<bool, String> {
        match self.settings.get("BSP_DEADLOCK").map_or("", |value| value.trim()) {
            "" | "warn" => Ok(false),
            "abort" => Ok(true),
            other => Err(format!("BSP_DEADLOCK is {other:?}, but must be warn or abort")),
        }
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.host_of.len()
    }

    /// The host of `rank`.
    pub fn host(&self, rank: usize) -> &Host {
        &self.hosts[self.host_of[rank]]
    }

    /// A report of `cause` on `rank`.
    pub(crate) fn report(&self, rank: usize, cause: impl Display) -> Box<Report> {
        let mut report = Report::new(cause);
        report.rank = Some(rank);
        report.host = Some(self.host(rank).name.clone());
        report
    }

    /// Whether `ranks` are several, and can all read what any of them publishes in memory. A job
    /// that is paced cannot: its bytes must pass through the links to be held to their rate.
    pub fn can_publish_among(&self, mut ranks: impl ExactSizeIterator<Item = usize>) -> bool {
        let Some(first) = ranks.next().filter(|_| ranks.len() > 0) else { return false };
        let pacing = Pacing::default().with_settings(&self.settings);
        self.host(first).segment.is_some()
            && ranks.all(|rank| self.host_of[rank] == self.host_of[first])
            && pacing.is_ok_and(|pacing| pacing.rate().is_none())
    }

    /// How many ranks compete for each core where `rank` runs.
    pub fn ranks_per_core(&self, rank: usize) -> f64 {
        let own = self.host(rank);
        let neighbours = self.host_of.iter().filter(|&&host| self.hosts[host].kernel == own.kernel);
        neighbours.count() as f64 / own.cores.max(1) as f64
    }
}
