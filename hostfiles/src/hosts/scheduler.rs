//! The hosts that a batch scheduler has allocated to this job.

use super::listing::{self, Listing, Listings};
use super::pattern::{self, HostPattern};
use super::{Host, HostList, MAX_SLOTS, SlotRun, Variables};
use crate::error::quote;
use crate::{Error, Result};

const NODES: &str = "SLURM_JOB_NODELIST";
const TASKS: &str = "SLURM_TASKS_PER_NODE";
const LSF_HOSTS: &str = "LSB_MCPU_HOSTS";

/// A batch scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduler {
    /// Slurm: `SLURM_JOB_NODELIST` and `SLURM_TASKS_PER_NODE`.
    Slurm,
    /// PBS or Torque: `PBS_NODEFILE`.
    Pbs,
    /// LSF: `LSB_MCPU_HOSTS`.
    Lsf,
    /// Grid Engine: `PE_HOSTFILE`.
    GridEngine,
}

pub(super) fn allocation(variables: Variables<'_>) -> Result<Option<HostList>> {
    let file = |name| variables(name).map(|path| HostList::read_named_by(name, &path, variables));
    let (scheduler, list) = if let Some(nodes) = variables(NODES) {
        (Scheduler::Slurm, slurm(&nodes, variables(TASKS).as_deref()))
    } else if let Some(list) = file("PBS_NODEFILE") {
        (Scheduler::Pbs, list)
    } else if let Some(hosts) = variables(LSF_HOSTS) {
        (Scheduler::Lsf, lsf(&hosts))
    } else if let Some(list) = file("PE_HOSTFILE") {
        (Scheduler::GridEngine, list)
    } else {
        return Ok(None);
    };
    Ok(Some(HostList { scheduler: Some(scheduler), ..list? }))
}

fn include(listings: &mut Listings<'_>, names: &str, slots: &str) -> Result<()> {
    let mut include = || {
        let (names, slots) = (HostPattern::parse(names)?, listing::count(slots)?);
        listings.include(Listing { line: None, names, slots, details: Host::default() })
    };
    include().map_err(|cause| listings.error(None, cause))
}

fn slurm(nodes: &str, tasks: Option<&str>) -> Result<HostList> {
    let mut listings = Listings::new(NODES);
    for names in pattern::split_list(nodes.trim()) {
        include(&mut listings, names, "1")?;
    }
    let mut list = listings.expand()?;
    if let Some(tasks) = tasks {
        assign_tasks(tasks.trim(), &mut list.entries)
            .map_err(|cause| Error::new(TASKS, None, cause))?;
    }
    Ok(list)
}

/// Gives each node its count from a list such as `2(x3),1`.
fn assign_tasks(tasks: &str, nodes: &mut [SlotRun]) -> Result<(), String> {
    let mismatch = format!("{} does not cover the {} nodes of {NODES}", quote(tasks), nodes.len());
    let mut nodes = nodes.iter_mut();
    let mut total = 0usize;
    for run in tasks.split(',') {
        let repeated = run.strip_suffix(')').and_then(|run| run.split_once("(x"));
        let (slots, times) = repeated.unwrap_or((run, "1"));
        let (slots, times) = (listing::count(slots)?, listing::count(times)?);
        total = total.saturating_add(slots.saturating_mul(times));
        if total > MAX_SLOTS {
            return Err(format!("more than {MAX_SLOTS} slots"));
        }
        for _ in 0..times {
            nodes.next().ok_or_else(|| mismatch.clone())?.slots = slots;
        }
    }
    if nodes.next().is_some() {
        return Err(mismatch);
    }
    Ok(())
}

fn lsf(hosts: &str) -> Result<HostList> {
    let mut listings = Listings::new(LSF_HOSTS);
    let mut words = hosts.split_whitespace();
    while let Some(name) = words.next() {
        let lacking = || listings.error(None, format!("{} has no count of slots", quote(name)));
        let slots = words.next().ok_or_else(lacking)?;
        include(&mut listings, name, slots)?;
    }
    listings.expand()
}
