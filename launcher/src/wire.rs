//! The messages between the launcher and an agent.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::ops::{Range, RangeInclusive};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use superstep_runtime::raw::control::{Exit, FromRank, Network, Recipient, Secret, ToRank};

use crate::files::ContentId;

/// The line with which an agent announces itself. Frames follow it.
pub(crate) const AGENT_MARKER: &str = "superstep-agent";

/// Follows the marker. Both ends must have the same. Raise the number when a message changes.
pub(crate) const PROTOCOL_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " protocol 3");

/// How much output an agent may have on its way to the launcher's stdout.
pub(crate) const OUTPUT_WINDOW: usize = 512 << 10;

/// Files are copied in chunks of this size, small enough that no heartbeat waits long behind one.
pub(crate) const CHUNK_SIZE: u64 = 64 << 10;

/// How the name of a job's own directory begins.
pub(crate) const OWN_DIRECTORY: &str = "superstep-job-";

/// How many chunks may be requested over a login and not yet received.
pub(crate) const CHUNKS_AHEAD: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum ToAgent {
    /// Get the programs and their files ready. Answered by `Want` or `Ready`.
    Prepare(Box<Manifest>),
    /// Open a port for other agents, as number `host` of `hosts`. Answered by `Listening`.
    OpenRelay {
        secret: Secret,
        host: usize,
        hosts: usize,
        network: Network,
    },
    /// Take some of the wanted files. Answered by `Received`.
    Receive(Parcel),
    /// The answer to the oldest open `SendChunk`.
    Chunk(Bytes),
    /// All wanted files have been sent. Answered by `Want` or `Ready`.
    Delivered,
    Start(Box<RankSpec>),
    Control(Recipient, ToRank),
    /// For the rank that reads stdin; empty at its end.
    Input(Bytes),
    /// This much output has been written, so as much more may come.
    Credit(usize),
    Signal(Forwarded),
    /// Only for the ranks that have a handler for it.
    SignalIfCaught(Forwarded),
    /// Stop the ranks, and do not time out on the launcher's silence until `Resume`.
    Suspend,
    Resume,
    /// End all processes and send the last output. Answered by `Done`; or, the first time on a host
    /// with files to fetch, by `Stopped`.
    Stop,
    /// Answered by any number of `Results`, then `Listed`.
    ListResults,
    /// Asks for one chunk of a listed file. Answered by `Chunk`.
    SendResult {
        entry: usize,
        offset: u64,
    },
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

#[derive(Serialize, Deserialize)]
pub(crate) enum FromAgent {
    Hello(HostInfo),
    /// The offered files that the host lacks, in ascending order.
    Want(Vec<Range<usize>>),
    /// Asks for one chunk of the current parcel.
    SendChunk(u64),
    Received,
    Ready(Readiness),
    Warning(String),
    Control(usize, FromRank),
    Output(Vec<Output>),
    /// The rank that reads stdin has taken one `Input`.
    InputTaken,
    Exited(usize, Exit),
    /// Slurm has signalled this host's step. The agent sees to it that the ranks get the signal.
    Signalled(Forwarded),
    Stopped,
    Results(Vec<ResultEntry>),
    /// What could not be listed, and why.
    Listed(Vec<String>),
    Chunk(Result<Bytes, String>),
    Listening(Vec<SocketAddr>),
    /// The peers that could not be reached, and why.
    Probed(Vec<(usize, String)>),
    /// The agent cannot go on, and why.
    Failed(String),
    Done,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HostInfo {
    /// Such as `Linux x86_64`.
    pub system: String,
    pub cores: usize,
    /// The load average over the last minute.
    pub load: f64,
}

/// What a host needs before its ranks can start.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The launcher's working directory; none on its own machine, where the agent inherits it.
    pub directory: Option<OsString>,
    /// The name of the job's own directory, should it need one.
    pub own_directory: String,
    /// Those that run on this host, by their place on the command line.
    pub programs: BTreeMap<usize, ProgramSpec>,
    pub inputs: Vec<Input>,
    /// The arguments that name a file on the launcher's machine.
    pub named_files: Vec<OsString>,
    /// Whether to fail unless the programs can be loaded.
    pub tries_loading: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ProgramSpec {
    /// Where the launcher found it.
    pub path: OsString,
    pub source: Source,
    /// The program as the user named it, and its arguments.
    pub command: Vec<OsString>,
    /// `--wdir`.
    pub directory: Option<OsString>,
    pub environment: Environment,
    /// Other executables that it may start, by the paths that the user gave.
    pub also_loads: Vec<OsString>,
    /// What the launcher's machine loads for all of those.
    pub libraries: Vec<Library>,
    pub mpi: Option<MpiLibrary>,
}

/// Our MPI library, for a program that is to run on it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MpiLibrary {
    /// Where the launcher found it.
    pub path: OsString,
    /// `None` for a host to which nothing is copied.
    pub file: Option<Offer>,
}

/// How a host gets a program.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Source {
    /// It has it, at the same path or on its PATH.
    Installed,
    /// It is among the inputs, at this path.
    Staged(OsString),
    Copy {
        file: Offer,
        /// Whether it belongs to the system, so that the host's own version is better.
        is_system: bool,
        /// The Python or conda environment that it belongs to.
        prefix: Option<OsString>,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Environment {
    /// These go before the host's own value.
    pub search_paths: Vec<(OsString, OsString)>,
    /// These replace it. A later one replaces an earlier one.
    pub variables: Vec<(OsString, OsString)>,
}

/// A file that the launcher can send.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Offer {
    pub index: usize,
    pub content: ContentId,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Library {
    /// The name by which the loader looks for it.
    pub name: OsString,
    pub file: Offer,
    /// Whether the host's own will do, whatever its content.
    pub is_system: bool,
}

/// A path given to `--stage`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Input {
    pub path: OsString,
    /// For a folder, its encoded [`FolderEntry`]s. The folder's files have the next indices.
    pub file: Offer,
    pub is_folder: bool,
}

/// A path within a staged folder. Each follows its parent.
#[derive(Serialize, Deserialize)]
pub(crate) struct FolderEntry {
    pub path: OsString,
    pub kind: Kind,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Folder,
    File { content: ContentId, mode: u32 },
    Link(OsString),
}

/// Files that travel as one run of chunks.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Parcel {
    /// Unique within the job.
    pub number: u32,
    pub files: Vec<Range<usize>>,
    /// The agent that passes the chunks on to this one. Without it they come over the login.
    pub upstream: Option<Peer>,
    pub downstream: Option<Peer>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Peer {
    pub host: usize,
    pub addresses: Vec<SocketAddr>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Readiness {
    /// Where the ranks start, if the host lacks the launcher's working directory.
    pub fallback: Option<String>,
    pub warnings: Vec<String>,
    /// Those of the manifest's `named_files` that the host lacks.
    pub absent: Vec<OsString>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct RankSpec {
    pub secret: Secret,
    pub size: usize,
    /// The ranks of this host, in ascending order.
    pub ranks: Vec<Rank>,
    pub network: Network,
    pub binding: Binding,
    /// The rank for which `Input` will come, if it is here.
    pub reader: Option<usize>,
    /// Whether that rank runs under gdb.
    pub debugs_reader: bool,
    /// The rows and columns of a terminal to make for it.
    pub terminal: Option<(u16, u16)>,
    /// The paths to fetch at the end.
    pub results: Vec<OsString>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Rank {
    pub number: usize,
    pub program: usize,
    /// From a rankfile: sockets, and cores within them. `None` means all.
    pub cores: Vec<(Option<usize>, Option<RangeInclusive<usize>>)>,
}

/// What each rank is tied to.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Binding {
    None,
    /// One core, which it may have to share.
    Core,
    /// This many cores, which it should have to itself.
    Cores(usize),
    Socket,
}

/// A path at or below one given to `--fetch`. Each follows its parent.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ResultEntry {
    pub root: usize,
    /// Relative to the root.
    pub path: OsString,
    pub kind: Kind,
    /// Whether it was written while the job ran.
    pub is_new: bool,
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
    User1,
    User2,
}
