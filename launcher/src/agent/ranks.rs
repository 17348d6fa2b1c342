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
use super::{LauncherChannel, descendants};
use crate::linux::Affinity;
use crate::login::advice::REBUILD_PROGRAM;
use crate::signals;
use crate::wire::{FromAgent, OUTPUT_WINDOW, Output, RankSpec, Stream, ToAgent};

/// After the last rank has exited, how long its children, such as a `tee`, get to finish writing.
const FINAL_OUTPUT_WAIT: Duration = Duration::from_millis(200);

struct Ranks<'a> {
    start: &'a RankSpec,
    launcher: &'a mut LauncherChannel,
    control_server: ControlServer,
    pipes: Pipes,
    /// The ranks that run. Each leads a process group.
    running: HashMap<Pid, usize>,
    /// The cost of the output that has been sent and for which no credit has come back.
    uncredited: usize,
    /// Chunks of stdin, which may come before rank 0 has been started.
    input: UnboundedSender<Bytes>,
    /// The read end of the pipe that `input` is written to, until rank 0 is started with it.
    stdin: Option<OwnedFd>,
}

/// Runs the ranks until the launcher says stop.
pub(super) async fn run(
    start: &RankSpec,
    program: &Path,
    descriptors: u64,
    launcher: &mut LauncherChannel,
) -> io::Result<()> {
    let local_ranks = start.ranks.len();
    let needed = 3 * local_ranks as u64 + 32;
    if descriptors < needed {
        return Err(io::Error::other(format!(
            "{local_ranks} ranks need {needed} open files, and the hard limit is {descriptors}: raise it (ulimit -Hn)"
        )));
    }
    let mut children = signals::listen(Signal::CHILD)?;
    let control_server =
        ControlServer::open(start.secret.clone(), start.size, &start.ranks, start.network.clone())?;
    let pipes = Pipes::new(local_ranks)?;
    let (input, chunks) = unbounded_channel();
    let stdin = if start.has_input { Some(pipe_to_stdin(chunks, launcher)?) } else { None };
    let mut ranks = Ranks {
        start,
        launcher,
        control_server,
        pipes,
        running: HashMap::new(),
        uncredited: 0,
        input,
        stdin,
    };

    let all_cpus = Affinity::current().ok();
    let cores = all_cpus.as_ref().filter(|_| start.bind_to_cores).map(Affinity::cores);
    let mut unstarted = start.ranks.iter().enumerate().peekable();
    loop {
        tokio::select! {
            request = ranks.launcher.recv() => match request? {
                ToAgent::Stop => return ranks.stop().await,
                request => ranks.handle_request(request),
            },
            (rank, up) = ranks.control_server.next() => ranks.launcher.send(FromAgent::Control(rank, up)),
            outputs = ranks.pipes.next(), if ranks.uncredited < OUTPUT_WINDOW => ranks.forward(outputs?),
            _ = children.recv() => ranks.reap(),
            // One at a time, so that heartbeats and a stop get through while hundreds start.
            () = tokio::task::yield_now(), if unstarted.peek().is_some() => {
                let Some((index, &rank)) = unstarted.next() else { continue };
                if let Some(cores) = &cores {
                    cores[index % cores.len()].apply()?;
                }
                ranks.spawn(program, rank)?;
                if let (Some(_), Some(all_cpus)) = (&cores, &all_cpus) {
                    all_cpus.apply()?;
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
        let child = command.spawn().map_err(|error| spawn_error(program, &error))?;
        self.control_server.watch(rank, child.id());
        self.running.insert(Pid::from_child(&child), rank);
        Ok(())
    }

    fn handle_request(&mut self, request: ToAgent) {
        match request {
            ToAgent::Control(to, down) => self.control_server.send(to, &down),
            ToAgent::Credit(amount) => self.uncredited = self.uncredited.saturating_sub(amount),
            ToAgent::Input(chunk) => {
                // Rank 0 may have closed its stdin.
                let _ = self.input.send(chunk);
            }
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
        self.uncredited += outputs.iter().map(Output::cost).sum::<usize>();
        self.launcher.send(FromAgent::Output(outputs));
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = descendants::reap() {
            let Some(rank) = self.running.remove(&pid) else { continue };
            let exit = match status.terminating_signal() {
                Some(signal) => Exit::Signal(signal),
                None => Exit::Code(status.exit_status().unwrap_or(1)),
            };
            self.launcher.send(FromAgent::Exited(rank, exit));
        }
    }

    /// Kills every process, and sends what the pipes still hold, even beyond the output window.
    async fn stop(mut self) -> io::Result<()> {
        if self.running.is_empty() {
            let final_output = async {
                while self.pipes.any_open() && self.uncredited < 4 * OUTPUT_WINDOW {
                    let Ok(outputs) = self.pipes.next().await else { break };
                    self.forward(outputs);
                }
            };
            let _ = timeout(FINAL_OUTPUT_WAIT, final_output).await;
        }
        self.signal(Signal::KILL);
        descendants::kill_all();
        while let Some(outputs) = self.pipes.take()? {
            self.forward(outputs);
        }
        Ok(())
    }
}

/// Writes `chunks` to a pipe, and returns its other end.
fn pipe_to_stdin(
    mut chunks: UnboundedReceiver<Bytes>,
    launcher: &LauncherChannel,
) -> io::Result<OwnedFd> {
    let (mut writer, reader) = pipe::pipe()?;
    let outgoing = launcher.outgoing.downgrade();
    tokio::spawn(async move {
        while let Some(chunk) = chunks.recv().await
            && !chunk.is_empty()
            && writer.write_all(&chunk).await.is_ok()
            && let Some(outgoing) = outgoing.upgrade()
        {
            let _ = outgoing.send(FromAgent::InputTaken);
        }
    });
    reader.into_blocking_fd()
}

fn spawn_error(program: &Path, error: &io::Error) -> io::Error {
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
