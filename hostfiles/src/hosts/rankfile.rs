//! Open MPI's rankfiles: `rank 0=ash slot=1:0-2`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::lines::{normalise_spaces, without_comment};
use super::listing::{self, Listing, Listings};
use super::pattern::{self, HostPattern};
use super::{Host, HostList};
use crate::Result;
use crate::error::quote;

/// Some cores of a host, numbered from 0 as its ranks can use them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CoreRange {
    /// The socket within which `cores` count; without one they count through all sockets.
    pub socket: Option<usize>,
    /// `None` means all of them.
    pub cores: Option<RangeInclusive<usize>>,
}

/// `rank 4` is also a host named `rank` with four slots, so the `=` decides.
pub(super) fn recognises(text: &str) -> bool {
    let mut lines = text.lines().map(|line| normalise_spaces(without_comment(line)));
    lines.find(|line| !line.is_empty()).is_some_and(|line| split_rank(&line).is_some())
}

fn split_rank(line: &str) -> Option<(u64, &str)> {
    let (_, rest) = line.split_once(' ').filter(|(word, _)| word.eq_ignore_ascii_case("rank"))?;
    let (rank, rest) = rest.split_once('=')?;
    Some((pattern::number(rank)?, rest))
}

/// `+nK` names a host by its index in `numbered`.
pub(super) fn parse(text: &str, mut into: Listings<'_>, numbered: &[Host]) -> Result<HostList> {
    let mut ranks = BTreeMap::new();
    for (line, text) in (1..).zip(text.lines()) {
        let text = normalise_spaces(without_comment(text));
        if text.is_empty() {
            continue;
        }
        let fail = |cause: String| into.error(Some(line), cause);
        let (rank, listing, cores) = parse_line(&text, line, numbered).map_err(fail)?;
        if ranks.insert(rank, (listing, cores)).is_some() {
            return Err(fail(format!("rank {rank} has a line already")));
        }
    }
    let mut cores_of = Vec::new();
    for (expected, (rank, (listing, cores))) in (0..).zip(ranks) {
        let line = listing.line;
        if rank != expected {
            return Err(
                into.error(line, format!("rank {rank} has a line, but not rank {expected}"))
            );
        }
        into.include(listing).map_err(|cause| into.error(line, cause))?;
        cores_of.push(cores);
    }
    Ok(HostList { cores_of, ..into.expand()? })
}

fn parse_line(
    text: &str,
    line: usize,
    numbered: &[Host],
) -> Result<(u64, Listing, Vec<CoreRange>), String> {
    let expected = || format!("expected `rank N=HOST slot=CORES`, not {}", quote(text));
    let (rank, rest) = split_rank(text).ok_or_else(expected)?;
    let (host, cores) = match rest.split_once(' ') {
        None => (rest, Vec::new()),
        Some((host, slot)) => {
            let (key, value) = slot.split_once('=').ok_or_else(expected)?;
            if !["slot", "slots"].contains(&&*key.to_ascii_lowercase()) {
                return Err(expected());
            }
            let bad = || format!("{} is not a list of cores, such as 0-3 or 1:0,2", quote(value));
            (host, parse_cores(value).ok_or_else(bad)?)
        }
    };
    let (name, details) = match host.strip_prefix("+n").and_then(pattern::number) {
        Some(index) => {
            let host = numbered.get(index as usize).ok_or_else(|| {
                format!(
                    "{host} counts in a host list, which has {} hosts: give this file as \
                     --rankfile, beside --hostfile or within an allocation",
                    numbered.len()
                )
            })?;
            (&*host.name, Host { name: String::new(), ..host.clone() })
        }
        None => {
            let (user, name) = listing::split_user(host)?;
            (name, Host { user, ..Host::default() })
        }
    };
    let names = HostPattern::parse(name)?;
    if names.count() != 1 {
        return Err(format!("a rank has one host, and {} is several", quote(name)));
    }
    Ok((rank, Listing { line: Some(line), names, slots: 1, details }, cores))
}

/// A socket holds for the items after it, up to a `;` or another socket.
fn parse_cores(text: &str) -> Option<Vec<CoreRange>> {
    let number = |text| usize::try_from(pattern::number(text)?).ok();
    let mut ranges = Vec::new();
    for group in text.split(';') {
        let mut socket = None;
        for mut item in group.split(',') {
            if let Some((own, rest)) = item.split_once(':') {
                (socket, item) = (Some(number(own)?), rest);
            }
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let cores = match item {
                "*" => None,
                _ => Some(Some(number(first)?..=number(last)?).filter(|range| !range.is_empty())?),
            };
            ranges.push(CoreRange { socket, cores });
        }
    }
    Some(ranges)
}
