//! Deadlines that leave out the time for which this process is stopped.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// A waiting clock reads the time this often. A gap of more than twice that means that the
/// process was stopped or starved, and the excess is not counted.
const STEP: Duration = Duration::from_millis(100);

/// Measures the time for which this process runs. It counts fully only while it is waited on.
pub(crate) struct RunningClock {
    elapsed: Duration,
    last_reading: Instant,
}

impl RunningClock {
    pub(crate) fn start() -> RunningClock {
        RunningClock { elapsed: Duration::ZERO, last_reading: Instant::now() }
    }

    /// Waits until it shows `limit`. Cancel safe.
    pub(crate) async fn reach(&mut self, limit: Duration) {
        loop {
            let now = Instant::now();
            self.elapsed += (now - self.last_reading).min(2 * STEP);
            self.last_reading = now;
            if self.elapsed >= limit {
                return;
            }
            sleep(STEP.min(limit - self.elapsed)).await;
        }
    }
}

/// The output of `future`, unless this process runs for `limit` before there is one.
pub(crate) async fn within<F: Future>(limit: Duration, future: F) -> Option<F::Output> {
    let mut clock = RunningClock::start();
    tokio::select! {
        biased;
        output = future => Some(output),
        () = clock.reach(limit) => None,
    }
}
