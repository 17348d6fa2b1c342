//! What one rank remembers across all its teams.
//!
//! Ranks remember different things. So only a team's rank 0 consults this for a choice, and tells
//! the others what it found.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use superstep_runtime::Comm;
use superstep_runtime::raw::CommInternals;

use super::file::{Contents, TuningKey};
use super::search::SearchResult;
use crate::machine::Observation;

/// The topic under which ranks send new entries to the launcher, as a tuning file's text.
pub const TOPIC: &str = "tuning";

#[derive(Default)]
pub(super) struct RankCache {
    /// The job's tuning file, once this rank has it.
    pub job_file: Option<Arc<Contents>>,
    /// What this rank searched and measured as a team's rank 0.
    pub found: Contents,
    pub results: HashMap<TuningKey, SearchResult>,
    /// By the hosts of the team that observed, and whether it had a link within a host to observe.
    pub observations: HashMap<(Vec<usize>, bool), Observation>,
}

impl RankCache {
    pub fn with<T>(comm: &Comm, work: impl FnOnce(&mut RankCache) -> T) -> T {
        work(&mut comm.rank_state(Mutex::<RankCache>::default).lock().unwrap())
    }

    /// Keeps new entries for whoever saves: the program, or the launcher.
    pub fn record(comm: &Comm, found: Contents) {
        comm.emit(TOPIC, found.to_text().into_bytes());
        RankCache::with(comm, |cache| cache.found.extend(found));
    }
}
