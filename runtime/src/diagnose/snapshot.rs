//! Reading a rank's status off its engine.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::status::{CallStatus, Status, Vitals, Wait};
use crate::executor::rank::Rank;
use crate::protocol::ledger::{CallRecord, spelling};
use crate::protocol::operation::Operation;

/// How many of a rank's latest collectives a status lists.
const RECENT_CALLS: usize = 32;
/// How many of its waits.
const WAITS: usize = 64;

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
