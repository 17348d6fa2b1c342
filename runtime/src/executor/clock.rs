//! A rank's time: the wall clock, or a simulated one.

use std::time::{Duration, Instant};

use crate::common::BoxFuture;
use crate::sys;

/// A rank's time.
pub(crate) trait Clock: Send + Sync {
    /// The time since the rank joined.
    fn now(&self) -> Duration;

    /// The same to within some milliseconds, which is quicker to tell.
    fn rough_now(&self) -> Duration {
        self.now()
    }

    /// The time, when the program asks for it.
    fn read(&self) -> Duration {
        self.now()
    }

    /// Lets declared computation pass. Real computation has taken its time already.
    fn compute(&self, duration: Duration) -> BoxFuture<()>;

    /// Gives way to other ranks after a poll that found nothing, so that a polling loop ends.
    fn give_way(&self) -> BoxFuture<()>;
}

pub(crate) struct WallClock {
    started: Instant,
    rough_start: Duration,
}

impl WallClock {
    pub(crate) fn start() -> WallClock {
        WallClock { started: Instant::now(), rough_start: sys::coarse_time() }
    }
}

impl Clock for WallClock {
    fn now(&self) -> Duration {
        self.started.elapsed()
    }

    fn rough_now(&self) -> Duration {
        sys::coarse_time().saturating_sub(self.rough_start)
    }

    fn compute(&self, _: Duration) -> BoxFuture<()> {
        Box::pin(async {})
    }

    fn give_way(&self) -> BoxFuture<()> {
        std::thread::yield_now();
        Box::pin(tokio::task::yield_now())
    }
}
