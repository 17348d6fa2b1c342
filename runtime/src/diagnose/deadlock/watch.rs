//! Decides from successive surveys whether a job has stopped for good.
//!
//! Ranks answer a survey at different moments. But if no rank has stirred between two surveys, there
//! was a moment between them at which all their answers held at once. If every byte sent had been
//! received then, nothing was in flight.

use std::time::Duration;

use super::diagnose;
use super::report::describe_waits;
use crate::Error;
use crate::common::rank_list::RankList;
use crate::common::roster::Roster;
use crate::diagnose::status::{Activity, Status};

/// How long a job that may yet go on stands still before the user is told.
const WARN_AFTER: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(crate) struct Watch {
    standstill: Option<Standstill>,
}

struct Standstill {
    marks: Vec<Mark>,
    since: Duration,
    has_warned: bool,
}

/// What changes whenever a rank does anything.
#[derive(PartialEq)]
struct Mark {
    activity: Activity,
    /// Left out for a rank that other things wake, or a ticking timer would hide the standstill.
    passes: Option<u64>,
    bytes: u64,
}

pub(crate) enum Finding {
    /// The job may have stopped, which one more survey would show.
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
        let links = || statuses.iter().flat_map(|status| &status.traffic);
        let is_still = statuses.iter().all(|status| activity(status) != Activity::Running)
            && links().map(|link| u128::from(link.sent)).sum::<u128>()
                == links().map(|link| u128::from(link.received)).sum();
        if !is_still {
            self.standstill = None;
            return None;
        }
        let mark = |status: &Status| Mark {
            activity: activity(status),
            passes: (activity(status) == Activity::Blocked).then_some(status.passes),
            bytes: status.traffic.iter().fold(0, |bytes, link| bytes.wrapping_add(link.sent)),
        };
        let marks: Vec<Mark> = statuses.iter().map(mark).collect();
        let unsure = (0..marks.len()).filter(|&rank| marks[rank].activity == Activity::Waiting);
        let unsure = RankList(unsure.collect());
        let Some(standstill) = self.standstill.as_mut().filter(|earlier| earlier.marks == marks)
        else {
            self.standstill = Some(Standstill { marks, since: now, has_warned: false });
            return unsure.0.is_empty().then_some(Finding::Suspicion);
        };
        if unsure.0.is_empty() {
            return Some(Finding::Deadlock(diagnose(roster, statuses)));
        }
        if now - standstill.since < WARN_AFTER
            || std::mem::replace(&mut standstill.has_warned, true)
        {
            return None;
        }
        Some(Finding::Warning(format!(
            "every rank waits and nothing is in flight, but a timer, a task or a thread may yet \
             wake {unsure}, so the job goes on{}",
            describe_waits(roster, statuses)
        )))
    }
}
