//! What a rank's watcher can tell by looking at it twice a second.

use std::time::{Duration, Instant};

use super::process;
use crate::diagnose::status::{Status, Vitals};
use crate::executor::rank::Rank;

pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);

pub(crate) struct Pulse {
    last: Vitals,
    last_change: Instant,
}

impl Pulse {
    pub(crate) fn new() -> Pulse {
        Pulse { last: Vitals::default(), last_change: Instant::now() }
    }

    /// Whether the rank has waited for one thing, or polled in vain, since the last look.
    pub(crate) fn is_stalled(&mut self, rank: &Rank) -> bool {
        let (last, now) = (self.last, self.take(rank));
        now.longest_wait >= HEARTBEAT || (now.passes != last.passes && now.bytes == last.bytes)
    }

    pub(crate) fn status(&mut self, rank: &Rank, is_detailed: bool) -> Status {
        self.take(rank);
        // The count of passes is read last, so that it covers all that may have changed the verdict.
        let has_progress_thread =
            rank.reactor.as_ref().is_some_and(|own| own.progress.has_thread());
        let threads = crate::sys::own_threads().saturating_sub(has_progress_thread.into());
        let activity = rank.activity(threads + process::idle_threads());
        let mut status = Status { activity, quiet: self.last_change.elapsed(), ..rank.status() };
        if !is_detailed {
            status.recent_calls.clear();
        }
        status
    }

    fn take(&mut self, rank: &Rank) -> Vitals {
        let vitals = rank.vitals();
        if (vitals.bytes, vitals.last_call) != (self.last.bytes, self.last.last_call) {
            self.last_change = Instant::now();
        }
        self.last = vitals;
        vitals
    }
}
