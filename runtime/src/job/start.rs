//! Starting and ending a rank's part in a job.

use std::sync::Arc;

use super::simulation as sim;
use crate::Bsp;
use crate::Error;
use crate::Report;
use crate::Result;
use crate::diagnose::profile::start_profile;
use crate::executor::driver;
use crate::executor::rank::Rank;
use crate::job;
use crate::superstep::engine::Supersteps;

/// Joins the job, runs `program` as this rank on a tokio runtime of one thread, and finishes.
///
/// Started without a launcher, the program is a job of one rank. If `program` returns an error, the
/// whole job ends, and `run` returns the job's first error on every rank. Under
/// `bsprun -platform`, one process calls `program` for every rank, and `run` returns rank 0's value.
pub fn run<T>(program: impl AsyncFn(&mut Bsp) -> Result<T>) -> Result<T> {
    std::hint::black_box(&sim::MARKER);
    match sim::requested() {
        Some(description) => simulate(job::join()?, description, program),
        None => run_as(job::join()?, program),
    }
}

/// Runs `program` as every rank of a simulated job. To the launcher, `process` stands for them all.
fn simulate<T>(
    process: Arc<Rank>,
    description: Result<crate::transport::sim::Description>,
    program: impl AsyncFn(&mut Bsp) -> Result<T>,
) -> Result<T> {
    let (settings, launcher) = (process.roster.settings.clone(), process.supervisor.clone());
    let job = async {
        sim::Simulation::new(description?, settings, None, Some(launcher)).run(&program).await
    };
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio.block_on(async {
        let values = job.await;
        process.leave(values.as_ref().map(drop).map_err(Error::clone)).await?;
        Ok(values?.swap_remove(0))
    })
}

/// Runs `program` as a rank that has joined over TCP.
pub(crate) fn run_as<T>(
    rank: Arc<Rank>,
    program: impl AsyncFn(&mut Bsp) -> Result<T>,
) -> Result<T> {
    let no_tokio = |error: std::io::Error| {
        rank.raise(Error::Setup(rank.report(format_args!("cannot start tokio: {error}"))))
    };
    let tokio =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(no_tokio)?;
    tokio.block_on(driver::drive(&rank, execute(rank.clone(), program))).map_err(no_tokio)?
}

/// The whole life of a rank that has joined, on any network.
pub(crate) async fn execute<T>(
    rank: Arc<Rank>,
    program: impl AsyncFn(&mut Bsp) -> Result<T>,
) -> Result<T> {
    let mut bsp = Bsp::on(Supersteps::on(rank.world()));
    let outcome = match start_profile(&bsp).await {
        Ok(()) => program(&mut bsp).await,
        Err(error) => Err(error),
    };
    match outcome {
        Ok(value) => bsp.finish().await.map(|()| value),
        Err(error) => Err(rank.leave(Err(error.clone())).await.err().unwrap_or(error)),
    }
}

impl Bsp {
    /// Joins the job from within a tokio runtime of the program's own, which must have I/O enabled.
    /// End with [`finish`](Bsp::finish).
    ///
    /// [`run`] has less latency, is the only way onto a simulated network, and can tell a deadlock
    /// from a long wait.
    pub async fn join() -> Result<Bsp> {
        sim::refuse_if_requested()?;
        let joined = tokio::task::spawn_blocking(job::join).await;
        let rank = joined.map_err(|error| Error::Setup(Report::new(error)))??;
        let (world, server) = (rank.world(), rank.clone());
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        tokio::spawn(async move {
            if let Err(error) = driver::drive(&server, stopped).await {
                server.raise(Error::Setup(
                    server.report(format_args!("tokio cannot watch sockets: {error}")),
                ));
            }
        });
        // Kept with the team, so that the links are served for as long as any handle on it lives.
        world.team.state.get_or_init(|| stop);
        start_profile(&world).await?;
        Ok(Bsp::on(Supersteps::on(world)))
    }
}
