//! What a rank is doing, for status and deadlock reports.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use crate::protocol::peer::Traffic;
use crate::protocol::unreceived::Unreceived;

/// One rank at one moment. Ranks are the job's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    /// The program's own first, and the oldest of them first.
    pub(crate) waits: Vec<Wait>,
    pub(crate) unreceived: Option<Unreceived>,
    /// Newest first.
    pub(crate) recent_calls: Vec<CallStatus>,
    /// By peer.
    pub(crate) traffic: Vec<Traffic>,
    /// The superstep that its latest collective left it in.
    pub(crate) superstep: u64,
    /// How often the program's thread has served its links, which it does whenever it is woken.
    pub(crate) passes: u64,
    /// No byte has reached it that it has not read.
    pub(crate) has_read_all: bool,
    /// How many publications it has made in shared memory.
    pub(crate) publications: u64,
    /// If the process runs a simulation, how far that has come.
    pub(crate) simulation: Option<String>,
    /// This and the rest are for whoever watches the rank to fill in.
    pub(crate) activity: Activity,
    /// For how long it has moved no byte and begun no collective.
    pub(crate) quiet: Duration,
    pub(crate) has_finished: bool,
    pub(crate) detail: Detail,
    /// The sums of `traffic`, which stay when that is left out.
    pub(crate) totals: Totals,
    pub(crate) stuck_links: Vec<StuckLink>,
}

/// How much of a status is sent to the coordinator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Detail {
    /// Enough to tell whether the job has stopped. Its size does not grow with the job's.
    #[default]
    Summary,
    /// Also the waits and the recent collectives, for a report.
    Calls,
    /// Also the traffic with each peer.
    Pairs,
}

/// Bytes over all links of a rank or a job, as in [`Traffic`]. The sums wrap round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) sent: u64,
    pub(crate) written: u64,
    pub(crate) received: u64,
}

impl Totals {
    pub(crate) fn of_job(statuses: &[Status]) -> Totals {
        let mut sum = Totals::default();
        for Status { totals, .. } in statuses {
            sum.add(totals.sent, totals.written, totals.received);
        }
        sum
    }

    fn add(&mut self, sent: u64, written: u64, received: u64) {
        self.sent = self.sent.wrapping_add(sent);
        self.written = self.written.wrapping_add(written);
        self.received = self.received.wrapping_add(received);
    }
}

/// A link on which the kernel has had bytes to deliver since the last survey, and delivered none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StuckLink {
    pub(crate) peer: usize,
    /// The bytes that the peer has ever acknowledged.
    pub(crate) delivered: u64,
}

/// What can make a rank go on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Activity {
    /// It computes, serves its links, or waits for nothing of the runtime's.
    #[default]
    Running,
    /// It waits for a message, and perhaps for something else as well.
    Waiting,
    /// Nothing but a message can wake it.
    Blocked,
}

/// The few counters that each heartbeat samples.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counters {
    pub(crate) bytes: u64,
    pub(crate) passes: u64,
    /// Its team and number.
    pub(crate) last_call: Option<(u64, u32)>,
    pub(crate) longest_wait: Duration,
}

/// A send or a receive that has not ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub(crate) is_send: bool,
    /// `None` is anyone.
    pub(crate) peer: Option<usize>,
    pub(crate) tag: Option<u32>,
    /// The program's call: this transfer, or the collective that it serves.
    pub(crate) operation: String,
    pub(crate) site: Option<String>,
    pub(crate) superstep: u64,
    pub(crate) call: Option<CallStatus>,
    pub(crate) waited: Duration,
    /// It is part of a non-blocking call, beside which the program may be computing.
    pub(crate) is_background: bool,
    /// The length of the program's own send, if that waits only because its receiver has no room.
    pub(crate) beyond_credit: Option<usize>,
    /// If some waits of the same call in the program are not listed, the counts of them all.
    pub(crate) crowd: Option<WaitCrowd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WaitCrowd {
    pub(crate) waits: usize,
    pub(crate) tags: usize,
}

/// A collective. Ranks that are in step have the same `hash` for one `team` and `number`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CallStatus {
    pub(crate) team: u64,
    pub(crate) number: u32,
    pub(crate) hash: u64,
    /// Its signature and site.
    pub(crate) text: String,
}

impl Status {
    /// Sums up the traffic, and leaves out what `detail` does not ask for.
    pub(crate) fn reduce(mut self, detail: Detail) -> Status {
        self.detail = detail;
        for link in &self.traffic {
            self.totals.add(link.sent, link.written, link.received);
        }
        if detail < Detail::Pairs {
            self.traffic.clear();
        }
        if detail < Detail::Calls {
            self.waits.clear();
            self.recent_calls.clear();
        }
        self
    }

    /// What holds the program up, if anything does.
    pub(crate) fn current_wait(&self) -> Option<&Wait> {
        self.waits.first().filter(|wait| !wait.is_background || self.activity != Activity::Running)
    }
}
