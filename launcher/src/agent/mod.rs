//! What runs on each host: a watchdog, and under it the agent that starts the ranks.

mod cache;
mod descendants;
mod pipes;
mod preparation;
mod ranks;
mod watchdog;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::StreamExt;
use rustix::process::Signal;
use superstep_runtime::raw::control::{Connector, raise_descriptor_limit};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::channel::{self, ChannelReader, ReadError, SharedTimer};
use crate::wire::{AGENT_MARKER, FromAgent, HostInfo, PROTOCOL_VERSION, ToAgent};
use crate::{linux, signals};

/// The first argument of a watchdog. The host timeout in milliseconds follows; then, on another
/// machine than the launcher's, the cache folder, which is empty if nothing is to be copied.
/// Every version spells it so, which lets a host with another version report the mismatch.
pub(crate) const WATCHDOG_FLAG: &str = "--as-keeper";
const AGENT_FLAG: &str = "--as-agent";

/// How many connections `--check` opens at a time on each host.
const PROBES_AT_ONCE: usize = 64;

/// Runs as a watchdog or an agent if the command line asks for one.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    let role = words.next().filter(|role| role == WATCHDOG_FLAG || role == AGENT_FLAG)?;
    let words: Vec<OsString> = words.collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let status = runtime.and_then(|runtime| {
        let status = if role == WATCHDOG_FLAG {
            runtime.block_on(watchdog::run(&words))
        } else {
            runtime.block_on(serve(&words)).map(|()| 0)
        };
        descendants::kill_all();
        runtime.shutdown_background();
        status
    });
    Some(ExitCode::from(status.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        1
    })))
}

/// The agent's end of its channel to the launcher.
struct LauncherChannel {
    requests: UnboundedReceiver<ToAgent>,
    outgoing: UnboundedSender<FromAgent>,
    silence: SharedTimer,
}

impl LauncherChannel {
    fn send(&self, message: FromAgent) {
        if let FromAgent::Control(_, from_rank) = &message {
            self.silence.borrow_mut().observe_rank(from_rank);
        }
        // If the channel has ended, `serve` is about to end too.
        let _ = self.outgoing.send(message);
    }

    /// Cancel safe.
    async fn recv(&mut self) -> io::Result<ToAgent> {
        self.requests.recv().await.ok_or_else(|| io::Error::other("the launcher is gone"))
    }
}

async fn serve(words: &[OsString]) -> io::Result<()> {
    let host_timeout = words.first().and_then(|word| word.to_str()?.parse().ok());
    let host_timeout = Duration::from_millis(host_timeout.ok_or(io::ErrorKind::InvalidInput)?);
    let is_remote = words.len() > 1;
    let cache = words.get(1).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    linux::adopt_orphans()?;
    let mut terminate = signals::listen(Signal::TERM)?;

    writeln!(io::stdout(), "{AGENT_MARKER} {PROTOCOL_VERSION}")?;
    // These may be pipes, sockets or a terminal, all of which read and write like a pipe.
    let reader = pipe::Receiver::from_owned_fd_unchecked(nonblocking(io::stdin())?)?;
    let writer = pipe::Sender::from_owned_fd_unchecked(nonblocking(io::stdout())?)?;
    let (deliver, requests) = unbounded_channel();
    let (outgoing, to_write) = unbounded_channel();
    let silence = channel::shared_timer(host_timeout);
    let incoming = ChannelReader::new(reader, host_timeout, silence.clone());

    let work = async {
        let mut launcher = LauncherChannel { requests, outgoing, silence: silence.clone() };
        let outcome = handle_requests(&mut launcher, cache).await;
        descendants::kill_all();
        launcher.send(match outcome {
            Ok(()) => FromAgent::Done,
            Err(error) => FromAgent::Failed(error.to_string()),
        });
        Ok(())
    };
    let transmit = channel::transmit(writer, to_write, host_timeout);
    tokio::select! {
        ended = async { tokio::try_join!(work, transmit) } => ended.map(drop),
        ended = receive(incoming, &silence, deliver, is_remote) => ended,
        _ = terminate.recv() => Err(io::Error::other("the agent was told to end")),
    }
}

fn nonblocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&stream, true)?;
    stream.as_fd().try_clone_to_owned()
}

/// Passes the launcher's requests to `deliver`, until the launcher hangs up or falls silent.
async fn receive(
    mut incoming: ChannelReader<pipe::Receiver, ToAgent>,
    silence: &SharedTimer,
    deliver: UnboundedSender<ToAgent>,
    is_remote: bool,
) -> io::Result<()> {
    let mut suspended = false;
    loop {
        match incoming.next().await {
            Ok(request) => {
                match &request {
                    ToAgent::Control(_, to_rank) => {
                        silence.borrow_mut().observe_coordinator(to_rank)
                    }
                    ToAgent::Suspend => suspended = true,
                    ToAgent::Resume => suspended = false,
                    _ => {}
                }
                let _ = deliver.send(request);
            }
            // On the launcher's machine its death closes the pipe, so silence means nothing.
            Err(ReadError::Silent) if suspended || !is_remote => {}
            Err(ReadError::Silent) => {
                return Err(io::Error::other(
                    "the agent heard nothing from bsprun for the host timeout, and ended its ranks",
                ));
            }
            Err(ReadError::Closed) => return Ok(()),
            Err(ReadError::Malformed(error)) => return Err(error),
        }
    }
}

async fn handle_requests(launcher: &mut LauncherChannel, cache: Option<PathBuf>) -> io::Result<()> {
    let descriptors = raise_descriptor_limit();
    launcher.send(FromAgent::Hello(host_info()));
    let mut cache = cache.map(cache::FileCache::open);
    let mut program = None;
    let mut connector = None;
    loop {
        match (launcher.recv().await?, &program, &connector) {
            (ToAgent::Prepare(manifest), ..) => {
                program = Some(preparation::prepare(&manifest, cache.as_mut(), launcher).await?);
            }
            (ToAgent::Start(start), Some(program), _) => {
                return ranks::run(&start, program, descriptors, launcher).await;
            }
            (ToAgent::Listen { secret, rank, ranks_here, network }, ..) => {
                let opened = Connector::open(secret, rank, ranks_here, &network);
                let opened = opened.map_err(io::Error::other)?;
                launcher.send(FromAgent::Listening(opened.addresses().to_vec()));
                connector = Some(opened);
            }
            (ToAgent::Probe(peers), _, Some(connector)) => {
                let failures = futures_util::stream::iter(&peers)
                    .map(async |(peer, addresses)| {
                        Some((*peer, connector.probe(*peer, addresses).await.err()?))
                    })
                    .buffered(PROBES_AT_ONCE)
                    .filter_map(std::future::ready);
                launcher.send(FromAgent::Probed(failures.collect().await));
            }
            (ToAgent::Stop, ..) => return Ok(()),
            _ => {}
        }
    }
}

fn host_info() -> HostInfo {
    let uname = rustix::system::uname();
    HostInfo {
        system: format!(
            "{} {}",
            uname.sysname().to_string_lossy(),
            uname.machine().to_string_lossy()
        ),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        load: linux::load(),
    }
}
