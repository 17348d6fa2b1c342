//! What a rank is doing, for status and deadlock reports.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::message::ledger::{CallRecord, spelling};
use crate::message::operation::Operation;
use crate::rank::Rank;

/// How many of a rank's latest collectives a status lists.
const RECENT_CALLS: usize = 32;

/// One rank at one moment. Ranks are the job's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    pub(crate) waits: Vec<Wait>,
    /// Newest first.
    pub(crate) recent_calls: Vec<CallStatus>,
    pub(crate) traffic: Vec<Traffic>,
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

/// The bytes that a link has carried, or is about to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub(crate) peer: usize,
    pub(crate) sent: u64,
    pub(crate) received: u64,
}

impl Rank {
    pub(crate) fn status(&self) -> Status {
        let (engine, now) = (self.engine(), self.clock.now());
        Status {
            waits: engine
                .operations
                .iter()
                .map(|(_, operation)| Wait::of(operation, now))
                .collect(),
            recent_calls: engine
                .ledger
                .recent()
                .take(RECENT_CALLS)
                .map(|call| CallStatus::of(call))
                .collect(),
            traffic: engine
                .traffic()
                .map(|(peer, sent, received)| Traffic { peer, sent, received })
                .collect(),
        }
    }
}

impl Wait {
    fn of(operation: &Operation, now: Duration) -> Wait {
        let purpose = &operation.purpose;
        let (name, site, superstep) = match purpose.call.as_deref().map(CallRecord::outermost) {
            Some(call) => (call.signature.operation, call.site, call.superstep),
            None => (purpose.name, purpose.site, purpose.superstep),
        };
        Wait {
            is_send: operation.is_send(),
            peer: purpose.pattern.source,
            tag: purpose.pattern.tag,
            operation: spelling(name, site),
            site: site.map(ToString::to_string),
            superstep,
            call: purpose.call.as_deref().map(CallStatus::of),
            waited: now.saturating_sub(operation.since),
        }
    }
}

impl CallStatus {
    fn of(call: &CallRecord) -> CallStatus {
        CallStatus {
            team: call.channel.team,
            number: call.channel.call,
            hash: call.hash,
            text: call.to_string(),
        }
    }
}
