//! What the handles of one team share.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::common::digest::Digest;
use crate::common::quick_map::QuickMap;
use crate::common::typed_slots::TypedSlots;
use crate::executor::rank::Rank;
use crate::protocol::calls::{CallRecord, ChildTeams};

pub(crate) struct TeamState {
    pub(crate) rank: Arc<Rank>,
    /// Derived alike by every member, with no communication.
    pub(crate) id: u64,
    /// The call in which the team was made. While that lasts, the team's calls are made in its name.
    pub(crate) origin: Option<Arc<CallRecord>>,
    calls: AtomicU64,
    history: AtomicU32,
    pub(crate) child_teams: ChildTeams,
    pub(crate) supersteps: AtomicU64,
    /// How often it has adopted a plan for its syncs.
    pub(crate) plan_changes: AtomicU32,
    /// Why the team can no longer be used.
    pub(crate) poison: OnceLock<String>,
    /// The rank whose dropped send poisoned it. Sends that are dropped in turn blame that rank.
    pub(crate) culprit: OnceLock<usize>,
    pub(crate) state: TypedSlots,
}

impl TeamState {
    pub(crate) fn new(rank: Arc<Rank>, id: u64, origin: Option<Arc<CallRecord>>) -> Arc<TeamState> {
        Arc::new(TeamState {
            rank,
            id,
            origin,
            calls: AtomicU64::new(0),
            history: AtomicU32::new(0),
            child_teams: ChildTeams::default(),
            supersteps: AtomicU64::new(0),
            plan_changes: AtomicU32::new(0),
            poison: OnceLock::new(),
            culprit: OnceLock::new(),
            state: TypedSlots::default(),
        })
    }

    /// Numbers a call, under the rank's lock, and gives the checksum of all hashes so far. The
    /// number's low half is never 0, which stands for point-to-point messages.
    #[inline]
    pub(crate) fn add_call(&self, hash: u64) -> (u64, u32) {
        let mut serial = self.calls.load(Relaxed) + 1;
        serial += u64::from(serial as u32 == 0);
        let history = self.history.load(Relaxed).wrapping_add(hash as u32);
        self.calls.store(serial, Relaxed);
        self.history.store(history, Relaxed);
        (serial, history)
    }

    #[cold]
    pub(crate) fn poison(&self, why: impl FnOnce() -> String) {
        self.poison.get_or_init(why);
        self.rank.engine().is_out_of_step = true;
    }
}

/// The job's ranks that make up a team, in the team's order, where that is not the whole job.
pub(crate) struct Members {
    pub(crate) job_ranks: Box<[usize]>,
    pub(crate) digest: u64,
    by_job_rank: OnceLock<QuickMap<usize, usize>>,
    /// Their places in this rank's segment, if all are there.
    pub(crate) places: OnceLock<Option<Box<[u16]>>>,
    /// What is kept about them as a part of a team, which must not be taken for the whole.
    pub(crate) state: TypedSlots,
}

impl Members {
    pub(crate) fn new(job_ranks: Box<[usize]>) -> Members {
        let digest =
            job_ranks.iter().fold(Digest::default(), |digest, &rank| digest.number(rank as u64));
        Members {
            job_ranks,
            digest: digest.value(),
            by_job_rank: OnceLock::new(),
            places: OnceLock::new(),
            state: TypedSlots::default(),
        }
    }

    pub(crate) fn team_rank(&self, job_rank: usize) -> Option<usize> {
        let index = || {
            self.job_ranks
                .iter()
                .enumerate()
                .map(|(team_rank, &job_rank)| (job_rank, team_rank))
                .collect()
        };
        self.by_job_rank.get_or_init(index).get(&job_rank).copied()
    }
}
