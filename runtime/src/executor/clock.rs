//! A rank's time: the wall clock, or a simulated one.

use std::time::{Duration, Instant};

use crate::common::BoxFuture;

/// A rank's time.
pub(crate) trait Clock: Send + Sync {
    /// The time since the rank joined.
    fn now(&self) -> Duration;

    /// Lets declared computation pass. Real computation has taken its time already.
    fn compute(&self, duration: Duration) -> BoxFuture<()>;

    /// Gives way to other ranks after a poll that found nothing, so that a polling loop ends.
    fn give_way(&self) -> BoxFuture<()>;
}

pub(crate) struct WallClock(Instant);

impl WallClock {
    pub(crate) fn start() -> WallClock {
        WallClock(Instant::now())
    }
}

impl Clock for WallClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn compute(&self, _: Duration) -> BoxFuture<()> {
        Box::pin(async {})
    }

    fn give_way(&self) -> BoxFuture<()> {
        std::thread::yield_now();
        Box::pin(tokio::task::yield_now())
    }
}
