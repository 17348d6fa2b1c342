//! Finds a data network that is cut while the ranks' control connections live.
//!
//! A link is cut if one rank has given its kernel bytes for another, and none is delivered although
//! the other has read all that it was sent. TCP's own timeouts could not tell that: they also fire
//! on a receiver that is only computing.
//!
//! Each rank names a few links on which its kernel is stuck, so a survey costs O(p). The counters of
//! every pair are asked for only if the job's totals show missing bytes that no rank accounts for.

use std::collections::HashMap;
use std::time::Duration;

use super::congestion::Congestion;
use crate::common::roster::Roster;
use crate::common::sorting;
use crate::diagnose::status::{Detail, Status, Totals};
use crate::job::silence;
use crate::{Error, Report};

/// TCP doubles its wait after each loss, so a link resumes up to twice as late as it is mended.
const SLACK: Duration = Duration::from_secs(2);
/// The most pairs of hosts that the error names.
const MOST_PAIRS: usize = 8;

/// A sender and a receiver.
type Pair = (usize, usize);

#[derive(Default)]
pub(super) struct CutDetector {
    stalls: HashMap<Pair, Stall>,
    last_totals: Totals,
    needs_pairs: bool,
}

/// A link that has delivered nothing since its receiver was seen to have read everything.
#[derive(Clone, Copy)]
struct Stall {
    delivered: u64,
    since: Duration,
}

impl CutDetector {
    /// The least that the next survey must ask for.
    pub(super) fn detail(&self) -> Detail {
        if self.needs_pairs { Detail::Pairs } else { Detail::Summary }
    }

    /// Takes the statuses of all ranks.
    pub(super) fn observe(&mut self, now: Duration, statuses: &[Status]) {
        let mut stuck = stuck_by_kernels(statuses);
        let totals = Totals::of_job(statuses);
        self.needs_pairs = stuck.is_empty()
            && totals == self.last_totals
            && totals.written != totals.received
            && statuses.iter().all(|status| status.has_read_all);
        self.last_totals = totals;
        if self.needs_pairs {
            stuck = stuck_by_counters(statuses);
        }
        let earlier = std::mem::take(&mut self.stalls);
        for (pair @ (_, to), delivered) in stuck {
            if let Some(stall) = earlier.get(&pair).filter(|stall| stall.delivered == delivered) {
                self.stalls.insert(pair, *stall);
            } else if statuses.get(to).is_some_and(|receiver| receiver.has_read_all) {
                self.stalls.insert(pair, Stall { delivered, since: now });
            }
        }
    }

    /// The job's error, if a link is cut. `statuses` are those last observed.
    pub(super) fn find_cut(
        &self,
        now: Duration,
        roster: &Roster,
        statuses: &[Status],
        congestion: &Congestion,
        host_timeout: Duration,
    ) -> Option<Error> {
        let timeout = host_timeout + SLACK;
        let hosts = |(from, to): Pair| [roster.host_of[from], roster.host_of[to]];
        let stalls = || self.stalls.iter().filter(|((_, to), _)| statuses[*to].has_read_all);
        let round_trip = congestion.round_trip();
        let lost = stalls().filter(|&(&pair, stall)| {
            let since_busy = now - congestion.busy_at(hosts(pair));
            silence::is_lost(timeout, now - stall.since, since_busy, round_trip)
        });
        let (&(from, to), stall) = lost.min_by_key(|&(pair, _)| pair)?;
        let long = stalls().filter(|(_, stall)| now - stall.since >= timeout / 2);
        let ends = long.map(|(&pair, _)| hosts(pair)).map(|[a, b]| (a.min(b), a.max(b)));
        let cut_hosts = sorting::distinct(ends);
        let name = |host: usize| &roster.hosts[host].name;
        let cut_hosts =
            cut_hosts.iter().take(MOST_PAIRS).map(|&(a, b)| format!("{} and {}", name(a), name(b)));
        Some(Error::Lost(Report::new(format!(
            "{} cannot reach each other: what rank {from} on {} sent to rank {to} on {} has not \
             arrived in {} s, although both ranks are alive",
            cut_hosts.collect::<Vec<_>>().join(", "),
            roster.host(from).name,
            roster.host(to).name,
            (now - stall.since).as_secs(),
        ))))
    }
}

/// The links that their senders name as stuck, each with the bytes that it has delivered.
fn stuck_by_kernels(statuses: &[Status]) -> Vec<(Pair, u64)> {
    let mut stuck = Vec::new();
    for (rank, status) in statuses.iter().enumerate() {
        stuck.extend(status.stuck_links.iter().map(|link| ((rank, link.peer), link.delivered)));
    }
    stuck
}

/// The links to which more was written than has been read, each with the bytes that were read.
fn stuck_by_counters(statuses: &[Status]) -> Vec<(Pair, u64)> {
    let mut received = HashMap::new();
    for (rank, status) in statuses.iter().enumerate() {
        received.extend(status.traffic.iter().map(|link| ((link.peer, rank), link.received)));
    }
    let mut stuck = Vec::new();
    for (rank, status) in statuses.iter().enumerate() {
        for link in &status.traffic {
            let pair = (rank, link.peer);
            let delivered = received.get(&pair).copied().unwrap_or(0);
            if link.written > delivered {
                stuck.push((pair, delivered));
            }
        }
    }
    stuck
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::roster::Host;
    use crate::diagnose::status::Traffic;

    /// Surveys two ranks once a second, where rank 1 lacks 40 bytes that rank 0's kernel takes for
    /// delivered. Returns how many surveys asked for pairs, and the second and text of the error.
    fn survey_missing_bytes(receiver_has_read_all: bool) -> (usize, Option<(u64, String)>) {
        let hosts = ["ash", "elm"].map(|name| Host { name: name.into(), ..Host::default() });
        let roster = Roster { host_of: vec![0, 1], hosts: hosts.into(), ..Roster::default() };
        let status = |peer, written, received, has_read_all| Status {
            traffic: vec![Traffic { peer, sent: written, written, received }],
            has_read_all,
            ..Status::default()
        };
        let mut detector = CutDetector::default();
        let mut with_pairs = 0;
        for second in 1..100 {
            let (now, detail) = (Duration::from_secs(second), detector.detail());
            with_pairs += usize::from(detail == Detail::Pairs);
            let statuses = [status(1, 100, 0, true), status(0, 0, 60, receiver_has_read_all)]
                .map(|status| status.reduce(detail));
            detector.observe(now, &statuses);
            let timeout = Duration::from_secs(10);
            let cut = detector.find_cut(now, &roster, &statuses, &Congestion::default(), timeout);
            if let Some(error) = cut {
                return (with_pairs, Some((second, error.to_string())));
            }
        }
        (with_pairs, None)
    }

    #[test]
    fn bytes_that_vanish_after_their_acknowledgement_are_found_through_the_totals() {
        let (second, text) = survey_missing_bytes(true).1.unwrap();
        assert!((10..=20).contains(&second), "{second}");
        assert!(text.starts_with("ash and elm cannot reach each other: what rank 0"), "{text}");
    }

    #[test]
    fn a_receiver_that_computes_is_not_cut_off_and_costs_no_pairs() {
        assert_eq!(survey_missing_bytes(false), (0, None));
    }
}
