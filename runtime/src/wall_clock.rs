//! The clock of a real job.

use std::time::{Duration, Instant};

use crate::seam::{BoxFuture, Clock};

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
