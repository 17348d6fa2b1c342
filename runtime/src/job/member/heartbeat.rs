//! What the control thread can tell of its rank by sampling it twice a second.

use std::time::{Duration, Instant};

use super::process;
use crate::diagnose::status::{Counters, Detail, Status};
use crate::executor::rank::Rank;

pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);

pub(crate) struct Sampler {
    last: Counters,
    last_change: Instant,
}

impl Sampler {
    pub(crate) fn new() -> Sampler {
        Sampler { last: Counters::default(), last_change: Instant::now() }
    }

    /// Whether the rank has waited for one thing, or polled in vain, since the last sample.
    pub(crate) fn is_stalled(&mut self, rank: &Rank) -> bool {
        let last = self.last;
        let now = self.sample(rank);
        now.longest_wait >= HEARTBEAT || (now.passes != last.passes && now.bytes == last.bytes)
    }

    pub(crate) fn status(&mut self, rank: &Rank, detail: Detail) -> Status {
        self.sample(rank);
        // The count of passes is read last, so that it covers all that may have changed the activity.
        let activity = rank.activity(process::idle_threads());
        Status { activity, quiet: self.last_change.elapsed(), ..rank.status() }.reduce(detail)
    }

    fn sample(&mut self, rank: &Rank) -> Counters {
        let counters = rank.counters();
        if (counters.bytes, counters.last_call) != (self.last.bytes, self.last.last_call) {
            self.last_change = Instant::now();
        }
        self.last = counters;
        counters
    }
}
