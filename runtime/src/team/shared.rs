//! What the handles of one team share.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use crate::common::digest::Digest;
use crate::common::lock;
use crate::executor::rank::Rank;
use crate::protocol::ledger::CallRecord;

pub(crate) struct Team {
    pub(crate) rank: Arc<Rank>,
    /// Derived alike by every member, with no communication.
    pub(crate) id: u64,
    /// The call in which the team was made. While that lasts, the team's calls are made in its name.
    pub(crate) origin: Option<Arc<CallRecord>>,
    calls: AtomicU32,
    pub(crate) offspring: Offspring,
    pub(crate) supersteps: AtomicU64,
    /// Why the team can no longer be used.
    pub(crate) poison: OnceLock<String>,
    /// The rank whose dropped send poisoned it. Sends that are dropped in turn pass the blame on.
    pub(crate) first_to_cancel: OnceLock<usize>,
    pub(crate) state: TypedSlots,
}

impl Team {
    pub(crate) fn new(rank: Arc<Rank>, id: u64, origin: Option<Arc<CallRecord>>) -> Arc<Team> {
        Arc::new(Team {
            rank,
            id,
            origin,
            calls: AtomicU32::new(0),
            offspring: Offspring::default(),
            supersteps: AtomicU64::new(0),
            poison: OnceLock::new(),
            first_to_cancel: OnceLock::new(),
            state: TypedSlots::default(),
        })
    }

    /// Numbers a collective. 0 stands for point-to-point messages, also when the count wraps.
    pub(crate) fn next_call(&self) -> u32 {
        match self.calls.fetch_add(1, Relaxed).wrapping_add(1) {
            0 => self.next_call(),
            call => call,
        }
    }

    pub(crate) fn poison(&self, why: impl FnOnce() -> String) {
        self.poison.get_or_init(why);
        self.rank.engine().out_of_step = true;
    }
}

/// Counts the teams made from a team or a call, apart for each set of members, since only those
/// know that one was made.
#[derive(Default)]
pub(crate) struct Offspring(Mutex<BTreeMap<u64, u64>>);

impl Offspring {
    pub(crate) fn next(&self, members: u64) -> u64 {
        let mut counts = lock(&self.0);
        let count = counts.entry(members).or_default();
        *count += 1;
        *count
    }
}

/// The job's ranks that make up a team, in the team's order, where that is not the whole job.
pub(crate) struct Members {
    pub(crate) job_ranks: Box<[usize]>,
    pub(crate) digest: u64,
    by_job_rank: OnceLock<BTreeMap<usize, usize>>,
}

impl Members {
    pub(crate) fn new(job_ranks: Box<[usize]>) -> Members {
        let digest =
            job_ranks.iter().fold(Digest::default(), |digest, &rank| digest.number(rank as u64));
        Members { job_ranks, digest: digest.value(), by_job_rank: OnceLock::new() }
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

/// One value of each type, for what other crates keep beside a team or a rank. It is a list that
/// only grows, so a lookup takes no lock.
#[derive(Default)]
pub(crate) struct TypedSlots(OnceLock<Box<Slot>>);

struct Slot {
    kind: TypeId,
    value: Box<dyn Any + Send + Sync>,
    rest: TypedSlots,
}

impl TypedSlots {
    #[inline]
    pub(crate) fn get_or_init<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> &Arc<T> {
        self.get().unwrap_or_else(|| self.insert(Arc::new(init())))
    }

    #[inline]
    fn get<T: Any>(&self) -> Option<&T> {
        let mut slots = std::iter::successors(self.0.get(), |slot| slot.rest.0.get());
        slots.find(|slot| slot.kind == TypeId::of::<T>())?.value.downcast_ref()
    }

    /// If another thread has been quicker, its value stays.
    #[cold]
    fn insert<T: Any + Send + Sync>(&self, value: T) -> &T {
        let rest = TypedSlots::default();
        let (mut fresh, mut slots) =
            (Box::new(Slot { kind: TypeId::of::<T>(), value: Box::new(value), rest }), self);
        while let Err(refused) = slots.0.set(fresh) {
            (fresh, slots) = (refused, &slots.0.wait().rest);
        }
        self.get().expect("it has been added")
    }
}
