//! Lists of hosts, from a file, a flag or a scheduler.

mod lines;
mod listing;
mod oxford;
mod pattern;
mod placement;
mod scheduler;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

pub use placement::{Local, MapBy, Placement, Placing};
pub use scheduler::Scheduler;

use crate::{Result, text};
use listing::Listings;

const MAX_BYTES: usize = 16 << 20;

/// The most hosts, slots or ranks that a list may have.
pub(crate) const MAX_SLOTS: usize = 1_000_000;

/// Looks up an environment variable: `&|name| std::env::var(name).ok()`.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A machine, and how to reach it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Host {
    /// Its name or address, as first spelled. It never begins with `-` or holds shell characters.
    pub name: String,
    /// Whom to log in as.
    pub user: Option<String>,
    /// The port of its remote shell.
    pub port: Option<u16>,
    /// The name or address to use for data.
    pub adapter: Option<String>,
    /// `BSPTCP_*` variables to set for its ranks.
    pub variables: BTreeMap<String, String>,
    /// The most ranks that it may be given.
    pub max_slots: Option<usize>,
}

impl Host {
    fn named(name: &str) -> Host {
        Host { name: name.to_owned(), ..Host::default() }
    }

    /// Whether this is the machine that calls itself `here`, judging by names alone: `localhost`, a
    /// loopback address, the same name, or the same name without its domain.
    pub fn is_machine(&self, here: &str) -> bool {
        if let Ok(address) = self.name.parse::<IpAddr>() {
            return address.is_loopback() || self.name == here;
        }
        let shortens_to = |long: &str, short: &str| {
            long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short))
        };
        shortens_to(&self.name, "localhost")
            || self.name.eq_ignore_ascii_case(here)
            || shortens_to(&self.name, here)
            || shortens_to(here, &self.name)
    }
}

/// Consecutive slots on one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct SlotRun {
    host: usize,
    slots: usize,
}

/// Hosts and their slots, in the order in which ranks fill them. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostList {
    origin: String,
    scheduler: Option<Scheduler>,
    hosts: Vec<Host>,
    entries: Vec<SlotRun>,
}

impl HostList {
    /// Reads a host file in any of the known forms.
    pub fn read(path: &Path, variables: Variables<'_>) -> Result<HostList> {
        HostList::parse(&text::read(path, MAX_BYTES)?, &path.display().to_string(), variables)
    }

    /// Reads the contents of a host file, which errors call `origin`.
    pub fn parse(bytes: &[u8], origin: &str, variables: Variables<'_>) -> Result<HostList> {
        let text = text::decode(bytes, origin, MAX_BYTES)?;
        let mut listings = Listings::new(origin);
        if oxford::recognises(&text) {
            oxford::parse(&text, variables, &mut listings)?;
        } else {
            for (index, line) in text.lines().enumerate() {
                lines::parse(line, Some(index + 1), &mut listings)?;
            }
        }
        listings.expand()
    }

    /// Reads the value of `--hosts`, such as `a,me@b:2,n[1-4]`.
    pub fn from_names(names: &str) -> Result<HostList> {
        let mut listings = Listings::new("--hosts");
        for line in names.lines() {
            lines::parse(line, None, &mut listings)?;
        }
        listings.expand()
    }

    /// One host, with at least one slot.
    pub fn single(name: &str, slots: usize) -> HostList {
        HostList::uniform(name, [name], slots)
    }

    /// Distinct hosts with the same number of slots.
    pub(crate) fn uniform<'a>(
        origin: &str,
        names: impl IntoIterator<Item = &'a str>,
        slots: usize,
    ) -> HostList {
        let hosts: Vec<Host> = names.into_iter().map(Host::named).collect();
        let slots = slots.clamp(1, MAX_SLOTS);
        let entries = (0..hosts.len()).map(|host| SlotRun { host, slots }).collect();
        HostList { origin: origin.to_owned(), scheduler: None, hosts, entries }
    }

    /// The hosts to use when the user names none: a scheduler's allocation, else the file that
    /// `BSPTCP_HOSTNAMES` names, else `~/.bsptcphosts` if it exists.
    pub fn discover(variables: Variables<'_>) -> Result<Option<HostList>> {
        let variables = &|name: &str| variables(name).filter(|value| !value.is_empty());
        if let Some(allocation) = scheduler::allocation(variables)? {
            return Ok(Some(allocation));
        }
        if let Some(path) = variables("BSPTCP_HOSTNAMES") {
            return HostList::read_named_by("BSPTCP_HOSTNAMES", &path, variables).map(Some);
        }
        variables("HOME")
            .map(|home| Path::new(&home).join(".bsptcphosts"))
            .filter(|path| path.symlink_metadata().is_ok())
            .map(|path| HostList::read(&path, variables))
            .transpose()
    }

    /// The user may not know that the variable is set, so an unreadable file's error names it.
    fn read_named_by(variable: &str, path: &str, variables: Variables<'_>) -> Result<HostList> {
        let bytes = text::read(Path::new(path), MAX_BYTES)
            .map_err(|error| crate::Error::new(variable, None, error))?;
        HostList::parse(&bytes, path, variables)
    }

    /// The file, flag or variable that the list came from.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The scheduler that allocated these hosts, if one did.
    pub fn scheduler(&self) -> Option<Scheduler> {
        self.scheduler
    }

    /// Each host once, in order of first mention.
    pub fn hosts(&self) -> &[Host] {
        &self.hosts
    }

    /// The slots of all hosts together.
    pub fn slots(&self) -> usize {
        self.entries.iter().map(|entry| entry.slots).sum()
    }

    /// Makes ranks fill the least loaded hosts first. Hosts with equal loads keep their order.
    pub fn sort_by_load(&mut self, load: impl FnMut(&Host) -> f64) {
        let loads: Vec<f64> = self.hosts.iter().map(load).collect();
        self.entries.sort_by(|a, b| loads[a.host].total_cmp(&loads[b.host]));
    }
}
