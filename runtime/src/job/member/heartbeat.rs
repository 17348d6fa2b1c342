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
        let Some(now) = self.sample(rank) else { return false };
        now.longest_wait >= HEARTBEAT || (now.passes != last.passes && now.bytes == last.bytes)
    }

    /// `None` while the engine is busy.
    pub(crate) fn status(&mut self, rank: &Rank, detail: Detail) -> Option<Status> {
        self.sample(rank)?;
        // The count of passes is read last, so that it covers all that may have changed the activity.
        let activity = rank.activity(process::idle_threads());
        let read = if detail < Detail::Calls { Rank::status } else { Rank::full_status };
        let status = read(rank, &*rank.engine_unless_busy()?);
        Some(Status { activity, quiet: self.last_change.elapsed(), ..status }.reduce(detail))
    }

    fn sample(&mut self, rank: &Rank) -> Option<Counters> {
        let counters = rank.counters(&*rank.engine_unless_busy()?);
        if (counters.bytes, counters.last_call) != (self.last.bytes, self.last.last_call) {
            self.last_change = Instant::now();
        }
        self.last = counters;
        Some(counters)
    }
}
