//! The messages between ranks and their coordinator. Agents relay them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::common::roster::{Host, Roster};
use crate::diagnose::status::{Detail, Status};
use crate::sys::CpuQuota;
use crate::transport::shm::handover::MemoryOffer;
use crate::transport::tcp::network::Network;

/// A message from a rank to the coordinator, opaque to other crates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FromRank(pub(crate) RankMessage);

/// A message from the coordinator to a rank, opaque to other crates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToRank(pub(crate) CoordinatorMessage);

impl ToRank {
    /// Goes to the ranks before a signal that ends the job. A rank then does not end its process
    /// when others fail, but leaves that to its agent.
    pub const SIGNALLED: ToRank = ToRank(CoordinatorMessage::Signalled);
}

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
    Heartbeat {
        is_stalled: bool,
        links: LinkReport,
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
    /// Since the last heartbeat the rank has lacked a descriptor. If a dial to or from it is
    /// overdue, this is the job's error.
    OutOfDescriptors(Error),
    /// `peer` cannot be reached. `error` stands only if that rank proves to be alive.
    Unreachable {
        peer: usize,
        error: Error,
        /// The link has not broken, but is taking long to open.
        is_dialling: bool,
    },
    /// The dial to this peer, which was reported as overdue, has succeeded.
    Reached(usize),
    /// One chunk of emitted data.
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
    /// From the control server, once a second: the rank has sent nothing for that second.
    Silent,
    /// From the control server, in place of `Silent`: a debugger holds the process.
    Traced,
}

/// What a rank's links to other hosts have done since its last heartbeat. Its size is bounded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LinkReport {
    /// The bytes that they have delivered, in both directions.
    pub(crate) bytes: u64,
    /// Some of the ranks from which data has arrived.
    pub(crate) heard_from: Vec<usize>,
    /// The longest round trip of those in use, or zero if none is slow.
    pub(crate) round_trip: Duration,
    /// Data has arrived from the coordinator's host, or over a congested link. The coordinator's
    /// silence then does not show that it is lost.
    pub(crate) excuses_coordinator: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct JoinRequest {
    pub(crate) pid: u32,
    pub(crate) addresses: Vec<SocketAddr>,
    pub(crate) host: Host,
    /// The numbers of the processors that the rank may run on.
    pub(crate) affinity: Vec<usize>,
    pub(crate) quota: Option<CpuQuota>,
    pub(crate) size: usize,
    pub(crate) preferences: Preferences,
    /// The memory that it could share with its host, or why it has none; `None` if it has not tried.
    pub(crate) memory: Option<Result<MemoryOffer, String>>,
}

/// What a program asks of its job before it joins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preferences {
    /// If rank 0 exits without joining, there is no job, and that is no error.
    pub follows_rank_zero: bool,
    /// Values for the settings that the job has none for. Those of rank 0 count.
    pub defaults: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum CoordinatorMessage {
    /// From an agent's control server, first of all.
    Welcome(Box<HostConfig>),
    /// All ranks have joined.
    Start {
        roster: Arc<Roster>,
        /// By rank.
        addresses: Vec<Vec<SocketAddr>>,
        /// The host on which the coordinator runs, if it has ranks.
        coordinator_host: Option<usize>,
    },
    /// Sent only where no agent would notice the coordinator's loss.
    Heartbeat,
    /// The round-trip time of the job's slowest link has changed to this; zero if none is slow.
    RoundTrip(Duration),
    /// Asks for a status.
    Survey {
        number: u32,
        detail: Detail,
    },
    Fail(Error),
    /// All ranks have finished.
    Done,
    /// Rank 0 has exited, and there will be no job.
    NoJob,
    /// A signal is ending the job, and the launcher says how long the program has to act on it.
    Signalled,
    /// No other rank has panicked before this one.
    FirstPanic,
}

/// What a rank needs to know of its host before it listens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HostConfig {
    pub(crate) network: Network,
    pub(crate) host: Host,
    pub(crate) ranks_here: usize,
}
