//! Which rank runs where.

use std::collections::HashMap;
use std::fmt;

use super::{Host, HostList, MAX_SLOTS, SlotRun, pattern};
use crate::{Error, Result};

/// The order in which ranks take slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MapBy {
    /// Fill each line's slots before the next line's.
    #[default]
    Slot,
    /// Give one rank to each host in turn, skipping those whose slots are full.
    Host,
}

/// Whether the launcher's own machine runs ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Local {
    /// It is a host like any other, if it is listed.
    #[default]
    Anywhere,
    /// It runs rank 0, listed or not.
    First,
    /// It runs no rank.
    Never,
}

/// How to place a job's ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placing {
    /// How many ranks. The default is one for each slot.
    pub ranks: Option<usize>,
    /// The order in which they take slots.
    pub map_by: MapBy,
    /// What runs on the launcher's machine.
    pub local: Local,
}

/// The host of every rank. It displays as one line per rank: `RANK HOST`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The hosts that have ranks, each once, in order of their lowest rank.
    pub hosts: Vec<Host>,
    /// For each rank, its index in `hosts`.
    pub host_of: Vec<usize>,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (rank, &host) in self.host_of.iter().enumerate() {
            writeln!(f, "{rank} {}", self.hosts[host].name)?;
        }
        Ok(())
    }
}

impl Placement {
    /// Adds the ranks of `other` after these. A host that both have keeps its details from here.
    pub fn append(&mut self, other: &Placement) {
        let key = |host: &Host| pattern::canonical_name(&host.name);
        let mut index_of: HashMap<_, _> = self.hosts.iter().map(key).zip(0..).collect();
        for host in other.host_of.iter().map(|&host| &other.hosts[host]) {
            let index = *index_of.entry(key(host)).or_insert(self.hosts.len());
            if index == self.hosts.len() {
                self.hosts.push(host.clone());
            }
            self.host_of.push(index);
        }
    }
}

impl HostList {
    /// Places ranks in slots, wrapping round when they run out, but never past a host's
    /// `max_slots`. `here` is the name of the launcher's machine.
    pub fn place(&self, placing: &Placing, here: &str) -> Result<Placement> {
        let refuse = |cause: String| Err(Error::new(&self.origin, None, cause));
        if self.is_rankfile() {
            if (placing.map_by, placing.local) != (MapBy::Slot, Local::Anywhere) {
                return refuse("a rankfile places each rank, so no flag can place them".to_owned());
            }
            if placing.ranks.is_some_and(|ranks| ranks > self.cores_of.len()) {
                return refuse(format!("rank {} has no line", self.cores_of.len()));
            }
        }
        let is_here = |host: usize| self.hosts[host].is_machine(here);
        let mut entries = self.entries.clone();
        let mut unlisted = None;
        match placing.local {
            Local::Anywhere => {}
            Local::Never => entries.retain(|entry| !is_here(entry.host)),
            Local::First => match entries.iter().position(|entry| is_here(entry.host)) {
                Some(first) => entries.rotate_left(first),
                None => unlisted = Some(Host::named(here)),
            },
        }
        if entries.is_empty() {
            return refuse("no hosts are left once -nolocal removes this machine".to_owned());
        }
        let mut cycle = match placing.map_by {
            MapBy::Slot => by_slot(&entries),
            MapBy::Host => by_host(&entries, self.hosts.len()),
        };
        let ranks = placing.ranks.unwrap_or(cycle.len());
        if !(1..=MAX_SLOTS).contains(&ranks) {
            return refuse(format!("cannot place {ranks} ranks: a job has 1 to {MAX_SLOTS}"));
        }

        let hosts = Vec::from_iter(unlisted);
        let mut placement = Placement { host_of: vec![0; hosts.len()], hosts };
        let mut index_of = vec![None; self.hosts.len()];
        let mut room: Vec<usize> =
            self.hosts.iter().map(|host| host.max_slots.unwrap_or(usize::MAX)).collect();
        while placement.host_of.len() < ranks {
            if cycle.is_empty() {
                let most = placement.host_of.len();
                return refuse(format!("cannot place {ranks} ranks: max_slots allows {most}"));
            }
            for &host in &cycle {
                if room[host] > 0 && placement.host_of.len() < ranks {
                    room[host] -= 1;
                    let index = *index_of[host].get_or_insert_with(|| {
                        placement.hosts.push(self.hosts[host].clone());
                        placement.hosts.len() - 1
                    });
                    placement.host_of.push(index);
                }
            }
            cycle.retain(|&host| room[host] > 0);
        }
        Ok(placement)
    }
}

/// The host of each slot.
fn by_slot(entries: &[SlotRun]) -> Vec<usize> {
    entries.iter().flat_map(|entry| std::iter::repeat_n(entry.host, entry.slots)).collect()
}

/// The host of each slot, taking one slot of each host in turn.
fn by_host(entries: &[SlotRun], hosts: usize) -> Vec<usize> {
    let mut slots = vec![0; hosts];
    let mut open = Vec::new();
    for entry in entries {
        if slots[entry.host] == 0 {
            open.push(entry.host);
        }
        slots[entry.host] += entry.slots;
    }
    let mut cycle = Vec::new();
    while !open.is_empty() {
        for &host in &open {
            cycle.push(host);
            slots[host] -= 1;
        }
        open.retain(|&host| slots[host] > 0);
    }
    cycle
}
