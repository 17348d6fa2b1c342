//! The messages between the launcher and an agent.

use std::ffi::OsString;
use std::net::SocketAddr;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use superstep_runtime::raw::control::{Exit, FromRank, Network, Recipient, Secret, ToRank};

/// The line with which an agent announces itself. Frames follow it.
pub(crate) const AGENT_MARKER: &str = "superstep-agent";

/// Follows the marker. Both ends must have the same. Raise the number when a message changes.
pub(crate) const PROTOCOL_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " protocol 2");

/// How much output an agent may have on its way to the launcher's stdout.
pub(crate) const OUTPUT_WINDOW: usize = 512 << 10;

/// A file is copied in chunks of this size, small enough that no heartbeat waits long behind one.
pub(crate) const CHUNK_SIZE: u64 = 32 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum ToAgent {
    /// Get the program and its files ready. Answered by `Ready`.
    Prepare(Box<Manifest>),
    /// The answer to the oldest open `Fetch`.
    Chunk(Bytes),
    Start(Box<RankSpec>),
    Control(Recipient, ToRank),
    /// For rank 0's stdin; empty at its end.
    Input(Bytes),
    /// This much output has been written, so as much more may come.
    Credit(usize),
    Signal(Forwarded),
    /// Stop the ranks, and do not time out on the launcher's silence until `Resume`.
    Suspend,
    Resume,
    /// End all processes and send the last output. Answered by `Done`.
    Stop,
    /// Open a port as this rank would. Answered by `Listening`.
    Listen {
        secret: Secret,
        rank: usize,
        ranks_here: usize,
        network: Network,
    },
    /// Connect to these ports. Answered by `Probed`.
    Probe(Vec<(usize, Vec<SocketAddr>)>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum FromAgent {
    Hello(HostInfo),
    /// Asks for one chunk of a file: 0 is the program, and the inputs follow.
    Fetch {
        file: usize,
        offset: u64,
    },
    Ready {
        lacks_directory: bool,
    },
    Control(usize, FromRank),
    Output(Vec<Output>),
    /// Rank 0 has taken one `Input`.
    InputTaken,
    Exited(usize, Exit),
    Listening(Vec<SocketAddr>),
    /// The peers that could not be reached, and why.
    Probed(Vec<(usize, String)>),
    /// The agent cannot go on, and why.
    Failed(String),
    Done,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct HostInfo {
    /// Such as `Linux x86_64`.
    pub system: String,
    pub cores: usize,
    /// The load average over the last minute.
    pub load: f64,
}

/// What a host needs before its ranks can start.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The launcher's working directory; none on its own machine, where the agent inherits it.
    pub directory: Option<OsString>,
    /// Where the launcher found the program.
    pub program: OsString,
    /// The program's content, if it may be copied.
    pub content: Option<ContentId>,
    /// Input files, by the paths under which the ranks expect them.
    pub inputs: Vec<(OsString, ContentId)>,
}

/// Identifies the content of a file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ContentId {
    pub hash: [u8; 32],
    pub length: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RankSpec {
    pub secret: Secret,
    pub size: usize,
    /// The ranks of this host.
    pub ranks: Vec<usize>,
    pub network: Network,
    /// The program as the user named it, and its arguments.
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub bind_to_cores: bool,
    /// Whether `Input` will come for rank 0.
    pub has_input: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Output {
    pub rank: usize,
    pub stream: Stream,
    /// Empty at the end of the stream.
    pub bytes: Bytes,
}

impl Output {
    /// The credit that it uses. The fixed part stands for its entry in each queue on its way.
    pub fn cost(&self) -> usize {
        self.bytes.len() + 64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Stream {
    Out,
    Err,
}

/// A signal for the ranks, by name: numbers differ between architectures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Forwarded {
    Hangup,
    Interrupt,
    Quit,
    Terminate,
    User2,
}
