//! What the simulator and a rank's process tell each other.

use std::io::{self, Read, Write};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::common::roster::Roster;
use crate::diagnose::status::Status;
use crate::job::protocol::Preferences;
use crate::transport::sim::flow::Piece;
use crate::{Error, Result};

/// Holds [`VERSION`], the descriptor of the rank's socket, that socket's inode, and the descriptor of
/// the arena if there is one.
pub(crate) const VARIABLE: &str = "SUPERSTEP_SIMULATOR";
pub(super) const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) enum ToSimulator {
    Join(Preferences),
    /// Asks for the bytes that fit in the round trip to a peer.
    RoundTrip(usize),
    Emit(String, Bytes),
    CrashHint(String),
    Failed(Error, u8),
    /// The end of a turn. With `has_threads`, the rank may do more without anything arriving.
    Waiting {
        actions: Vec<Action>,
        has_threads: bool,
    },
    /// The answer to a survey.
    Status(Box<Status>),
}

/// What a rank has done, in its order. Times are in nanoseconds.
#[derive(Serialize, Deserialize)]
pub(super) enum Action {
    /// The actions that follow come so much later. Work takes longer if it must share a core.
    Pass {
        delay: u64,
        is_work: bool,
    },
    Alarm {
        id: usize,
        delay: u64,
        is_work: bool,
    },
    Write {
        peer: usize,
        pieces: Vec<Piece>,
        is_last: bool,
    },
    Pace(Option<f64>),
    Finish,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToRank {
    /// It begins the first turn.
    Start {
        roster: Roster,
        measures_compute: bool,
    },
    NoJob,
    RoundTrip(usize),
    Turn(Turn),
    Survey,
    End(Result<()>),
}

/// What has happened since the rank's last turn.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turn {
    pub(super) now: u64,
    /// The real one on which the simulator runs.
    pub(super) core: Option<usize>,
    /// By sender.
    pub(super) arrived: Vec<(usize, Vec<Piece>)>,
    /// How many bytes have left for a peer since the start.
    pub(super) departed: Vec<(usize, u64)>,
    pub(super) alarms: Vec<usize>,
}

pub(super) fn send(mut socket: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_ne_bytes());
    socket.write_all(&bytes)
}

pub(super) fn receive<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let length = u64::from_ne_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    socket.take(length).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
