//! Reading a rank's status off its engine.

use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::simulated::LatestTurn;
use super::status::{CallStatus, Counters, Status, Wait, WaitCrowd};
use crate::common::{Site, sorting};
use crate::executor::rank::Rank;
use crate::protocol::calls::CallRecord;
use crate::protocol::engine::Engine;
use crate::protocol::request::RequestEntry;

/// How many of a rank's latest collectives a status lists.
const RECENT_CALLS: usize = 32;
/// How many of its waits.
const WAITS: usize = 64;
/// How many of the messages that it has not received.
const UNRECEIVED: usize = 3;

impl Rank {
    pub(crate) fn status(&self, engine: &Engine) -> Status {
        let now = self.clock.now();
        let last_call = engine.calls.recent().next().map(|call| call.outermost());
        let recent_calls = engine.calls.recent().take(RECENT_CALLS);
        Status {
            waits: first_waits(engine).map(|request| Wait::of(request, now)).collect(),
            recent_calls: recent_calls.map(|call| CallStatus::of(call)).collect(),
            traffic: engine.traffic().collect(),
            superstep: last_call.map_or(0, |call| call.superstep_after.load(Relaxed)),
            passes: self.reactor.as_ref().map_or(0, |own| own.foreground_passes.load(Relaxed)),
            has_read_all: !engine.links.has_unread(),
            publications: engine.publication_count(),
            simulation: self.state.find::<LatestTurn>().map(ToString::to_string),
            ..Status::default()
        }
    }

    /// A status for a report. It takes time for each pending request and each waiting message.
    pub(crate) fn full_status(&self, engine: &Engine) -> Status {
        let mut status =
            Status { unreceived: engine.unreceived(UNRECEIVED), ..self.status(engine) };
        if engine.pending_count() > WAITS {
            let key = |request| {
                let (name, site, superstep) = origin(request);
                (name, site.map(|site| std::ptr::from_ref(site).addr()), superstep)
            };
            let mut tags: FxHashMap<_, Vec<_>> = FxHashMap::default();
            for (_, request) in engine.pending() {
                tags.entry(key(request)).or_default().push(request.purpose.pattern.tag);
            }
            for (wait, request) in status.waits.iter_mut().zip(first_waits(engine)) {
                wait.crowd = tags.remove(&key(request)).map(|tags| {
                    let waits = tags.len();
                    let tags = sorting::distinct(tags);
                    WaitCrowd { waits, tags: tags.into_iter().flatten().count() }
                });
            }
        }
        status
    }

    pub(crate) fn counters(&self, engine: &Engine) -> Counters {
        let now = self.clock.now();
        let oldest = engine.pending().map(|(_, request)| request.purpose.since).min();
        // A goodbye is waited for without a request.
        let waiting_since = oldest.or(engine.is_closing.then_some(Duration::ZERO));
        let last_call = engine.calls.recent().next();
        Counters {
            bytes: engine.traffic().map(|link| link.written + link.received).sum::<u64>()
                + engine.publication_count(),
            passes: engine.passes,
            last_call: last_call.map(|call| (call.channel.team, call.channel.call)),
            longest_wait: now.saturating_sub(waiting_since.unwrap_or(now)),
        }
    }
}

/// The program's own waits first, and the oldest of them first. There may be millions.
fn first_waits(engine: &Engine) -> impl Iterator<Item = &RequestEntry> {
    let mut first = BinaryHeap::with_capacity(WAITS);
    for (id, request) in engine.pending() {
        let key = (request.is_background(), request.purpose.since, id);
        if first.len() < WAITS {
            first.push(key);
        } else if let Some(mut last) = first.peek_mut().filter(|last| key < **last) {
            *last = key;
        }
    }
    first.into_sorted_vec().into_iter().map(|(.., id)| engine.request(id))
}

/// The name, site and superstep of the program's call.
fn origin(request: &RequestEntry) -> (&'static str, Option<Site>, u64) {
    let purpose = &request.purpose;
    match purpose.call.as_deref().map(CallRecord::outermost) {
        Some(call) => (call.signature.operation, call.site, call.superstep),
        None => (purpose.name, purpose.site, purpose.superstep),
    }
}

impl Wait {
    fn of(request: &RequestEntry, now: Duration) -> Wait {
        let (purpose, (name, site, superstep)) = (&request.purpose, origin(request));
        Wait {
            is_send: request.is_send(),
            peer: purpose.pattern.peer,
            tag: purpose.pattern.tag,
            operation: name.to_owned(),
            site: site.map(ToString::to_string),
            superstep,
            call: purpose.call.as_deref().map(CallStatus::of),
            waited: now.saturating_sub(purpose.since),
            is_background: request.is_background(),
            beyond_credit: request.length_beyond_credit().filter(|_| purpose.call.is_none()),
            crowd: None,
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
