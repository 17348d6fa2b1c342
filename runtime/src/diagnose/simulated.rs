//! How far a simulation has come. To the launcher its process is one rank, whose status says nothing.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::common::roster::Roster;

/// The latest turn that a simulated rank has been given.
pub(crate) struct LatestTurn {
    roster: Arc<Roster>,
    rank: AtomicUsize,
    nanoseconds: AtomicU64,
}

impl LatestTurn {
    pub(crate) fn new(roster: Arc<Roster>) -> LatestTurn {
        LatestTurn { roster, rank: 0.into(), nanoseconds: 0.into() }
    }

    pub(crate) fn rank(&self) -> usize {
        self.rank.load(Relaxed)
    }

    pub(crate) fn set(&self, rank: usize, nanoseconds: u64) {
        self.rank.store(rank, Relaxed);
        self.nanoseconds.store(nanoseconds, Relaxed);
    }
}

impl fmt::Display for LatestTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rank, now) = (self.rank.load(Relaxed), self.nanoseconds.load(Relaxed));
        let (host, now) = (&self.roster.host(rank).name, Duration::from_nanos(now));
        write!(f, "at {now:?} of simulated time, rank {rank} on {host} runs and any others wait")
    }
}
