//! How a collective is timed. `bench/mpi_collectives.c` does the same for MPI.

use superstep::Result;
use superstep::prelude::*;

const WARM_UP: usize = 2;
const LEAST_RUNS: usize = 5;
const MOST_RUNS: usize = 2000;

/// How long to keep running, in seconds.
#[derive(Clone, Copy)]
pub struct TimeBudget {
    /// What the timed runs should add up to.
    pub budget: f64,
    /// The run that ends after this much time in all is the last, and counts even if it was meant
    /// to warm up.
    pub limit: f64,
}

/// One run: from a barrier until the slowest rank has returned, each rank on its own clock.
/// Also says whether it ended after `deadline`.
pub async fn time_once(
    comm: &Comm,
    deadline: f64,
    run: impl AsyncFnOnce() -> Result<()>,
) -> Result<(f64, bool)> {
    comm.barrier().await?;
    let start = comm.time();
    run().await?;
    let end = comm.time();
    let mut worst = [end - start, end - deadline];
    comm.allreduce(&mut worst, Max).await?;
    Ok((worst[0], worst[1] > 0.0))
}

/// The runs' times, in ascending order.
pub async fn time_runs(
    comm: &Comm,
    effort: TimeBudget,
    mut run: impl AsyncFnMut() -> Result<()>,
) -> Result<Vec<f64>> {
    let deadline = comm.time() + effort.limit;
    let mut times = Vec::with_capacity(MOST_RUNS);
    let mut spent = 0.0;
    for number in 0.. {
        let (seconds, late) = time_once(comm, deadline, &mut run).await?;
        if number >= WARM_UP || late {
            times.push(seconds);
            spent += seconds;
        }
        let enough = times.len() >= LEAST_RUNS && spent >= effort.budget;
        if late || enough || times.len() == MOST_RUNS {
            break;
        }
    }
    times.sort_by(f64::total_cmp);
    Ok(times)
}
