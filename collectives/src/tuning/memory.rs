//! What one rank remembers across all its teams.
//!
//! Ranks remember different things. So only a team's rank 0 consults this for a choice, and tells
//! the others what it found.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use superstep_runtime::Comm;
use superstep_runtime::raw::CommInternals;

use super::file::{Contents, Key};
use super::search::SearchResult;
use crate::machine::ObservedLink;

/// The topic under which ranks hand new entries to the launcher, as a tuning file's text.
pub const TOPIC: &str = "tuning";

#[derive(Default)]
pub(super) struct Memory {
    /// The job's tuning file, once this rank has it.
    pub job_file: Option<Arc<Contents>>,
    /// What this rank searched and measured as a team's rank 0.
    pub found: Contents,
    pub outcomes: BTreeMap<Key, SearchResult>,
    /// By the hosts of the team that observed it.
    pub links: BTreeMap<Vec<usize>, ObservedLink>,
}

impl Memory {
    pub fn with<T>(comm: &Comm, work: impl FnOnce(&mut Memory) -> T) -> T {
        work(&mut comm.rank_state(Mutex::<Memory>::default).lock().unwrap())
    }

    /// Keeps new entries for whoever saves: the program, or the launcher.
    pub fn record(comm: &Comm, found: Contents) {
        comm.emit(TOPIC, found.to_text().into_bytes());
        Memory::with(comm, |memory| memory.found.extend(found));
    }
}
