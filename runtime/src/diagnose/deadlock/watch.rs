//! Decides from successive surveys whether a job has stopped for good.
//!
//! Ranks answer a survey at different moments. But if no rank has done anything between two surveys, there
//! was a moment between them at which all their answers held at once. If every byte sent had been
//! received then, nothing was in flight.

use std::time::Duration;

use super::diagnose;
use super::report::describe_waits;
use crate::Error;
use crate::common::rank_list::RankList;
use crate::common::roster::Roster;
use crate::diagnose::status::{Activity, Detail, Status, Totals};

/// How long a job that may yet go on stands still before the user is told.
const WARN_AFTER: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(crate) struct Watch {
    standstill: Option<Standstill>,
}

struct Standstill {
    fingerprints: Vec<Fingerprint>,
    since: Duration,
    has_warned: bool,
}

/// What changes whenever a rank does anything.
#[derive(PartialEq)]
struct Fingerprint {
    activity: Activity,
    /// Left out for a rank that other things wake, or a ticking timer would hide the standstill.
    passes: Option<u64>,
    bytes: u64,
    publications: u64,
}

pub(crate) enum Finding {
    /// The job may have stopped, which one more survey with [`Detail::Calls`] would show.
    Suspicion,
    Warning(String),
    Deadlock(Error),
}

impl Watch {
    /// Takes the statuses of all ranks, each read after all of the last survey's.
    pub(crate) fn observe(
        &mut self,
        now: Duration,
        roster: &Roster,
        statuses: &[Status],
    ) -> Option<Finding> {
        let activity =
            |status: &Status| if status.has_finished { Activity::Blocked } else { status.activity };
        let totals = Totals::of_job(statuses);
        let is_still = statuses.iter().all(|status| activity(status) != Activity::Running)
            && totals.sent == totals.received;
        if !is_still {
            self.standstill = None;
            return None;
        }
        let fingerprint = |status: &Status| Fingerprint {
            activity: activity(status),
            passes: (activity(status) == Activity::Blocked).then_some(status.passes),
            bytes: status.totals.sent,
            publications: status.publications,
        };
        let fingerprints: Vec<Fingerprint> = statuses.iter().map(fingerprint).collect();
        let unsure = (0..fingerprints.len())
            .filter(|&rank| fingerprints[rank].activity == Activity::Waiting);
        let unsure = RankList(unsure.collect());
        let Some(standstill) =
            self.standstill.as_mut().filter(|earlier| earlier.fingerprints == fingerprints)
        else {
            self.standstill = Some(Standstill { fingerprints, since: now, has_warned: false });
            return unsure.0.is_empty().then_some(Finding::Suspicion);
        };
        let is_proved = unsure.0.is_empty();
        if !is_proved && (now - standstill.since < WARN_AFTER || standstill.has_warned) {
            return None;
        }
        if statuses.iter().any(|status| status.detail < Detail::Calls && !status.has_finished) {
            return Some(Finding::Suspicion);
        }
        if is_proved || roster.aborts_deadlocks() == Ok(true) {
            return Some(Finding::Deadlock(diagnose(roster, statuses)));
        }
        standstill.has_warned = true;
        Some(Finding::Warning(format!(
            "every rank waits and nothing is in flight, but a timer, a task or a thread may yet \
             wake {unsure}, so the job goes on (`--deadlock abort` would end it){}",
            describe_waits(roster, statuses)
        )))
    }
}
