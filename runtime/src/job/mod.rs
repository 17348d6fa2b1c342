//! The job layer: joining, leaving, and telling every rank of a failure.
//!
//! ```text
//! coordinator ◀─ relayed ─▶ switchboard ◀─ loopback ─▶ control thread ─ port ◀─ TCP ─▶ other ranks
//! ```

mod alone;
mod codec;
pub mod control;
mod control_thread;
mod coordinator;
mod dial;
mod environment;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod gate;
mod handshake;
mod hosting;
mod member;
mod network;
mod port;
mod process;
mod protocol;
mod pulse;
mod rank_list;
mod rendezvous;
mod secret;
mod switchboard;
mod system;

use std::fmt::Display;
use std::sync::Arc;

pub(crate) use self::alone::Alone;
use self::environment::Launch;
pub(crate) use self::hosting::Hosting;
pub(crate) use self::process::note_idle_thread;
pub(crate) use self::rank_list::RankList;
pub(crate) use self::system::reserve_descriptors;
use crate::rank::Rank;
use crate::{Error, Report, Result};

/// Waits until all ranks have joined. Without a launcher, this is a job of one rank.
pub(crate) fn join() -> Result<Arc<Rank>> {
    match Launch::read()? {
        Some(launch) => control_thread::start(launch),
        None => alone::start(),
    }
}

pub(crate) fn setup(cause: impl Display) -> Error {
    Error::Setup(Report::new(cause))
}
