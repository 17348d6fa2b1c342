//! Measures L and g before a profile begins, so that its prediction owes nothing to the program.

use std::time::Duration;

use super::record::Calibration;
use crate::common::sorting;
use crate::superstep::engine::Supersteps;
use crate::superstep::plan::SyncPlan;
use crate::{Bsp, Comm, Result, Signature};

/// The bytes that each rank puts rise by factors of four from the first of these towards the last,
/// until they take long enough to time.
const FEWEST_BYTES: usize = 4 << 10;
const MOST_BYTES: usize = 1 << 20;
/// A simulation holds every rank's bytes in one process.
const MOST_BYTES_IN_ALL: usize = 64 << 20;
const LONG_ENOUGH: f64 = 2e-3;

/// Rank 0's result is the one that counts. All ranks return at about the same time, and in a
/// simulation at exactly the same.
pub(super) async fn measure(team: &Comm) -> Result<Calibration> {
    let mut bsp = Bsp::new(team);
    SyncPlan::of(team).adopt(&bsp);
    let l = median_time(&mut bsp, 9, 0).await?;
    let mut bytes = FEWEST_BYTES;
    let delivery = loop {
        let delivery = median_time(&mut bsp, 3, bytes).await? - 2.0 * l;
        let is_last = 4 * bytes > MOST_BYTES.min(MOST_BYTES_IN_ALL / bsp.size());
        if is_last || from_rank_zero(&bsp, delivery - 4.0 * l).await? > LONG_ENOUGH {
            break delivery;
        }
        bytes *= 4;
    };
    let soon = bsp.time() + 8.0 * (l + delivery.max(0.0));
    let soon = Duration::from_secs_f64(from_rank_zero(&bsp, soon).await?);
    bsp.compute(soon.saturating_sub(team.team.rank.clock.now())).await;
    Ok(Calibration { l, g: delivery.max(0.0) / bytes as f64 })
}

/// The seconds for an empty superstep, or for passing `bytes` round the ring and then an empty
/// superstep, which ends only when every rank has them.
async fn median_time(bsp: &mut Bsp, runs: usize, bytes: usize) -> Result<f64> {
    let (inbox, data) = (bsp.register(vec![0u8; bytes]), vec![1u8; bytes]);
    bsp.sync().await?;
    let mut times = Vec::new();
    for _ in 0..runs {
        let start = bsp.time();
        if bytes > 0 {
            bsp.put(bsp.next(), inbox, 0, &data);
            bsp.sync().await?;
        }
        bsp.sync().await?;
        times.push(bsp.time() - start);
    }
    bsp.deregister(inbox);
    sorting::sort_by(&mut times, f64::total_cmp);
    Ok(times[runs / 2])
}

/// Rank 0's `value`, on every rank.
async fn from_rank_zero(team: &Comm, value: f64) -> Result<f64> {
    let mut steps = Supersteps::new(team);
    SyncPlan::of(team).adopt(&steps);
    if steps.rank() == 0 {
        steps.announce(&value.to_le_bytes());
    }
    steps.sync_as(Signature::new("sync"), &[]).await?;
    let bytes = steps.announced_by(0).first_chunk();
    bytes.copied().map(f64::from_le_bytes).ok_or_else(|| team.invalid("rank 0 sent no time"))
}
