//! From the command line to hosts that are ready to start their ranks.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use superstep_hostfiles::{Host, Placement};
use superstep_runtime::raw::control::raise_descriptor_limit;
use tokio::time::{Instant, sleep_until};

use crate::agent_pool::AgentPool;
use crate::console::Console;
use crate::exit_reason::ExitReason;
use crate::hosts::Hosts;
use crate::login::{AgentSource, LoginEvent, LoginMethod};
use crate::options::Options;
use crate::signals::{self, SignalAction, Signals};
use crate::staging::{StagedFile, require_file, unreadable};
use crate::wire::{FromAgent, HostInfo, Manifest, ToAgent};

/// The state that the launcher keeps from start to end.
pub(crate) struct Launcher<'a> {
    pub options: &'a Options,
    pub console: Console,
    pub signals: Signals,
    pub began: Instant,
    /// The working directory, unless it has been removed.
    pub directory: Option<PathBuf>,
}

impl Launcher<'_> {
    /// When `--timeout` runs out.
    pub fn deadline(&self) -> Option<Instant> {
        self.options.timeout.map(|limit| self.began + limit)
    }

    /// Waits for `work` while no rank runs, handling signals and `--timeout`. `waiting` describes
    /// the work for the messages of those.
    async fn interruptible<T>(
        &mut self,
        work: impl Future<Output = T>,
        waiting: impl Fn() -> String,
    ) -> Result<T, ExitReason> {
        let mut work = std::pin::pin!(work);
        loop {
            let deadline = self.deadline();
            tokio::select! {
                outcome = &mut work => return Ok(outcome),
                () = until(deadline) => return Err(ExitReason::timed_out(format!("--timeout ran out while {}", waiting()))),
                action = self.signals.next() => match action {
                    SignalAction::End(signal) => return Err(signal.exit_reason()),
                    SignalAction::Status => self.console.say(format!("no rank runs yet: {}", waiting())),
                    SignalAction::Suspend => signals::suspend(),
                    SignalAction::Forward(_) => {}
                },
            }
        }
    }

    /// Waits until each connected agent has sent a message that `pick` accepts, or has failed.
    /// Unless `keep_going` is set, the first failure ends the wait.
    pub async fn answers<T>(
        &mut self,
        pool: &mut AgentPool,
        keep_going: bool,
        pick: impl Fn(FromAgent) -> Option<T>,
    ) -> Result<Vec<Option<Result<T, String>>>, ExitReason> {
        let mut answers: Vec<_> = pool.agents.iter().map(|_| None).collect();
        let mut awaited: Vec<usize> =
            (0..answers.len()).filter(|&index| pool.agents[index].is_open).collect();
        let names: Vec<String> = pool.agents.iter().map(|agent| agent.host.name.clone()).collect();
        while !awaited.is_empty() {
            let next = async {
                loop {
                    match tokio::time::timeout(Duration::from_millis(100), pool.next()).await {
                        Ok(event) => return event,
                        Err(_) => pool.show_progress(),
                    }
                }
            };
            let waiting = || {
                format!("waiting for {}", abbreviate(awaited.iter().map(|&index| &*names[index])))
            };
            let (index, event) = self.interruptible(next, waiting).await?;
            let answer = match event {
                LoginEvent::Message(message) => {
                    if let FromAgent::Hello(host_info) = &message {
                        let HostInfo { system, cores, load } = host_info;
                        let method = pool.agents[index].method.name();
                        self.console.say_verbose(format!(
                            "{} is up ({method}): {system}, {cores} cores, load {load:.2}",
                            names[index]
                        ));
                    }
                    pick(message).map(Ok)
                }
                LoginEvent::Failed(cause) | LoginEvent::Broken(cause) => Some(Err(cause)),
                LoginEvent::Closed => Some(Err("its agent ended".to_owned())),
            };
            match answer {
                Some(Err(cause)) if !keep_going => return Err(pool.start_failure(index, &cause)),
                Some(answer) => answers[index] = Some(answer),
                None => continue,
            }
            awaited.retain(|&other| other != index);
        }
        Ok(answers)
    }

    /// Hashes what other hosts may need, and logs in to `wanted`.
    pub async fn log_in(
        &mut self,
        wanted: &[Host],
        hosts: &Hosts,
        program: Option<&Path>,
    ) -> Result<AgentPool, ExitReason> {
        let limit = raise_descriptor_limit();
        let needed = 4 * wanted.len() as u64 + 32;
        if limit < needed {
            return Err(ExitReason::host(format!(
                "{} hosts need {needed} open files, and the hard limit is {limit}: raise it (ulimit -Hn)",
                wanted.len()
            )));
        }
        let is_remote = wanted.iter().any(|host| hosts.login_method(host) != LoginMethod::Direct);
        let opening = open_files(self.options, program, is_remote);
        let (agent, staged_files) =
            self.interruptible(opening, || "reading the files to copy".to_owned()).await??;
        let mut pool = AgentPool::new(agent, staged_files, self.options.host_timeout);
        pool.set_hosts(wanted, hosts);
        Ok(pool)
    }

    /// Logs in to the job's hosts and gets them ready. Under `-load`, places the ranks anew.
    pub async fn start(
        &mut self,
        hosts: &mut Hosts,
        placement: &mut Placement,
        program: &Path,
    ) -> Result<AgentPool, ExitReason> {
        let wanted = if self.options.load { hosts.candidates() } else { placement.hosts.clone() };
        let mut pool = self.log_in(&wanted, hosts, Some(program)).await?;
        if self.options.load {
            self.answers(&mut pool, false, is_hello).await?;
            let mut loads = HashMap::new();
            for agent in &pool.agents {
                if let Some(host_info) = &agent.host_info {
                    loads.insert(&*agent.host.name, host_info.load / host_info.cores as f64);
                }
            }
            hosts
                .list
                .sort_by_load(|host| loads.get(&*host.name).copied().unwrap_or(f64::INFINITY));
            *placement = hosts.place()?;
            pool.set_hosts(&placement.hosts, hosts);
        }
        send_manifests(&pool, program, self.directory.as_deref());
        let answers = self.answers(&mut pool, false, lacks_directory).await;
        let copied = pool.end_progress();
        let mut without_directory = Vec::new();
        for (agent, answer) in pool.agents.iter().zip(answers?) {
            if answer == Some(Ok(true)) {
                without_directory.push(&*agent.host.name);
            }
        }
        if !without_directory.is_empty() {
            let directory = self.directory.clone().unwrap_or_default();
            let directory = directory.display();
            let without_directory = abbreviate(without_directory.into_iter());
            self.console.say(format!("warning: there is no {directory} on {without_directory}; ranks there start in the home directory"));
        }
        self.console.say_verbose(format!("the hosts are ready; {copied} bytes were copied"));
        Ok(pool)
    }
}

pub(crate) fn is_hello(message: FromAgent) -> Option<()> {
    matches!(message, FromAgent::Hello(_)).then_some(())
}

pub(crate) fn lacks_directory(message: FromAgent) -> Option<bool> {
    match message {
        FromAgent::Ready { lacks_directory } => Some(lacks_directory),
        _ => None,
    }
}

/// Tells each host what it needs. It answers with `Ready`.
pub(crate) fn send_manifests(pool: &AgentPool, program: &Path, directory: Option<&Path>) {
    let here =
        Manifest { directory: None, program: program.into(), content: None, inputs: Vec::new() };
    let input = |staged: &StagedFile| (OsString::from(&staged.path), staged.content);
    let elsewhere = Manifest {
        directory: directory.map(OsString::from),
        content: pool.staged_files().first().map(|staged| staged.content),
        inputs: pool.staged_files().iter().skip(1).map(input).collect(),
        ..here.clone()
    };
    for (index, agent) in pool.agents.iter().enumerate() {
        let manifest = if agent.method == LoginMethod::Direct { &here } else { &elsewhere };
        pool.send(index, ToAgent::Prepare(Box::new(manifest.clone())));
    }
}

/// Opens what other hosts may fetch: the agent, and the program followed by the input files.
async fn open_files(
    options: &Options,
    program: Option<&Path>,
    is_remote: bool,
) -> Result<(AgentSource, Vec<StagedFile>), ExitReason> {
    let agent = match &options.agent {
        Some(agent) => agent.clone(),
        None => std::env::current_exe()
            .map_err(|error| ExitReason::host(format!("cannot find bsprun's own file: {error}")))?,
    };
    for input in &options.stage {
        require_file(input).map_err(|error| unreadable(input, &error))?;
    }
    if options.no_stage && agent.as_os_str().as_bytes().contains(&b'\n') {
        return Err(ExitReason::usage("with --no-stage, the agent's path cannot hold a newline"));
    }
    if options.no_stage || !is_remote {
        return Ok((AgentSource::Installed(agent), Vec::new()));
    }
    let open =
        async |path: &Path| StagedFile::open(path).await.map_err(|error| unreadable(path, &error));
    let mut staged_files = Vec::new();
    for path in program.into_iter().chain(options.stage.iter().map(PathBuf::as_path)) {
        staged_files.push(open(path).await?);
    }
    Ok((AgentSource::Copy(open(&agent).await?), staged_files))
}

/// Waits until `moment`, or for ever.
pub(crate) async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}

/// The first few names, and how many more there are.
pub(crate) fn abbreviate<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 4;
    let more = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
