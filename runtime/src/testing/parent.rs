//! The parent's side of a test's job: it starts the ranks, coordinates them and reaps them.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::processes::Processes;
use super::replay::{CALL_SITE, JobOutcome, ReplayInput};
use crate::common::lock;
use crate::common::setup;
use crate::diagnose::profile::writer::ProfileWriter;
use crate::executor::own_runtime::run_on_own_runtime;
use crate::job::LocalCoordinator;
use crate::job::reserve_descriptors;
use crate::raw::control::{Action, ControlServer, Coordinator, Exit, Network, Secret};
use crate::{Error, Result};

/// The topic under which a rank emits its value.
pub(super) const RESULT_TOPIC: &str = "test-result";
/// How long ranks have to end by themselves after a failure.
const GRACE: Duration = Duration::from_millis(500);
/// How much of the end of each rank's output is kept.
const OUTPUT_LIMIT: usize = 64 << 10;

pub(super) fn run(job: &Processes, replay: ReplayInput<'_>) -> JobOutcome {
    run_on_own_runtime(async {
        let mut processes = RankProcesses::start(job, replay)?;
        let outcome = processes.supervise(job.timeout).await;
        processes.show_output().await;
        outcome
    })
    .map_err(setup)?
}

struct RankProcesses {
    local: LocalCoordinator,
    exits: JoinSet<(usize, Exit)>,
    kill: watch::Sender<()>,
    readers: JoinSet<()>,
    outputs: Vec<Arc<Mutex<Vec<u8>>>>,
}

impl RankProcesses {
    fn start(job: &Processes, replay: ReplayInput<'_>) -> Result<RankProcesses> {
        let roster = job.roster()?;
        let network = Network::from_settings(&roster.settings)?;
        // Each rank takes a pipe, a control connection and a handle on its process.
        reserve_descriptors(3 * job.ranks)?;
        let profile = ProfileWriter::new(&roster.settings).map_err(setup)?;
        // A rank needs this one before it has joined, and so reads it from its own environment.
        let transport = roster.settings.get("BSP_TRANSPORT").cloned().unwrap_or_default();
        let coordinator = Coordinator::new(roster, network.host_timeout);
        let ranks: Vec<usize> = (0..job.ranks).collect();
        let secret = Secret::generate().map_err(setup)?;
        let control_server =
            ControlServer::open(secret, job.ranks, &ranks, network).map_err(setup)?;
        let mut processes = RankProcesses {
            local: LocalCoordinator::new(coordinator, control_server, profile),
            exits: JoinSet::new(),
            kill: watch::Sender::new(()),
            readers: JoinSet::new(),
            outputs: Vec::new(),
        };
        let (program, arguments) = (std::env::current_exe().map_err(setup)?, arguments()?);
        for rank in ranks {
            let mut command = Command::new(&program);
            command
                .args(&arguments)
                .env("BSP_TRANSPORT", &transport)
                .envs(job.variables.iter().cloned());
            let spawned = processes.spawn(rank, command, replay);
            spawned.map_err(|error| setup(format!("cannot start rank {rank}: {error}")))?;
        }
        Ok(processes)
    }

    fn spawn(
        &mut self,
        rank: usize,
        mut command: Command,
        replay: ReplayInput<'_>,
    ) -> io::Result<()> {
        let (reader, writer) = io::pipe()?;
        command.envs(self.local.control_server.environment(rank)).env(CALL_SITE, replay.site);
        command.stdin(Stdio::from(replay.history.try_clone()?));
        let child =
            command.stdout(writer.try_clone()?).stderr(writer).kill_on_drop(true).spawn()?;
        if let Some(pid) = child.id() {
            self.local.control_server.watch(rank, pid);
        }
        let kill = self.kill.subscribe();
        self.exits.spawn(async move { (rank, reap(child, kill).await) });
        let output = Arc::<Mutex<Vec<u8>>>::default();
        self.readers
            .spawn(keep_tail(pipe::Receiver::from_owned_fd(reader.into())?, output.clone()));
        self.outputs.push(output);
        Ok(())
    }

    async fn supervise(&mut self, limit: Duration) -> JobOutcome {
        let mut values: Vec<Option<Bytes>> = vec![None; self.outputs.len()];
        let mut failure: Option<Error> = None;
        let mut status = None;
        let mut deadline = self.local.started.checked_add(limit);
        while !self.local.coordinator.is_over() {
            tokio::select! {
                () = self.local.step() => {}
                Some(Ok((rank, exit))) = self.exits.join_next() => {
                    self.local.coordinator.exited(self.local.started.elapsed(), rank, exit);
                }
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    deadline = None;
                    match failure {
                        Some(_) => self.kill.send_replace(()),
                        None => self.local.coordinator.time_out(self.local.started.elapsed(), limit),
                    }
                }
            }
            while let Some(action) = self.local.poll() {
                match action {
                    Action::Failed { error, .. } => {
                        failure = Some(error);
                        deadline = Some(Instant::now() + GRACE);
                    }
                    Action::Emit { rank, topic, data } if topic == RESULT_TOPIC => {
                        values[rank] = Some(data.into())
                    }
                    Action::Status(text) => status = Some(text),
                    Action::Warning(text) => eprintln!("{text}"),
                    Action::Send(..) | Action::Note(_) | Action::Emit { .. } => {}
                }
            }
        }
        if let Some(mut error) = failure {
            if let Some(status) = status {
                error.report_mut().cause += &format!("\n{status}");
            }
            return Err(error);
        }
        values.into_iter().collect::<Option<_>>().ok_or_else(|| {
            setup("the ranks ended before they came to this call; it must be made on the test's own thread")
        })
    }

    /// The test harness keeps what is printed, and shows it if the test fails.
    async fn show_output(&mut self) {
        // A rank's child may hold the pipe open.
        let _ = timeout(GRACE, std::mem::take(&mut self.readers).join_all()).await;
        for (rank, output) in self.outputs.iter().enumerate() {
            let output = String::from_utf8_lossy(&lock(output)).into_owned();
            let own = output.strip_prefix("\nrunning 1 test\n").unwrap_or(&output);
            for line in own.lines() {
                eprintln!("[rank {rank}] {line}");
            }
        }
    }
}

/// The arguments that make a copy of this process run the calling test alone.
fn arguments() -> Result<Vec<OsString>> {
    match std::thread::current().name() {
        // A doctest, or a test without the harness.
        Some("main") => Ok(std::env::args_os().skip(1).collect()),
        Some(test) => {
            let flags =
                ["--exact", "--include-ignored", "--nocapture", "--quiet", "--test-threads=1"];
            Ok([test].into_iter().chain(flags).map(OsString::from).collect())
        }
        None => Err(setup("processes can be started only from a test's own thread")),
    }
}

async fn reap(mut child: Child, mut kill: watch::Receiver<()>) -> Exit {
    tokio::select! {
        _ = child.wait() => {}
        _ = kill.changed() => drop(child.start_kill()),
    }
    child.wait().await.map_or(Exit::Code(1), Exit::from)
}

async fn keep_tail(mut pipe: pipe::Receiver, output: Arc<Mutex<Vec<u8>>>) {
    let mut buffer = vec![0; 8 << 10];
    while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
        let mut output = lock(&output);
        output.extend_from_slice(&buffer[..read]);
        let excess = output.len().saturating_sub(OUTPUT_LIMIT);
        output.drain(..excess);
    }
}
