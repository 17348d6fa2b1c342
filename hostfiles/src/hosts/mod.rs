//! Lists of hosts, from a file, a flag or a scheduler.

mod charm;
mod lines;
mod listing;
mod oxford;
mod pattern;
mod placement;
mod rankfile;
mod scheduler;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

pub use placement::{Local, MapBy, Placement, Placing};
pub use rankfile::CoreRange;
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
    /// Whether [`HostList::mark_own`] has found it to be the launcher's machine.
    is_own: bool,
}

impl Host {
    fn named(name: &str) -> Host {
        Host { name: name.to_owned(), ..Host::default() }
    }

    /// Whether this is the machine that calls itself `here`: `localhost`, a loopback address, that
    /// name with or without its domain, or a host that has been [marked](HostList::mark_own).
    pub fn is_machine(&self, here: &str) -> bool {
        let mut names = vec![here, "localhost", "localhost.localdomain"];
        names.extend(here.split('.').next().filter(|_| here.parse::<IpAddr>().is_err()));
        self.is_own
            || self.name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
            || names.iter().any(|name| name.eq_ignore_ascii_case(&self.name))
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
    /// A rankfile's cores for each rank, and empty for any other list.
    cores_of: Vec<Vec<CoreRange>>,
}

impl HostList {
    fn new(origin: &str, hosts: Vec<Host>, entries: Vec<SlotRun>) -> HostList {
        HostList {
            origin: origin.to_owned(),
            scheduler: None,
            hosts,
            entries,
            cores_of: Vec::new(),
        }
    }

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
        } else if rankfile::recognises(&text) {
            return rankfile::parse(&text, listings, &[]);
        } else if charm::recognises(&text) {
            charm::parse(&text, &mut listings)?;
        } else {
            for (index, line) in text.lines().enumerate() {
                lines::parse(line, Some(index + 1), &mut listings)?;
            }
        }
        listings.expand()
    }

    /// Reads a rankfile, in which `+n0` is the first of these hosts.
    pub fn read_rankfile(&self, path: &Path) -> Result<HostList> {
        let (bytes, origin) = (text::read(path, MAX_BYTES)?, path.display().to_string());
        let text = text::decode(&bytes, &origin, MAX_BYTES)?;
        let list = rankfile::parse(&text, Listings::new(&origin), &self.hosts)?;
        Ok(HostList { scheduler: self.scheduler, ..list })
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
        let (mut hosts, mut places) = (Vec::new(), std::collections::HashMap::new());
        let entry = |name| {
            let host = *places.entry(name).or_insert(hosts.len());
            hosts.extend((host == hosts.len()).then(|| Host::named(name)));
            SlotRun { host, slots: slots.clamp(1, MAX_SLOTS) }
        };
        let entries = names.into_iter().map(entry).collect();
        HostList::new(origin, hosts, entries)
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

    /// The cores to which a rankfile ties `rank`, if any.
    pub fn cores_of(&self, rank: usize) -> &[CoreRange] {
        self.cores_of.get(rank).map_or(&[], Vec::as_slice)
    }

    /// Whether it gives each rank its host.
    pub fn is_rankfile(&self) -> bool {
        !self.cores_of.is_empty()
    }

    /// Takes the hosts for which `is_own` holds to be the launcher's machine.
    pub fn mark_own(&mut self, mut is_own: impl FnMut(&Host) -> bool) {
        for host in &mut self.hosts {
            host.is_own = is_own(host);
        }
    }

    /// Gives every host this many slots, in place of those that it was listed with.
    pub fn set_slots(&mut self, slots: usize) -> Result<()> {
        if !(1..=MAX_SLOTS).contains(&slots.saturating_mul(self.hosts.len())) {
            let cause = format!("{slots} ranks a host are not 1 to {MAX_SLOTS} in all");
            return Err(crate::Error::new(&self.origin, None, cause));
        }
        self.entries = (0..self.hosts.len()).map(|host| SlotRun { host, slots }).collect();
        Ok(())
    }

    /// Makes ranks fill the least loaded hosts first. Hosts with equal loads keep their order.
    pub fn sort_by_load(&mut self, load: impl FnMut(&Host) -> f64) {
        let loads: Vec<f64> = self.hosts.iter().map(load).collect();
        self.entries.sort_by(|a, b| loads[a.host].total_cmp(&loads[b.host]));
    }
}
