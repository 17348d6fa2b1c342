//! What runs on each host: a watchdog, and under it the agent that starts the ranks.

mod binding;
mod cache;
mod claims;
mod descendants;
mod inputs;
mod libraries;
mod mpi;
mod pipes;
mod placing;
mod preparation;
mod ranks;
mod receiving;
mod relay;
mod results;
mod spawning;
mod step;
mod watchdog;

use std::cell::Cell;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::FusedFuture;
use futures_util::{FutureExt, StreamExt};
use rustix::process::Signal;
use superstep_runtime::raw::control::{Connector, raise_descriptor_limit};
use tokio::net::unix::pipe;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use crate::channel::{self, ChannelReader, ReadError, SharedTimer};
use crate::simulation::SIMULATOR_FLAG;
use crate::wire::{AGENT_MARKER, FromAgent, HostInfo, PROTOCOL_VERSION, ToAgent};
use crate::{linux, signals};

/// The first argument of a watchdog. The host timeout in milliseconds follows; then, on another
/// machine than the launcher's, the cache folder, which is empty if nothing is to be copied.
/// Every version spells it so, which lets a host with another version report the mismatch.
pub(crate) const WATCHDOG_FLAG: &str = "--as-keeper";
const AGENT_FLAG: &str = "--as-agent";

/// How many connections `--check` opens at a time on each host.
const PROBES_AT_ONCE: usize = 64;

/// Slurm may end a batch script, and with it the launcher, a moment before it signals the steps. This
/// is shorter than the time that the watchdog gives an agent.
const LATE_TERMINATION: Duration = Duration::from_millis(300);

/// Runs as a watchdog, an agent or a simulator if the command line asks for one.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    let role = words
        .next()
        .filter(|role| [WATCHDOG_FLAG, AGENT_FLAG, SIMULATOR_FLAG].iter().any(|it| role == it))?;
    let words: Vec<OsString> = words.collect();
    if role == SIMULATOR_FLAG {
        return Some(superstep_runtime::raw::simulation::serve(&words).into());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let status = runtime.and_then(|runtime| {
        let status = if role == WATCHDOG_FLAG {
            runtime.block_on(watchdog::run(&words))
        } else {
            runtime.block_on(serve(&words)).map(|()| 0)
        };
        descendants::kill_all();
        runtime.shutdown_background();
        cache_folder(&words).inspect(|cache| claims::sweep(cache));
        status
    });
    Some(ExitCode::from(status.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        1
    })))
}

fn cache_folder(words: &[OsString]) -> Option<PathBuf> {
    words.get(1).filter(|folder| !folder.is_empty()).map(PathBuf::from)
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
    let cache = cache_folder(words);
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

    let (in_step, is_terminated) = (step::is_in_step(), Cell::new(false));
    let from_slurm = step::pass_on(deliver.downgrade(), outgoing.downgrade(), &is_terminated);

    let work = async {
        let mut launcher = LauncherChannel { requests, outgoing, silence: silence.clone() };
        let outcome = handle_requests(&mut launcher, cache.clone()).await;
        descendants::kill_all();
        if let Some(cache) = cache.clone() {
            let _ = tokio::task::spawn_blocking(move || claims::sweep(&cache)).await;
        }
        launcher.send(match outcome {
            Ok(()) => FromAgent::Done,
            Err(error) => FromAgent::Failed(error.to_string()),
        });
    };
    let serving = async {
        let mut work = std::pin::pin!(work.fuse());
        let ended = tokio::select! {
            ended = channel::transmit(writer, to_write, host_timeout) => ended,
            ended = receive(incoming, &silence, &deliver, is_remote) => ended,
            never = (&mut work).then(|()| std::future::pending()) => never,
        };
        if in_step && !work.is_terminated() {
            let _ = timeout(LATE_TERMINATION, &mut work).await;
            drop(deliver);
            if is_terminated.get() && !work.is_terminated() {
                work.await;
            }
        }
        ended
    };
    tokio::select! {
        ended = serving => ended,
        ended = from_slurm, if in_step => ended,
        _ = terminate.recv(), if !in_step => Err(io::Error::other("the agent was told to end")),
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
    deliver: &UnboundedSender<ToAgent>,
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
    let mut prepared = None;
    let mut connector = None;
    loop {
        match (launcher.recv().await?, &prepared, &connector) {
            (ToAgent::Prepare(manifest), ..) => {
                prepared = Some(preparation::prepare(&manifest, cache.as_mut(), launcher).await?);
            }
            (ToAgent::Start(start), Some(prepared), _) => {
                let folder = cache.as_ref().map(|cache| cache.folder.clone());
                let results = match start.results.is_empty() {
                    true => None,
                    false => Some(results::Results::watch(&start.results, folder).await?),
                };
                ranks::run(&start, &prepared.programs, descriptors, launcher).await?;
                let Some(results) = results else { return Ok(()) };
                return results.serve(launcher).await;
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
