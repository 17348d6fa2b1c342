//! What a rank is doing, for status and deadlock reports.

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use crate::protocol::peer::Traffic;

/// One rank at one moment. Ranks are the job's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    /// The program's own first, and the oldest of them first.
    pub(crate) waits: Vec<Wait>,
    /// Newest first.
    pub(crate) recent_calls: Vec<CallStatus>,
    pub(crate) traffic: Vec<Traffic>,
    /// The superstep that its latest collective left it in.
    pub(crate) superstep: u64,
    /// How often the program's thread has served its links, which it does whenever it is woken.
    pub(crate) passes: u64,
    /// No byte has reached its kernel that it has not read.
    pub(crate) has_read_all: bool,
    /// This and the rest are for whoever watches the rank to fill in.
    pub(crate) activity: Activity,
    /// For how long it has moved no byte and begun no collective.
    pub(crate) quiet: Duration,
    pub(crate) has_finished: bool,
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

/// The little that a heartbeat looks at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Vitals {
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
    /// What holds the program up, if anything does.
    pub(crate) fn current_wait(&self) -> Option<&Wait> {
        self.waits.first().filter(|wait| !wait.is_background || self.activity != Activity::Running)
    }
}
