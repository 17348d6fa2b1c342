//! Statuses in words, with similar ranks on one line.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt::Write;
use std::time::Duration;

use crate::common::error::shown_superstep;
use crate::common::rank_list::RankList;
use crate::common::roster::Roster;
use crate::common::sorting;
use crate::diagnose::status::{Status, Wait};
use crate::protocol::calls::{FINISH, called};
use crate::protocol::credit::Credit;
use crate::{Error, Report};

/// The most lines in a report.
const LINES: usize = 32;
/// The most hosts, or differing waits, that one line spells out.
const ITEMS: usize = 8;

/// The error of a job in which every rank waits for good. `statuses` are by rank.
pub(crate) fn diagnose(roster: &Roster, statuses: &[Status]) -> Error {
    let waits = describe_waits(roster, statuses);
    match mismatch(statuses) {
        Some(cause) => Error::Mismatch(Report::new(format!("deadlock: {cause}{waits}"))),
        None => Error::Deadlock(Report::new(format!(
            "deadlock: every rank waits, and nothing is in flight{waits}{}",
            explain_blocked_send(statuses).unwrap_or_default()
        ))),
    }
}

/// Many programs work only while their sends are buffered, and their authors do not know it.
fn explain_blocked_send(statuses: &[Status]) -> Option<String> {
    let (rank, length) = statuses.iter().enumerate().find_map(|(rank, status)| {
        Some((rank, status.waits.iter().find(|wait| !wait.is_background)?.beyond_credit?))
    })?;
    let Credit { bytes, messages } = Credit::window(statuses.len());
    let room = match bytes >> 10 {
        kibibytes @ ..2048 => format!("{kibibytes} KiB"),
        kibibytes => format!("{} MiB", kibibytes >> 10),
    };
    Some(format!(
        "\nThe send of {length} bytes by rank {rank} cannot be buffered: in this job a rank keeps \
         about {room}, or {messages} messages, from each sender until it receives them. Post the receive \
         first, or send without blocking."
    ))
}

/// Frames reveal most mismatches, but not one in which every rank begins by receiving.
fn mismatch(statuses: &[Status]) -> Option<String> {
    let mut seen = HashMap::new();
    for (rank, status) in statuses.iter().enumerate() {
        let pending = status.waits.iter().filter_map(|wait| wait.call.as_ref());
        for call in status.recent_calls.iter().rev().chain(pending) {
            let (first, theirs) = *seen.entry((call.team, call.number)).or_insert((rank, call));
            if theirs.hash != call.hash {
                let is_alike = theirs.text == call.text;
                let hint = if is_alike {
                    "; their block sizes, operators or algorithms differ"
                } else {
                    ""
                };
                let (theirs, ours) = (&theirs.text, &call.text);
                return Some(format!(
                    "{}, but {}{hint}",
                    called(first, theirs),
                    called(rank, ours)
                ));
            }
        }
    }
    None
}

/// A call, as the program's author knows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PendingCall<'a> {
    superstep: Option<u64>,
    operation: &'a str,
    site: Option<&'a str>,
}

impl PendingCall<'_> {
    fn of(wait: &Wait) -> PendingCall<'_> {
        PendingCall {
            superstep: shown_superstep(&wait.operation, wait.superstep),
            operation: &wait.operation,
            site: wait.site.as_deref(),
        }
    }

    /// What follows the ranks that are in it.
    fn when(&self) -> String {
        self.superstep.map(|superstep| format!(", superstep {superstep}")).unwrap_or_default()
    }

    fn describe(&self) -> String {
        if (self.operation, self.site) == (FINISH, None) {
            return "after the program returned".to_owned();
        }
        let site = self.site.map(|site| format!(" at {site}")).unwrap_or_default();
        format!("in {}{site}", self.operation)
    }
}

/// One line, after a line break, for each call that ranks wait in. The smallest groups come first.
pub(super) fn describe_waits(roster: &Roster, statuses: &[Status]) -> String {
    let mut waits: Vec<(PendingCall<'_>, usize, &Wait)> = Vec::new();
    for (rank, status) in statuses.iter().enumerate() {
        waits.extend(status.waits.iter().map(|wait| (PendingCall::of(wait), rank, wait)));
    }
    let mut calls = Vec::new();
    for waits in groups(&mut waits, |a, b| a.0.cmp(&b.0)) {
        let of_rank = |waits: &[(_, usize, &Wait)]| {
            (waits[0].1, awaited(&Vec::from_iter(waits.iter().map(|&(.., wait)| wait))))
        };
        calls.push((waits[0].0, Vec::from_iter(waits.chunk_by(|a, b| a.1 == b.1).map(of_rank))));
    }
    sorting::sort_by_key(&mut calls, |(_, ranks)| ranks.len());
    let describe = |(call, mut ranks): (PendingCall<'_>, Vec<(usize, String)>)| {
        let numbers = |ranks: &[(usize, String)]| ranks.iter().map(|&(rank, _)| rank).collect();
        let who = who(roster, numbers(&ranks));
        let mut by_awaited = groups(&mut ranks, |a, b| a.1.cmp(&b.1));
        sorting::sort_by_key(&mut by_awaited, |ranks| ranks[0].0);
        let clauses = by_awaited.into_iter().map(|ranks| {
            let verb = if ranks.len() == 1 { "waits" } else { "wait" };
            format!("{} {verb} {}", RankList(numbers(ranks)), ranks[0].1)
        });
        format!("{who}{}, {}: {}", call.when(), call.describe(), list(clauses, "; "))
    };
    let idle: Vec<usize> =
        (0..statuses.len()).filter(|&rank| statuses[rank].waits.is_empty()).collect();
    let idle = (!idle.is_empty()).then(|| {
        let has_finished = idle.iter().all(|&rank| statuses[rank].has_finished);
        format!(
            "{}: {}",
            who(roster, idle),
            if has_finished { "finished" } else { "no call is pending" }
        )
    });
    let unreceived = statuses.iter().enumerate().filter_map(|(rank, status)| {
        Some(format!("rank {rank} has not received {}", status.unreceived.as_ref()?))
    });
    let unreceived = at_most(ITEMS, unreceived).into_iter();
    lines(calls.into_iter().map(describe).chain(idle)) + &lines(unreceived)
}

/// Whom one rank waits for in one call.
fn awaited(waits: &[&Wait]) -> String {
    let peers = |is_send: bool| {
        let peers = waits.iter().filter(|wait| wait.is_send == is_send).map(|wait| wait.peer);
        let peers = peers.collect::<Option<Vec<usize>>>();
        match peers {
            None => Some("any rank".to_owned()),
            Some(peers) if peers.is_empty() => None,
            Some(peers) => Some(RankList(sorting::distinct(peers)).to_string()),
        }
    };
    let senders = peers(false).map(|peers| format!("for {peers}"));
    let receivers = peers(true).map(|peers| format!("for {peers} to receive"));
    let mut text = senders.into_iter().chain(receivers).collect::<Vec<_>>().join(" and ");
    // A collective's tags mean nothing to the program's author.
    let tags = waits.iter().filter(|wait| wait.call.is_none()).filter_map(|wait| wait.tag);
    let tags = sorting::distinct(tags);
    let crowd = waits.iter().find_map(|wait| wait.crowd);
    if !tags.is_empty() {
        let mut shown = Vec::from_iter(tags.iter().take(ITEMS).map(u32::to_string));
        let more = crowd.map_or(0, |crowd| crowd.tags).max(tags.len()) - shown.len();
        shown.extend((more > 0).then(|| format!("and {more} more")));
        let _ = write!(text, " (tag {})", shown.join(", "));
    }
    if let Some(crowd) = crowd.filter(|crowd| crowd.waits > waits.len()) {
        let _ = write!(text, ", in {} pending calls", crowd.waits);
    }
    text
}

/// What a group of ranks does, in the order in which groups are shown.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RankGroup<'a> {
    Unknown(&'a str),
    Computing { superstep: u64 },
    Calling(PendingCall<'a>),
    Finished,
}

/// What each rank does, stragglers first. A rank without a status comes with the reason.
pub(crate) fn overview(roster: &Roster, statuses: &[Result<&Status, &str>]) -> String {
    if let [Ok(Status { simulation: Some(simulation), .. })] = statuses {
        return format!("status: {simulation}");
    }
    let mut ranks = Vec::new();
    for (rank, status) in statuses.iter().enumerate() {
        let (group, time) = match status {
            Err(reason) => (RankGroup::Unknown(reason), Duration::ZERO),
            Ok(status) if status.has_finished => (RankGroup::Finished, Duration::ZERO),
            Ok(status) => match status.current_wait() {
                Some(wait) => (RankGroup::Calling(PendingCall::of(wait)), wait.waited),
                None => (RankGroup::Computing { superstep: status.superstep }, status.quiet),
            },
        };
        ranks.push((group, rank, time));
    }
    let describe = |ranks: &[(RankGroup<'_>, usize, Duration)]| {
        let seconds =
            |time: Option<Duration>| format!("{:.1}", time.unwrap_or_default().as_secs_f64());
        let times = || ranks.iter().map(|&(.., time)| time);
        let (least, most) = (seconds(times().min()), seconds(times().max()));
        let time = if least == most { most } else { format!("{least} to {most}") };
        let who = who(roster, ranks.iter().map(|&(_, rank, _)| rank).collect());
        match ranks[0].0 {
            RankGroup::Unknown(reason) => format!("{who}: {reason}"),
            RankGroup::Computing { superstep } => {
                format!("{who}, superstep {superstep}: computing for {time} s")
            }
            RankGroup::Calling(call) => {
                format!("{who}{}: {} for {time} s", call.when(), call.describe())
            }
            RankGroup::Finished => format!("{who}: finished"),
        }
    };
    let groups = groups(&mut ranks, |a, b| a.0.cmp(&b.0));
    format!("status, stragglers first:{}", lines(groups.into_iter().map(describe)))
}

/// The runs of equal items, after a stable sort.
fn groups<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) -> Vec<&[T]> {
    sorting::sort_by(items, &compare);
    items.chunk_by(|a, b| compare(a, b).is_eq()).collect()
}

fn who(roster: &Roster, ranks: Vec<usize>) -> String {
    let hosts = sorting::distinct(ranks.iter().map(|&rank| roster.host_of[rank]));
    let hosts = hosts.into_iter().filter_map(|host| Some(roster.hosts.get(host)?.name.clone()));
    format!("{} on {}", RankList(ranks), list(hosts, ", "))
}

fn list(items: impl Iterator<Item = String>, separator: &str) -> String {
    at_most(ITEMS, items).join(separator)
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    at_most(LINES, lines).iter().flat_map(|line| ["\n  ", line]).collect()
}

fn at_most(limit: usize, mut items: impl Iterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<String> = items.by_ref().take(limit).collect();
    let more = items.count();
    if more > 0 {
        shown.push(format!("and {more} more"));
    }
    shown
}
