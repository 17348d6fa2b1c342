//! What every form of host list is parsed into. Ranges are expanded only after the total number of
//! slots has been checked against the limit.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use super::pattern::{self, HostPattern};
use super::{Host, HostList, MAX_SLOTS, SlotRun};
use crate::error::quote;
use crate::{Error, Result};

/// Each mention of an Oxford host adds its own `ncpus`, so they need not agree.
pub(super) const NCPUS: &str = "BSPTCP_NCPUS";

/// One item of a host list: a name or a range of names, and what is given for them.
pub(super) struct Listing {
    pub(super) line: Option<usize>,
    pub(super) names: HostPattern,
    pub(super) slots: usize,
    /// The user, port and other details. Its name is empty.
    pub(super) details: Host,
}

pub(super) struct Listings<'a> {
    origin: &'a str,
    included: Vec<Listing>,
    excluded: Vec<HostPattern>,
    total: usize,
}

impl<'a> Listings<'a> {
    pub(super) fn new(origin: &'a str) -> Self {
        Listings { origin, included: Vec::new(), excluded: Vec::new(), total: 0 }
    }

    pub(super) fn error(&self, line: Option<usize>, cause: impl Display) -> Error {
        Error::new(self.origin, line, cause)
    }

    pub(super) fn include(&mut self, listing: Listing) -> Result<(), String> {
        self.count(listing.names.count().saturating_mul(listing.slots))?;
        self.included.push(listing);
        Ok(())
    }

    pub(super) fn exclude(&mut self, names: HostPattern) -> Result<(), String> {
        self.count(names.count())?;
        self.excluded.push(names);
        Ok(())
    }

    fn count(&mut self, slots: usize) -> Result<(), String> {
        self.total = self.total.saturating_add(slots);
        if self.total > MAX_SLOTS {
            return Err(format!("more than {MAX_SLOTS} hosts or slots"));
        }
        Ok(())
    }

    pub(super) fn expand(self) -> Result<HostList> {
        let excluded = self.excluded.iter().flat_map(HostPattern::names);
        let excluded: HashSet<String> =
            excluded.map(|name| pattern::canonical_name(&name)).collect();
        let mut index_of = HashMap::with_capacity(self.included.len());
        let mut hosts = Vec::new();
        let mut slots_of = Vec::new();
        let mut entries = Vec::new();
        for listing in &self.included {
            for name in listing.names.names() {
                let canonical_name = pattern::canonical_name(&name);
                if excluded.contains(&canonical_name) {
                    continue;
                }
                let host = *index_of.entry(canonical_name).or_insert(hosts.len());
                if host == hosts.len() {
                    hosts.push(Host { name, ..Host::default() });
                    slots_of.push(0);
                }
                slots_of[host] += listing.slots;
                merge(&mut hosts[host], &listing.details, slots_of[host]).map_err(|cause| {
                    self.error(listing.line, format!("{} {cause}", hosts[host].name))
                })?;
                entries.push(SlotRun { host, slots: listing.slots });
            }
        }
        if hosts.is_empty() {
            let why = if self.included.is_empty() { "are listed" } else { "are left after `^`" };
            return Err(self.error(None, format!("no hosts {why}")));
        }
        Ok(HostList::new(self.origin, hosts, entries))
    }
}

/// A host gets one login, so its mentions must not contradict one another.
fn merge(host: &mut Host, details: &Host, slots: usize) -> Result<(), String> {
    set_once("user", &mut host.user, details.user.clone())?;
    set_once("port", &mut host.port, details.port)?;
    set_once("adapter", &mut host.adapter, details.adapter.clone())?;
    set_once("max_slots", &mut host.max_slots, details.max_slots)?;
    for (name, value) in &details.variables {
        let known = host.variables.entry(name.clone()).or_insert_with(|| value.clone());
        if known != value && name != NCPUS {
            return Err(conflict(name, known, value));
        }
    }
    match host.max_slots {
        Some(most) if slots > most => Err(format!("has {slots} slots, but max_slots={most}")),
        _ => Ok(()),
    }
}

/// Sets a value that may be given again, but not differently.
pub(super) fn set_once<T: PartialEq + Display>(
    what: &str,
    known: &mut Option<T>,
    given: Option<T>,
) -> Result<(), String> {
    match (&known, given) {
        (Some(known), Some(given)) if *known != given => return Err(conflict(what, known, &given)),
        (None, given) => *known = given,
        _ => {}
    }
    Ok(())
}

fn conflict(what: &str, first: &impl Display, second: &impl Display) -> String {
    let (first, second) = (quote(&first.to_string()), quote(&second.to_string()));
    format!("is given both {first} and {second} as its {what}")
}

/// A number of slots.
pub(super) fn count(text: &str) -> Result<usize, String> {
    let digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match text.parse() {
        _ if !digits => Err(format!("{} is not a count of slots", quote(text))),
        Ok(0) => Err("a count of 0 slots: remove the host or comment it out".to_owned()),
        parsed => Ok(parsed.unwrap_or(usize::MAX)),
    }
}

/// A login name. Directory services make names such as `me@example.org` and `CAMPUS+me`.
pub(super) fn user(text: &str) -> Result<String, String> {
    pattern::check_word("user name", text, text, "@+")?;
    Ok(text.to_owned())
}

/// Splits `user@host`.
pub(super) fn split_user(text: &str) -> Result<(Option<String>, &str), String> {
    match text.rsplit_once('@') {
        Some((name, host)) => Ok((Some(user(name)?), host)),
        None => Ok((None, text)),
    }
}
