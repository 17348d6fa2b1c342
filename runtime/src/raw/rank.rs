//! Joining, waiting, and what a team knows of its rank.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Waker;

use super::{Face, Preferences, Roster, Supersteps, SyncPlan};
use crate::executor::blocking;
use crate::{Comm, Request, Result, job};

/// Waits until all ranks have joined the job, with no tokio, and gives the supersteps of the team
/// of all ranks. Without a launcher, that is one rank. [`start`](super::start) comes next, and
/// finishing these supersteps leaves the job.
///
/// `None` means that there will be no job: see [`Preferences::follows_rank_zero`].
pub fn join(face: Face, preferences: Preferences) -> Result<Option<Supersteps>> {
    let Some(rank) = job::join_with(preferences)? else { return Ok(None) };
    rank.face.get_or_init(|| face);
    Ok(Some(Supersteps::on(Comm::world(&rank))))
}

/// Runs `future` on this thread with no tokio, and serves the links of `team`'s rank meanwhile.
/// Any number of threads may do so at once. A signal does not end the wait.
#[inline(always)]
pub fn block_on<F: Future>(team: &Comm, future: F) -> F::Output {
    blocking::block_on(&team.team.rank, future)
}

/// A [`block_on`] that gives `None` once `is_interrupted` says so. That is asked about twenty times
/// a second. The future is left as it is, and may be waited for again.
pub fn block_until<F: Future>(
    team: &Comm,
    future: Pin<&mut F>,
    is_interrupted: impl Fn() -> bool,
) -> Option<F::Output> {
    blocking::block_until(&team.team.rank, future, Some(&is_interrupted))
}

/// Has a thread of the runtime move the rank's pending requests on while the program computes.
/// Without this, they move only while some thread waits or tests.
pub fn progress_in_background(team: &Comm) {
    team.team.rank.progress_in_background();
}

/// Serves the links once for a program that polls, and yields if another rank may need the core.
pub fn poll_links(team: &Comm) {
    team.team.rank.poll_links();
}

/// Shows in a profile that the program waits in the call `name`, until the result is dropped.
#[inline]
pub fn profile_wait(team: &Comm, name: &'static str) -> impl Sized + use<> {
    team.profile_wait(name)
}

/// The result of spawned work, if it has ended, without serving the links. Otherwise as
/// [`RawRequest::check`](super::RawRequest::check).
pub fn check_spawned<T>(request: &mut Request<T>, waker: Option<&Waker>) -> Option<T> {
    request.check(waker)
}

/// The team of `job_ranks`, in that order, which include this rank. All of them pass the same `key`,
/// and never pass it again with the same ranks. It takes no communication.
pub fn team_of(any_team: &Comm, job_ranks: &[usize], key: u64) -> Comm {
    Comm::keyed(&any_team.team.rank, job_ranks, key)
}

/// How many supersteps `team` has ended on this rank.
pub fn supersteps_ended(team: &Comm) -> u64 {
    team.team.supersteps.load(std::sync::atomic::Ordering::Relaxed)
}

/// Makes the later calls of `comm`'s rank return `error`, and ends its profile. It tells nobody.
pub fn fail_rank(comm: &Comm, error: crate::Error) {
    comm.team.rank.fail(error);
}

/// Fails the job, unless it has failed already, and lets the process go on without it.
pub fn abandon_job(comm: &Comm, error: crate::Error) {
    let rank = &comm.team.rank;
    let error = rank.raise(error);
    let _ = blocking::block_on(rank, rank.leave(Err(error)));
}

/// The supersteps of a team that a typed call has made.
pub fn supersteps_of(team: crate::Bsp) -> Supersteps {
    team.into_supersteps()
}

/// Whether `comm`'s rank knows that its job has failed.
pub fn has_failed(comm: &Comm) -> bool {
    comm.team.rank.has_failed()
}

/// What a [`Comm`] knows that programs are not shown.
pub trait CommInternals {
    /// The job's hosts and settings.
    fn roster(&self) -> &Arc<Roster>;

    /// A number that all ranks of the team agree on, and that no other team has.
    fn team_id(&self) -> u64;

    /// The job's number for a rank of this team.
    fn job_rank(&self, team_rank: usize) -> usize;

    /// The team's one value of type `T`. A call shares its team's, and a part has its own.
    fn team_state<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> &Arc<T>;

    /// The rank's one value of type `T`.
    fn rank_state<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> &Arc<T>;

    /// Hands `data` to whoever launched the job.
    fn emit(&self, topic: &str, data: Vec<u8>);

    /// Reads and writes what the links allow now, without waiting.
    fn serve_links(&self);

    /// How the team ends a superstep.
    fn sync_plan(&self) -> SyncPlan;

    /// Changes that, which all ranks must do alike between the same two syncs.
    fn set_sync_plan(&self, plan: SyncPlan);
}

impl CommInternals for Comm {
    fn roster(&self) -> &Arc<Roster> {
        &self.team.rank.roster
    }

    fn team_id(&self) -> u64 {
        self.team.id
    }

    fn job_rank(&self, team_rank: usize) -> usize {
        Comm::job_rank(self, team_rank)
    }

    #[inline]
    fn team_state<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> &Arc<T> {
        match &self.members {
            Some(members) if self.is_subset => &members.state,
            _ => &self.team.state,
        }
        .get_or_init(init)
    }

    fn rank_state<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> &Arc<T> {
        self.team.rank.state.get_or_init(init)
    }

    fn emit(&self, topic: &str, data: Vec<u8>) {
        self.team.rank.supervisor.emit(topic, data);
    }

    fn serve_links(&self) {
        self.team.rank.turn();
    }

    fn sync_plan(&self) -> SyncPlan {
        SyncPlan::of(self)
    }

    fn set_sync_plan(&self, plan: SyncPlan) {
        plan.adopt(self);
    }
}
