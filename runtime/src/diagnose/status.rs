//! What a rank is doing, for status and deadlock reports.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::executor::rank::Rank;
use crate::protocol::ledger::{CallRecord, spelling};
use crate::protocol::operation::Operation;

/// How many of a rank's latest collectives a status lists.
const RECENT_CALLS: usize = 32;
/// How many of its waits.
const WAITS: usize = 64;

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

/// The bytes that a link has carried, or is about to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub(crate) peer: usize,
    pub(crate) sent: u64,
    /// The part of `sent` that the link has taken.
    pub(crate) written: u64,
    pub(crate) received: u64,
}

impl Rank {
    pub(crate) fn status(&self) -> Status {
        let tasks: HashSet<usize> =
            self.tasks.census().wakers.iter().map(|task| task.address).collect();
        let (engine, now) = (self.engine(), self.clock.now());
        let mut operations: Vec<&Operation> =
            engine.operations.iter().map(|(_, operation)| operation).collect();
        let is_background = |operation: &Operation| {
            operation.waker.as_ref().is_some_and(|waker| tasks.contains(&waker.data().addr()))
        };
        operations.sort_by_key(|operation| (is_background(operation), operation.purpose.since));
        let wait = |operation: &Operation| Wait::of(operation, now, is_background(operation));
        let last_call = engine.ledger.recent().next().map(|call| call.outermost());
        let is_ended_sync =
            |call: &CallRecord| call.signature.operation == "sync" && call.is_over.load(Relaxed);
        Status {
            waits: operations.into_iter().take(WAITS).map(wait).collect(),
            recent_calls: engine
                .ledger
                .recent()
                .take(RECENT_CALLS)
                .map(|call| CallStatus::of(call))
                .collect(),
            traffic: engine.traffic().collect(),
            superstep: last_call.map_or(0, |call| call.superstep + u64::from(is_ended_sync(call))),
            passes: self.reactor.as_ref().map_or(0, |own| own.foreground_passes.load(Relaxed)),
            has_read_all: self.reactor.as_ref().is_some_and(|reactor| reactor.poller.is_quiet()),
            ..Status::default()
        }
    }

    pub(crate) fn vitals(&self) -> Vitals {
        let (engine, now) = (self.engine(), self.clock.now());
        let oldest = engine.operations.iter().map(|(_, operation)| operation.purpose.since).min();
        Vitals {
            bytes: engine.traffic().map(|link| link.written + link.received).sum(),
            passes: engine.passes,
            last_call: engine
                .ledger
                .recent()
                .next()
                .map(|call| (call.channel.team, call.channel.call)),
            // A goodbye is waited for without an operation.
            longest_wait: now
                .saturating_sub(oldest.or(engine.closing.then_some(Duration::ZERO)).unwrap_or(now)),
        }
    }
}

impl Status {
    /// What holds the program up, if anything does.
    pub(crate) fn current_wait(&self) -> Option<&Wait> {
        self.waits.first().filter(|wait| !wait.is_background || self.activity != Activity::Running)
    }
}

impl Wait {
    fn of(operation: &Operation, now: Duration, is_background: bool) -> Wait {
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
            waited: now.saturating_sub(operation.purpose.since),
            is_background,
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
