//! Emptying a rank's rings on the control thread, while its program computes.

use std::sync::Weak;
use std::time::{Duration, Instant};

use crate::executor::rank::Rank;
use crate::protocol::engine::Effort;
use crate::transport::shm::drain_requests::DrainRequests;

/// The first and the longest wait for the program to read its rings itself, which saves a copy.
const PATIENCE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(64));
/// How long the writer has to wake and fill the ring again.
const REFILL: Duration = Duration::from_micros(300);
/// How long the control thread may be kept from its other work.
const SLICE: Duration = Duration::from_millis(10);

/// Ends when the rank is gone.
pub(super) async fn serve(requests: DrainRequests, rank: Weak<Rank>) -> Option<()> {
    loop {
        requests.next().await.ok()?;
        let mut patience = PATIENCE.0;
        loop {
            tokio::time::sleep(patience).await;
            let rank = rank.upgrade()?;
            if rank.is_serving_links() {
                patience = PATIENCE.1.min(4 * patience);
            } else {
                drain(&rank);
            }
            requests.allow_next();
            if rank.engine_unless_busy().is_some_and(|engine| !engine.links.has_unread()) {
                break;
            }
        }
    }
}

fn drain(rank: &Rank) {
    let started = Instant::now();
    let mut moved = started;
    while moved.elapsed() < REFILL && started.elapsed() < SLICE && !rank.is_serving_links() {
        if rank.engine_unless_busy().is_some_and(|mut engine| engine.pass(Effort::Exhaustive)) {
            moved = Instant::now();
        } else {
            std::thread::yield_now();
        }
    }
}
