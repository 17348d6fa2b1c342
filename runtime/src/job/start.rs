//! A rank's life in a job: the one start-up path of `run`, `join`, `testing` and the faces.

use std::cell::RefCell;
use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Arc;

use super::simulation::{self, Simulation};
use crate::common::setup;
use crate::diagnose::profile::start_profile;
use crate::executor::in_tokio::drive;
use crate::executor::own_runtime::run_on_own_runtime;
use crate::executor::rank::Rank;
use crate::superstep::engine::Supersteps;
use crate::transport::sim::Description;
use crate::{Bsp, Comm, Error, Report, Result};

type Starting<'a> = Pin<Box<dyn Future<Output = Result<()>> + Send + 'a>>;

/// What a crate above the runtime does before the program runs, with all ranks of the team. The
/// collectives tune `sync` in it.
///
/// A face passes it to [`start`]. Rust programs get the one that is registered with
/// `inventory::submit!`, since [`Bsp::join`] has no argument through which it could come.
#[derive(Clone, Copy)]
pub struct StartHook(pub for<'a> fn(&'a Comm) -> Starting<'a>);

inventory::collect!(StartHook);

/// Prepares the team that runs the program: calls `hook`, then starts the profile if the job wants
/// one. All its ranks call this once, after they have joined.
pub async fn start(team: &Comm, hook: Option<StartHook>) -> Result<()> {
    if let Some(StartHook(hook)) = hook {
        hook(team).await?;
    }
    start_profile(team).await
}

/// Starts a Rust program on the team of all ranks. A rank that cannot start leaves the job.
async fn start_program(rank: &Arc<Rank>, world: Comm) -> Result<Bsp> {
    rank.speak_for_process();
    let hook = inventory::iter::<StartHook>().next().copied();
    match start(&world, hook).await {
        Ok(()) => Ok(Bsp::on(Supersteps::on(world))),
        Err(error) => Err(leave_with(rank, error).await),
    }
}

/// Fails the job, and gives its first error.
async fn leave_with(rank: &Rank, error: Error) -> Error {
    rank.leave(Err(error.clone())).await.err().unwrap_or(error)
}

/// Joins the job, runs `program` as this rank on a tokio runtime of one thread, and finishes.
///
/// Started without a launcher, the program is a job of one rank. If `program` returns an error, the
/// whole job ends, and `run` returns the job's first error on every rank. Under
/// `bsprun -platform`, one process usually calls `program` for every rank, and `run` returns rank 0's
/// value.
pub fn run<T>(program: impl AsyncFn(&mut Bsp) -> Result<T>) -> Result<T> {
    std::hint::black_box(&simulation::RUN_MARKER);
    match simulation::requested() {
        Some(description) => simulate(super::join()?, description, program),
        None => run_as(super::join()?, program),
    }
}

/// [`run`] for a program with an error type of its own, such as `anyhow::Error`.
///
/// An error of the program's ends the job, with its `Debug` text. That rank gets the error back as it
/// was, and the others get the job's.
///
/// ```
/// # use superstep_runtime as superstep;
/// fn main() -> Result<(), Box<dyn std::error::Error>> {
///     superstep::try_run(async |bsp| {
///         let steps: u32 = "10".parse()?;
///         for _ in 0..steps {
///             bsp.sync().await?;
///         }
///         Ok(())
///     })
/// }
/// ```
pub fn try_run<T, E: From<Error> + Debug>(
    program: impl AsyncFn(&mut Bsp) -> Result<T, E>,
) -> Result<T, E> {
    let first = RefCell::new(None);
    let outcome = run(async |bsp| {
        program(bsp).await.map_err(|error| {
            let report = Report::new(format_args!("{error:?}"));
            first.borrow_mut().get_or_insert(error);
            Error::Other(report)
        })
    });
    outcome.map_err(|error| first.into_inner().unwrap_or_else(|| error.into()))
}

/// Runs `program` as every rank of a simulated job. To the launcher, `process` stands for them all.
fn simulate<T>(
    process: Arc<Rank>,
    description: Result<Description>,
    program: impl AsyncFn(&mut Bsp) -> Result<T>,
) -> Result<T> {
    let (settings, launcher) = (process.roster.settings.clone(), process.supervisor.clone());
    let job = async {
        let simulation = Simulation::new(description?, settings, None, Some(launcher));
        process.state.share(simulation.turn.clone());
        simulation.run(&program, None).await
    };
    run_on_own_runtime(async {
        let values = job.await;
        process.leave(values.as_ref().map(drop).map_err(Error::clone)).await?;
        Ok(values?.swap_remove(0))
    })?
}

/// Runs `program` as a rank that has joined a real job.
pub(crate) fn run_as<T>(
    rank: Arc<Rank>,
    program: impl AsyncFn(&mut Bsp) -> Result<T>,
) -> Result<T> {
    let life = drive(&rank, execute(rank.clone(), program));
    run_on_own_runtime(life).flatten().map_err(|error| fail_in_tokio(&rank, error))?
}

fn fail_in_tokio(rank: &Rank, error: std::io::Error) -> Error {
    rank.raise(Error::Setup(rank.report(format_args!("cannot run on tokio: {error}"))))
}

/// The whole life of a rank that has joined, on any network.
pub(crate) async fn execute<T>(
    rank: Arc<Rank>,
    program: impl AsyncFn(&mut Bsp) -> Result<T>,
) -> Result<T> {
    let mut bsp = start_program(&rank, Comm::world(&rank)).await?;
    match program(&mut bsp).await {
        Ok(value) => bsp.finish_on_return().await.map(|()| value),
        Err(error) => Err(leave_with(&rank, error).await),
    }
}

impl Bsp {
    /// Joins the job from within a tokio runtime of the program's own, which must have I/O enabled.
    /// End with [`finish`](Bsp::finish).
    ///
    /// [`run`] has less latency, is quicker to simulate, and can tell a deadlock from a long wait.
    pub async fn join() -> Result<Bsp> {
        std::hint::black_box(&simulation::JOIN_MARKER);
        let rank = tokio::task::spawn_blocking(super::join).await.map_err(setup)??;
        let (world, served) = (Comm::world(&rank), rank.clone());
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        tokio::spawn(async move {
            if let Err(error) = drive(&served, stopped).await {
                fail_in_tokio(&served, error);
            }
        });
        // Kept with the team, so that the links are served for as long as any handle on it lives.
        world.team.state.get_or_init(|| stop);
        start_program(&rank, world).await
    }
}
