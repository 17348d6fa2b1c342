//! Finds a data network that is cut while the ranks' control connections live.
//!
//! A link is cut if one rank has given its kernel bytes for another, and none arrives although the
//! other has read all that it was sent. That costs no traffic, and TCP's own timeouts could not do
//! it: they also fire on a receiver that is only computing.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::Error;
use crate::Report;
use crate::common::roster::Roster;
use crate::diagnose::status::Status;

/// TCP doubles its wait after each loss, so a link resumes up to twice as late as it is mended.
const SLACK: Duration = Duration::from_secs(2);
/// A host that moves this many bytes between two surveys may be starving one of its links.
const BUSY: u64 = 16 << 10;
/// How many times the usual patience a link of a busy host is given.
const STARVATION: u32 = 6;
const MOST_PAIRS: usize = 8;

#[derive(Default)]
pub(super) struct Cuts {
    /// By sender and receiver.
    lags: HashMap<(usize, usize), Lag>,
    /// By host, the bytes that had crossed to or from it at the last survey.
    moved: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Lag {
    received: u64,
    since: Duration,
    /// Since when neither host has been busy.
    quiet_since: Duration,
}

impl Cuts {
    pub(super) fn observe(
        &mut self,
        now: Duration,
        roster: &Roster,
        statuses: &[Status],
        host_timeout: Duration,
    ) -> Option<Error> {
        let links = || {
            let by_rank = statuses.iter().enumerate();
            let links = by_rank
                .flat_map(|(rank, status)| status.traffic.iter().map(move |link| (rank, link)));
            links.filter(|(_, link)| link.peer < statuses.len())
        };
        let mut moved = vec![0u64; roster.hosts.len()];
        let mut arrived = HashMap::new();
        for (rank, link) in links() {
            arrived.insert((link.peer, rank), link.received);
            let hosts = [roster.host_of[rank], roster.host_of[link.peer]];
            for host in hosts.into_iter().filter(|_| hosts[0] != hosts[1]) {
                moved[host] = moved[host].wrapping_add(link.received);
            }
        }
        let is_busy = |rank: usize| {
            let host = roster.host_of[rank];
            self.moved.get(host).is_some_and(|&before| moved[host].wrapping_sub(before) >= BUSY)
        };
        let mut lags = HashMap::new();
        for (from, link) in links() {
            let pair = (from, link.peer);
            let received = arrived.get(&pair).copied().unwrap_or(0);
            if link.written > received {
                let earlier = self.lags.get(&pair).filter(|lag| lag.received == received);
                let mut lag =
                    earlier.copied().unwrap_or(Lag { received, since: now, quiet_since: now });
                if is_busy(from) || is_busy(link.peer) {
                    lag.quiet_since = now;
                }
                lags.insert(pair, lag);
            }
        }
        (self.lags, self.moved) = (lags, moved);
        self.verdict(now, roster, statuses, host_timeout + SLACK)
    }

    fn verdict(
        &self,
        now: Duration,
        roster: &Roster,
        statuses: &[Status],
        patience: Duration,
    ) -> Option<Error> {
        let starved = || self.lags.iter().filter(|((_, to), _)| statuses[*to].has_read_all);
        let is_cut = |lag: &Lag| {
            now - lag.quiet_since >= patience || now - lag.since >= patience * STARVATION
        };
        let (&(from, to), lag) =
            starved().filter(|(_, lag)| is_cut(lag)).min_by_key(|&(pair, _)| pair)?;
        let pairs =
            starved().filter(|(_, lag)| now - lag.since >= patience / 2).map(|(&(from, to), _)| {
                let (from, to) = (roster.host_of[from], roster.host_of[to]);
                (from.min(to), from.max(to))
            });
        let name = |host: usize| &roster.hosts[host].name;
        let pairs: BTreeSet<(usize, usize)> = pairs.collect();
        let pairs =
            pairs.iter().take(MOST_PAIRS).map(|&(a, b)| format!("{} and {}", name(a), name(b)));
        Some(Error::Lost(Report::new(format!(
            "{} cannot reach each other: what rank {from} on {} sent to rank {to} on {} has not \
             arrived in {} s, although both ranks are alive",
            pairs.collect::<Vec<_>>().join(", "),
            roster.host(from).name,
            roster.host(to).name,
            (now - lag.since).as_secs(),
        ))))
    }
}
