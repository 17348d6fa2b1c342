//! Waiting for a moment within a poll, for something that another rank writes to memory.
//!
//! That is quicker than making a request and returning to the driver. But nothing else of the rank
//! moves meanwhile, so it is done only while the rank has nothing else under way.

use std::time::{Duration, Instant};

use super::rank::Rank;
use super::reactor::WaitMode;
use super::tasks::is_in_task;

/// How long a rank with a core of its own spins here.
const SPINNING: Duration = Duration::from_micros(20);
/// How long a rank that shares its core yields here: enough for the others to have a short turn.
const YIELDING: Duration = Duration::from_micros(200);
/// Reading the clock takes as long as several looks at memory.
const LOOKS_PER_CLOCK: usize = 32;

impl Rank {
    /// Waits until `is_over` says so, or for a moment at most.
    #[inline]
    pub(crate) fn wait_briefly(&self, mut is_over: impl FnMut() -> bool) {
        let Some(reactor) = self.reactor.as_ref().filter(|own| own.mode != WaitMode::Sleep) else {
            return;
        };
        let is_alone = || !self.tasks.any_unfinished() && self.engine().pending_count() == 0;
        if is_in_task() || (reactor.mode == WaitMode::Yield && !is_alone()) {
            return;
        }
        let mut started = None;
        loop {
            let limit = if reactor.mode == WaitMode::Spin {
                for _ in 0..LOOKS_PER_CLOCK {
                    if is_over() {
                        return;
                    }
                    std::hint::spin_loop();
                }
                // Most waits end within the first looks, and save taking the lock.
                if started.is_none() && !is_alone() {
                    return;
                }
                SPINNING
            } else {
                std::thread::yield_now();
                if is_over() {
                    return;
                }
                YIELDING
            };
            if started.get_or_insert_with(Instant::now).elapsed() > limit {
                return;
            }
        }
    }
}
