//! What Superstep's other crates need of the runtime. None of it is promised to anyone else.

use std::any::Any;
use std::sync::Arc;

use crate::Comm;
pub mod control;
mod supersteps;

pub use self::supersteps::*;
pub use crate::common::roster::{Host, Roster};
pub use crate::diagnose::profile::writer::{PROFILE_VERSION, ProfileWriter};
pub use crate::diagnose::profile::{DEFAULT_PROFILE, PROFILE_SETTING, start_profile};
pub use crate::protocol::peer::credit_window;

/// What `bsprun -platform` hands to a program.
pub mod simulation {
    pub use crate::job::simulation::handover::{Handover, marker};
    pub use crate::transport::sim::{Description, SimLink, SimRoute, SimRouting};
}

/// Runs `future` on this thread with no tokio, serving the links of `comm`'s rank meanwhile.
pub fn block_on<F: Future>(comm: &Comm, future: F) -> F::Output {
    crate::executor::driver::block_on(&comm.team.rank, future)
}

impl Supersteps {
    /// Joins the job for a C program: with no tokio, and with errors that name BSPlib's primitives.
    pub fn join() -> crate::Result<Supersteps> {
        let rank = crate::job::join()?;
        rank.speaks_c.store(true, std::sync::atomic::Ordering::Relaxed);
        Ok(Supersteps::on(rank.world()))
    }
}

/// How many supersteps `team` has ended on this rank.
pub fn supersteps_ended(team: &Comm) -> u64 {
    team.team.supersteps.load(std::sync::atomic::Ordering::Relaxed)
}

/// Makes the later calls of `comm`'s rank return `error`, and ends its profile. It tells nobody.
pub fn fail_rank(comm: &Comm, error: crate::Error) {
    comm.team.rank.fail(error);
}

/// Whether `comm`'s rank knows that its job has failed.
pub fn has_failed(comm: &Comm) -> bool {
    comm.team.rank.engine().failure.is_some()
}

/// The inside of a [`Comm`].
pub trait CommInternals {
    /// The job's hosts and settings.
    fn roster(&self) -> &Arc<Roster>;

    /// The job's number for a rank of this team.
    fn job_rank(&self, team_rank: usize) -> usize;

    /// The team's one value of type `T`. A call, and a part of a team, share their team's.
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

    fn job_rank(&self, team_rank: usize) -> usize {
        Comm::job_rank(self, team_rank)
    }

    fn team_state<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> &Arc<T> {
        self.team.state.get_or_init(init)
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
