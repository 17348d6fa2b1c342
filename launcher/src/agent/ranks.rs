//! Starting a host's ranks and relaying between them and the launcher.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use superstep_runtime::raw::control::{ControlServer, Exit};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::pipes::Pipes;
use super::preparation::Runnable;
use super::{LauncherChannel, binding, descendants, spawning};
use crate::wire::{Binding, FromAgent, OUTPUT_WINDOW, Output, RankSpec, Stream, ToAgent};
use crate::{detach, linux, signals};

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
    /// Chunks of stdin, which may come before their reader has been started.
    input: UnboundedSender<Bytes>,
    /// The other end of what `input` is written to, until the reader is started with it.
    stdin: Option<OwnedFd>,
}

/// Runs the ranks until the launcher says stop.
pub(super) async fn run(
    start: &RankSpec,
    programs: &BTreeMap<usize, Runnable>,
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
    let numbers = Vec::from_iter(start.ranks.iter().map(|rank| rank.number));
    let control_server =
        ControlServer::open(start.secret.clone(), start.size, &numbers, start.network.clone())?;
    let mut pipes = Pipes::new(local_ranks)?;
    let (input, chunks) = unbounded_channel();
    let open = |reader| open_stdin(reader, start.terminal, &mut pipes, chunks, launcher);
    let stdin = start.reader.map(open).transpose()?;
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

    let is_bound =
        start.binding != Binding::None || start.ranks.iter().any(|it| !it.cores.is_empty());
    let all_cores = if is_bound { linux::usable_cores()? } else { Vec::new() };
    let (shares, warning) = binding::assign(start.binding, &start.ranks, &all_cores);
    if let Some(warning) = warning {
        ranks.launcher.send(FromAgent::Warning(warning));
    }
    let mut unstarted = start.ranks.iter().zip(shares).peekable();
    loop {
        tokio::select! {
            request = ranks.launcher.recv() => match request {
                Ok(ToAgent::Stop) => return ranks.stop().await,
                Ok(request) => ranks.handle_request(request),
                Err(gone) => return ranks.outlast_launcher(children).await.and(Err(gone)),
            },
            (rank, up) = ranks.control_server.next() => ranks.launcher.send(FromAgent::Control(rank, up)),
            outputs = ranks.pipes.next(), if ranks.uncredited < OUTPUT_WINDOW => ranks.forward(outputs?),
            _ = children.recv() => ranks.reap(),
            // One at a time, so that heartbeats and a stop get through while hundreds start.
            () = tokio::task::yield_now(), if unstarted.peek().is_some() => {
                let Some((rank, cores)) = unstarted.next() else { continue };
                let program = programs.get(&rank.program).ok_or(io::ErrorKind::InvalidInput)?;
                if cores.is_empty() {
                    ranks.spawn(program, rank.number)?;
                } else {
                    linux::run_on(&cores)?;
                    ranks.spawn(program, rank.number)?;
                    linux::run_on(&all_cores)?;
                }
            }
        }
    }
}

impl Ranks<'_> {
    fn spawn(&mut self, program: &Runnable, rank: usize) -> io::Result<()> {
        let stdin = self.stdin.take_if(|_| self.start.reader == Some(rank));
        let is_debugged = stdin.is_some() && self.start.debugs_reader;
        let mut command = spawning::command(program, is_debugged);
        command.envs(self.control_server.environment(rank));
        if let Some(terminal) = stdin.as_ref().filter(|_| self.start.terminal.is_some()) {
            detach::onto_terminal(
                command.stdout(terminal.try_clone()?).stderr(terminal.try_clone()?),
            );
        } else {
            command.stdout(self.pipes.open(rank, Stream::Out)?);
            command.stderr(self.pipes.open(rank, Stream::Err)?).process_group(0);
        }
        command.stdin(stdin.map_or_else(Stdio::null, Stdio::from));
        let child =
            command.spawn().map_err(|error| spawning::explain(program, is_debugged, &error))?;
        self.control_server.watch(rank, child.id());
        self.running.insert(Pid::from_child(&child), rank);
        Ok(())
    }

    fn handle_request(&mut self, request: ToAgent) {
        match request {
            ToAgent::Control(to, down) => self.control_server.send(to, &down),
            ToAgent::Credit(amount) => self.uncredited = self.uncredited.saturating_sub(amount),
            ToAgent::Input(chunk) => {
                // The reader may have closed its stdin.
                let _ = self.input.send(chunk);
            }
            ToAgent::Signal(forwarded) => self.signal(forwarded.signal()),
            ToAgent::SignalIfCaught(forwarded) => {
                let signal = forwarded.signal();
                for &rank in self.running.keys().filter(|&&rank| linux::catches(rank, signal)) {
                    let _ = kill_process(rank, signal);
                }
            }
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

    /// Lets the ranks go on with nobody to hear them, until they have exited. It is waited for only
    /// if Slurm has given them that time.
    async fn outlast_launcher(
        mut self,
        mut children: tokio::signal::unix::Signal,
    ) -> io::Result<()> {
        while !self.running.is_empty() {
            tokio::select! {
                _ = self.control_server.next() => {}
                outputs = self.pipes.next() => drop(outputs?),
                _ = children.recv() => self.reap(),
            }
        }
        Ok(())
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

/// Writes `chunks` to a pipe, or to a terminal of that size, and returns its other end.
fn open_stdin(
    rank: usize,
    terminal: Option<(u16, u16)>,
    pipes: &mut Pipes,
    mut chunks: UnboundedReceiver<Bytes>,
    launcher: &LauncherChannel,
) -> io::Result<OwnedFd> {
    let (mut writer, reader) = match terminal {
        Some(size) => {
            let (master, terminal) = spawning::open_terminal(size)?;
            pipes.add_terminal(rank, master.try_clone()?)?;
            (pipe::Sender::from_owned_fd_unchecked(master)?, terminal)
        }
        None => {
            pipe::pipe().and_then(|(writer, reader)| Ok((writer, reader.into_blocking_fd()?)))?
        }
    };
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
    Ok(reader)
}
