//! Starting a host's ranks and relaying between them and the launcher.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use bytes::Bytes;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process_group};
use superstep_runtime::raw::control::{ControlServer, Exit};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::pipes::Pipes;
use super::{Launcher, descendants};
use crate::linux::Affinity;
use crate::login::advice::REBUILD_PROGRAM;
use crate::signals;
use crate::wire::{FromAgent, OUTPUT_WINDOW, Output, Start, Stream, ToAgent};

/// After the last rank has exited, how long its children, such as a `tee`, get to finish writing.
const LAST_WORDS: Duration = Duration::from_millis(200);

struct Ranks<'a> {
    start: &'a Start,
    launcher: &'a mut Launcher,
    control_server: ControlServer,
    pipes: Pipes,
    /// The ranks that run. Each leads a process group.
    running: HashMap<Pid, usize>,
    /// Output sent, and not yet written by the launcher.
    debt: usize,
    /// Pieces of stdin, which may come before rank 0 has been started.
    input: UnboundedSender<Bytes>,
    /// Rank 0's end of them, until then.
    stdin: Option<OwnedFd>,
}

/// Runs the ranks until the launcher says stop.
pub(super) async fn run(
    start: &Start,
    program: &Path,
    descriptors: u64,
    launcher: &mut Launcher,
) -> io::Result<()> {
    let here = start.ranks.len();
    let needed = 3 * here as u64 + 32;
    if descriptors < needed {
        return Err(io::Error::other(format!(
            "{here} ranks need {needed} open files, and the hard limit is {descriptors}: raise it (ulimit -Hn)"
        )));
    }
    let mut children = signals::listen(Signal::CHILD)?;
    let control_server =
        ControlServer::open(start.secret.clone(), start.size, &start.ranks, start.network.clone())?;
    let (pipes, running) = (Pipes::new(here)?, HashMap::new());
    let (input, pieces) = unbounded_channel();
    let stdin = start.has_input.then(|| feed(pieces, launcher)).transpose()?;
    let mut ranks =
        Ranks { start, launcher, control_server, pipes, running, debt: 0, input, stdin };

    let anywhere = Affinity::current().ok();
    let cores = anywhere.as_ref().filter(|_| start.bind_to_cores).map(Affinity::cores);
    let mut unstarted = start.ranks.iter().enumerate().peekable();
    loop {
        tokio::select! {
            order = ranks.launcher.order() => match order? {
                ToAgent::Stop => return ranks.stop().await,
                order => ranks.obey(order),
            },
            (rank, up) = ranks.control_server.next() => ranks.launcher.tell(FromAgent::Control(rank, up)),
            outputs = ranks.pipes.next(), if ranks.debt < OUTPUT_WINDOW => ranks.forward(outputs?),
            _ = children.recv() => ranks.reap(),
            // One at a time, so that heartbeats and a stop get through while hundreds start.
            () = tokio::task::yield_now(), if unstarted.peek().is_some() => {
                let Some((index, &rank)) = unstarted.next() else { continue };
                if let Some(cores) = &cores {
                    cores[index % cores.len()].apply()?;
                }
                ranks.spawn(program, rank)?;
                if let (Some(_), Some(anywhere)) = (&cores, &anywhere) {
                    anywhere.apply()?;
                }
            }
        }
    }
}

impl Ranks<'_> {
    fn spawn(&mut self, program: &Path, rank: usize) -> io::Result<()> {
        let mut command = Command::new(program);
        command.arg0(&self.start.command[0]).args(&self.start.command[1..]).process_group(0);
        command.envs(self.start.environment.iter().cloned());
        command.envs(self.control_server.environment(rank));
        command.stdout(self.pipes.open(rank, Stream::Out)?);
        command.stderr(self.pipes.open(rank, Stream::Err)?);
        command.stdin(self.stdin.take_if(|_| rank == 0).map_or_else(Stdio::null, Stdio::from));
        let child = command.spawn().map_err(|error| unstartable(program, &error))?;
        self.control_server.watch(rank, child.id());
        self.running.insert(Pid::from_child(&child), rank);
        Ok(())
    }

    fn obey(&mut self, order: ToAgent) {
        match order {
            ToAgent::Control(to, down) => self.control_server.send(to, &down),
            ToAgent::Credit(amount) => self.debt = self.debt.saturating_sub(amount),
            ToAgent::Input(piece) => drop(self.input.send(piece)),
            ToAgent::Signal(forwarded) => self.signal(forwarded.signal()),
            ToAgent::Suspend => self.signal(Signal::STOP),
            ToAgent::Resume => self.signal(Signal::CONT),
            _ => {}
        }
    }

    fn signal(&self, signal: Signal) {
        for &leader in self.running.keys() {
            let _ = kill_process_group(leader, signal);
        }
    }

    fn forward(&mut self, outputs: Vec<Output>) {
        self.debt += outputs.iter().map(Output::cost).sum::<usize>();
        self.launcher.tell(FromAgent::Output(outputs));
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = descendants::reap() {
            let Some(rank) = self.running.remove(&pid) else { continue };
            let exit = match status.terminating_signal() {
                Some(signal) => Exit::Signal(signal),
                None => Exit::Code(status.exit_status().unwrap_or(1)),
            };
            self.launcher.tell(FromAgent::Exited(rank, exit));
        }
    }

    /// Ends every process, and sends what the pipes still hold, with credit or without.
    async fn stop(mut self) -> io::Result<()> {
        if self.running.is_empty() {
            let last_words = async {
                while self.pipes.any_open() && self.debt < 4 * OUTPUT_WINDOW {
                    let Ok(outputs) = self.pipes.next().await else { break };
                    self.forward(outputs);
                }
            };
            let _ = timeout(LAST_WORDS, last_words).await;
        }
        self.signal(Signal::KILL);
        descendants::end_all();
        while let Some(outputs) = self.pipes.take()? {
            self.forward(outputs);
        }
        Ok(())
    }
}

/// Writes `pieces` to a pipe, and returns its other end.
fn feed(mut pieces: UnboundedReceiver<Bytes>, launcher: &Launcher) -> io::Result<OwnedFd> {
    let (mut writer, reader) = pipe::pipe()?;
    let reports = launcher.reports.downgrade();
    tokio::spawn(async move {
        while let Some(piece) = pieces.recv().await
            && !piece.is_empty()
            && writer.write_all(&piece).await.is_ok()
            && let Some(reports) = reports.upgrade()
        {
            let _ = reports.send(FromAgent::InputTaken);
        }
    });
    reader.into_blocking_fd()
}

fn unstartable(program: &Path, error: &io::Error) -> io::Error {
    let remedy = match Errno::from_io_error(error) {
        Some(Errno::NOEXEC) => {
            let machine = rustix::system::uname().machine().to_string_lossy().into_owned();
            format!(
                "It is neither a program for {machine} nor a script that begins with #!. {REBUILD_PROGRAM}"
            )
        }
        Some(Errno::NOENT) => {
            format!("Its interpreter or dynamic loader is missing. {REBUILD_PROGRAM}")
        }
        Some(Errno::ACCESS) => {
            "It lacks execute permission, or its file system is mounted noexec.".to_owned()
        }
        Some(Errno::AGAIN) => {
            "There are too many processes: raise the limit (ulimit -u).".to_owned()
        }
        _ => String::new(),
    };
    io::Error::other(format!("cannot run {}: {error}\n{remedy}", program.display()).trim_end())
}
