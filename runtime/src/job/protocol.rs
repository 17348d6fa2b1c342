//! What ranks and their coordinator say to each other. Agents relay it without looking inside.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::common::roster::{Host, Roster};
use crate::diagnose::status::Status;
use crate::transport::tcp::network::Network;

/// A message from a rank to the coordinator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FromRank(pub(crate) RankMessage);

/// A message from the coordinator to a rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToRank(pub(crate) CoordinatorMessage);

/// Whom a [`ToRank`] is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Recipient {
    /// One rank.
    Rank(usize),
    /// Every rank that is connected.
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum RankMessage {
    Join(Box<JoinRequest>),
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
    /// From the control server: the rank's connection has ended.
    Closed,
    /// From the control server, once a second: a signal has stopped the process.
    Stopped,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JoinRequest {
    pub(crate) addresses: Vec<SocketAddr>,
    pub(crate) host: Host,
    pub(crate) size: usize,
    pub(crate) preferences: Preferences,
}

/// What a program asks of its job before it joins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Preferences {
    /// It ends quietly if rank 0 exits without joining.
    pub(crate) follows_rank_zero: bool,
    /// Settings for which the coordinator may have no value.
    pub(crate) defaults: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum CoordinatorMessage {
    /// From an agent's control server, first of all.
    Welcome(Box<HostConfig>),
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
pub(crate) struct HostConfig {
    pub(crate) network: Network,
    pub(crate) host: Host,
    pub(crate) ranks_here: usize,
}
