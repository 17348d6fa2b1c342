//! What ranks and their coordinator say to each other. Agents relay it without looking inside.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::network::Network;
use crate::Error;
use crate::roster::{Host, Roster};
use crate::status::Status;

/// A message from a rank to the coordinator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Up(pub(super) News);

/// A message from the coordinator to a rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Down(pub(super) Order);

/// Whom a [`Down`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum To {
    /// One rank.
    Rank(usize),
    /// Every rank that is connected.
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum News {
    Join(Box<Application>),
    /// The rank's process runs.
    Beat {
        is_stalled: bool,
    },
    /// The answer to a survey.
    Status {
        number: u32,
        status: Box<Status>,
    },
    Failed {
        error: Error,
        status: u8,
    },
    /// A thread has panicked, which the program may yet survive.
    Panicked(Error),
    /// Advice for the user, should the rank crash.
    CrashHint(String),
    /// `peer` cannot be reached. `error` stands only if that rank proves to be alive.
    Suspect {
        peer: usize,
        error: Error,
    },
    /// One piece of emitted data.
    Emit {
        topic: String,
        data: Bytes,
        is_last: bool,
    },
    Finished,
    /// From the switchboard: the rank's connection has ended.
    Closed,
    /// From the switchboard, once a second: a signal has stopped the process.
    Stopped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Application {
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) host: Host,
    pub(super) size: usize,
    pub(super) preferences: Preferences,
}

/// What a program asks of its job before it joins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Preferences {
    /// It ends quietly if rank 0 exits without joining.
    pub(super) follows_rank_zero: bool,
    /// Settings for which the coordinator may have no value.
    pub(super) defaults: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Order {
    /// From an agent's switchboard, first of all.
    Welcome(Box<Site>),
    /// All ranks have joined. `addresses` is by rank.
    Start {
        roster: Arc<Roster>,
        addresses: Vec<Vec<SocketAddr>>,
    },
    /// The coordinator lives. Sent only where no agent would notice its loss.
    Beat,
    /// Asks for a status, which lists recent collectives only if it `is_detailed`.
    Survey {
        number: u32,
        is_detailed: bool,
    },
    Fail(Error),
    /// All ranks have finished.
    Done,
    /// Rank 0 has exited, and there will be no job.
    Dismiss,
}

/// What a rank needs to know of its host before it listens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Site {
    pub(super) network: Network,
    pub(super) host: Host,
    pub(super) ranks_here: usize,
}
