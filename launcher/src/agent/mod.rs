//! What runs on each host: a keeper, and under it the agent that starts the ranks.

mod cache;
mod descendants;
mod keeper;
mod pipes;
mod preparation;
mod ranks;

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

use crate::channel::{self, Break, Incoming};
use crate::wire::{AGENT_MARKER, DIALECT, FromAgent, Greeting, ToAgent};
use crate::{linux, signals};

/// The first argument of a keeper. The host timeout in milliseconds follows; then, on another
/// machine than the launcher's, the cache folder, which is empty if nothing is to be copied.
pub(crate) const KEEPER_FLAG: &str = "--as-keeper";
const AGENT_FLAG: &str = "--as-agent";

/// How many connections `--check` opens at a time on each host.
const PROBES_AT_ONCE: usize = 64;

/// Serves as a keeper or an agent if the command line asks for one.
pub fn serve_if_asked() -> Option<ExitCode> {
    let mut words = std::env::args_os().skip(1);
    let role = words.next().filter(|role| role == KEEPER_FLAG || role == AGENT_FLAG)?;
    let words: Vec<OsString> = words.collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let status = runtime.and_then(|runtime| {
        let status = match role == KEEPER_FLAG {
            true => runtime.block_on(keeper::keep(&words)),
            false => runtime.block_on(serve(&words)).map(|()| 0),
        };
        descendants::end_all();
        runtime.shutdown_background();
        status
    });
    Some(ExitCode::from(status.unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error}");
        1
    })))
}

/// The agent's end of its channel.
struct Launcher {
    orders: UnboundedReceiver<ToAgent>,
    reports: UnboundedSender<FromAgent>,
}

impl Launcher {
    fn tell(&self, report: FromAgent) {
        // If the channel has ended, `serve` is about to end too.
        let _ = self.reports.send(report);
    }

    /// Cancel safe.
    async fn order(&mut self) -> io::Result<ToAgent> {
        self.orders.recv().await.ok_or_else(|| io::Error::other("the launcher is gone"))
    }
}

async fn serve(words: &[OsString]) -> io::Result<()> {
    let patience = words.first().and_then(|word| word.to_str()?.parse().ok());
    let patience = Duration::from_millis(patience.ok_or(io::ErrorKind::InvalidInput)?);
    let is_remote = words.len() > 1;
    let cache = words.get(1).filter(|folder| !folder.is_empty()).map(PathBuf::from);
    linux::adopt_orphans()?;
    let mut terminate = signals::listen(Signal::TERM)?;

    writeln!(io::stdout(), "{AGENT_MARKER} {DIALECT}")?;
    // These may be pipes, sockets or a terminal, all of which read and write like a pipe.
    let reader = pipe::Receiver::from_owned_fd_unchecked(nonblocking(io::stdin())?)?;
    let writer = pipe::Sender::from_owned_fd_unchecked(nonblocking(io::stdout())?)?;
    let (deliver, orders) = unbounded_channel();
    let (reports, outgoing) = unbounded_channel();

    let work = async {
        let mut launcher = Launcher { orders, reports };
        let outcome = obey(&mut launcher, cache).await;
        descendants::end_all();
        launcher.tell(
            outcome.map_or_else(|error| FromAgent::Failed(error.to_string()), |()| FromAgent::Done),
        );
    };
    let transmit = channel::transmit(writer, outgoing, patience);
    tokio::select! {
        ended = async { tokio::try_join!(async { work.await; Ok(()) }, transmit) } => ended.map(drop),
        ended = receive(Incoming::new(reader, patience), deliver, is_remote) => ended,
        _ = terminate.recv() => Err(io::Error::other("the agent was told to end")),
    }
}

fn nonblocking(stream: impl AsFd) -> io::Result<OwnedFd> {
    rustix::io::ioctl_fionbio(&stream, true)?;
    stream.as_fd().try_clone_to_owned()
}

/// Passes orders on for as long as the launcher is there.
async fn receive(
    mut incoming: Incoming<pipe::Receiver, ToAgent>,
    deliver: UnboundedSender<ToAgent>,
    is_remote: bool,
) -> io::Result<()> {
    let mut suspended = false;
    loop {
        match incoming.next().await {
            Ok(order) => {
                match order {
                    ToAgent::Suspend => suspended = true,
                    ToAgent::Resume => suspended = false,
                    _ => {}
                }
                let _ = deliver.send(order);
            }
            // On the launcher's machine its death closes the pipe, so silence means nothing.
            Err(Break::Silent) if suspended || !is_remote => {}
            Err(Break::Silent) => {
                return Err(io::Error::other(
                    "the agent heard nothing from bsprun for the host timeout, and ended its ranks",
                ));
            }
            Err(Break::Closed) => return Ok(()),
            Err(Break::Garbled(error)) => return Err(error),
        }
    }
}

async fn obey(launcher: &mut Launcher, cache: Option<PathBuf>) -> io::Result<()> {
    let descriptors = raise_descriptor_limit();
    launcher.tell(FromAgent::Hello(greeting()));
    let mut cache = cache.map(cache::Cache::open);
    let (mut program, mut port) = (None, None);
    loop {
        match (launcher.order().await?, &program, &port) {
            (ToAgent::Prepare(manifest), ..) => {
                program = Some(preparation::prepare(&manifest, cache.as_mut(), launcher).await?);
            }
            (ToAgent::Start(start), Some(program), _) => {
                return ranks::run(&start, program, descriptors, launcher).await;
            }
            (ToAgent::Listen { secret, rank, ranks_here, network }, ..) => {
                let opened = Connector::open(secret, rank, ranks_here, &network);
                let opened = opened.map_err(io::Error::other)?;
                launcher.tell(FromAgent::Listening(opened.addresses().to_vec()));
                port = Some(opened);
            }
            (ToAgent::Probe(peers), _, Some(port)) => {
                let faults = futures_util::stream::iter(&peers)
                    .map(async |(peer, addresses)| {
                        Some((*peer, port.probe(*peer, addresses).await.err()?))
                    })
                    .buffered(PROBES_AT_ONCE)
                    .filter_map(std::future::ready);
                launcher.tell(FromAgent::Probed(faults.collect().await));
            }
            (ToAgent::Stop, ..) => return Ok(()),
            _ => {}
        }
    }
}

fn greeting() -> Greeting {
    let uname = rustix::system::uname();
    Greeting {
        system: format!(
            "{} {}",
            uname.sysname().to_string_lossy(),
            uname.machine().to_string_lossy()
        ),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        load: linux::load(),
    }
}
