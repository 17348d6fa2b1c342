//! The job layer: joining, leaving, and telling every rank of a failure.
//!
//! ```text
//! coordinator ◀─ relayed ─▶ control server ◀─ loopback ─▶ control thread ◀─ TCP ─▶ other ranks
//! ```

pub(crate) mod codec;
pub(crate) mod coordinator;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
pub(crate) mod member;
pub(crate) mod protocol;
pub(crate) mod silence;
pub(crate) mod simulation;
pub(crate) mod start;
pub(crate) mod system;

use std::sync::Arc;

pub(crate) use self::coordinator::local::LocalCoordinator;
pub(crate) use self::member::alone::Alone;
use self::member::environment::Launch;
pub(crate) use self::member::process::note_idle_thread;
use self::member::{alone, control_thread};
use self::protocol::Preferences;
pub(crate) use self::system::reserve_descriptors;
use crate::Result;
use crate::common::setup;
use crate::executor::rank::Rank;

/// The status with which Rust ends a process whose main thread panics.
pub(crate) const PANIC_STATUS: u8 = 101;

/// Waits until all ranks have joined. Without a launcher, this is a job of one rank. `None` means
/// that there will be no job, which only a rank that follows rank 0 is told.
pub(crate) fn join_with(preferences: Preferences) -> Result<Option<Arc<Rank>>> {
    if let Some(process) = simulation::processes::member::process() {
        return process.join(member::environment::launched()?.0, preferences);
    }
    match Launch::read()? {
        Some(launch) => control_thread::start(launch, preferences),
        None => alone::start(preferences).map(Some),
    }
}

pub(crate) fn join() -> Result<Arc<Rank>> {
    join_with(Preferences::default())?.ok_or_else(|| setup("rank 0 has exited without joining"))
}
