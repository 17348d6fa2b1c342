//! From the command line to hosts that are ready to start their ranks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use superstep_hostfiles::{Host, Placement};
use superstep_runtime::raw::control::raise_descriptor_limit;
use tokio::time::{Instant, sleep_until};

use crate::agent_pool::AgentPool;
use crate::console::Console;
use crate::environment;
use crate::exit_reason::ExitReason;
use crate::files::blocking;
use crate::hosts::Hosts;
use crate::login::{AgentImage, AgentSource, LoginEvent, LoginMethod};
use crate::options::Options;
use crate::program::Program;
use crate::signals::{self, SignalAction, Signals};
use crate::staging::{self, Catalog, Staging, delivery};
use crate::wire::{Forwarded, FromAgent, HostInfo, Manifest, OWN_DIRECTORY, Readiness, ToAgent};

/// For each agent, its answer or why it has failed; `None` if it was not asked.
pub(crate) type Answers<T> = Vec<Option<Result<T, String>>>;

/// What runs where.
pub(crate) struct Job {
    pub hosts: Hosts,
    pub placement: Placement,
    /// For each rank, its index in `programs`.
    pub program_of: Vec<usize>,
    pub programs: Vec<Program>,
}

impl Job {
    pub fn ranks_by_host(&self) -> Vec<Vec<usize>> {
        let mut ranks = vec![Vec::new(); self.placement.hosts.len()];
        for (rank, &host) in self.placement.host_of.iter().enumerate() {
            ranks[host].push(rank);
        }
        ranks
    }
}

/// The state that the launcher keeps from start to end.
pub(crate) struct Launcher<'a> {
    pub options: &'a Options,
    pub console: Console,
    pub signals: Signals,
    /// When `--timeout` runs out.
    pub deadline: Option<Instant>,
    /// The working directory, unless it has been removed.
    pub directory: Option<PathBuf>,
}

impl Launcher<'_> {
    /// Waits for `work` while no rank runs, handling signals and `--timeout`. `waiting` describes
    /// the work for the messages of those.
    pub async fn interruptible<T>(
        &mut self,
        work: impl Future<Output = T>,
        waiting: impl Fn() -> String,
    ) -> Result<T, ExitReason> {
        let mut work = std::pin::pin!(work);
        loop {
            let deadline = self.deadline;
            tokio::select! {
                outcome = &mut work => return Ok(outcome),
                () = until(deadline) => return Err(ExitReason::timed_out(format!("--timeout ran out while {}", waiting()))),
                action = self.signals.next() => match action {
                    SignalAction::End(signal) => return Err(signal.exit_reason()),
                    SignalAction::Status => self.console.say(format!("no rank runs: {}", waiting())),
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
    ) -> Result<Answers<T>, ExitReason> {
        let open = pool.open_agents();
        self.answers_of(pool, &open, keep_going, |_, _, message| pick(message)).await
    }

    /// The same for some agents. The failures of others are among the answers too.
    pub async fn answers_of<T>(
        &mut self,
        pool: &mut AgentPool,
        agents: &[usize],
        keep_going: bool,
        mut pick: impl FnMut(&AgentPool, usize, FromAgent) -> Option<T>,
    ) -> Result<Answers<T>, ExitReason> {
        let mut answers: Vec<_> = pool.agents.iter().map(|_| None).collect();
        let mut awaited = agents.to_vec();
        awaited.retain(|&index| pool.agents[index].is_open);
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
                LoginEvent::Message(FromAgent::Signalled(Forwarded::Terminate)) if !keep_going => {
                    return Err(Forwarded::Terminate.exit_reason());
                }
                LoginEvent::Message(message) => {
                    if let FromAgent::Hello(host_info) = &message {
                        let HostInfo { system, cores, load } = host_info;
                        let method = pool.agents[index].method.name();
                        self.console.say_verbose(format!(
                            "{} is up ({method}): {system}, {cores} cores, load {load:.2}",
                            names[index]
                        ));
                    }
                    pick(pool, index, message).map(Ok)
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
        job: &Job,
    ) -> Result<(AgentPool, Staging), ExitReason> {
        let limit = raise_descriptor_limit();
        let needed = 5 * wanted.len() as u64 + 48;
        if limit < needed {
            return Err(ExitReason::host(format!(
                "{} hosts need {needed} open files, and the hard limit is {limit}: raise it (ulimit -Hn)",
                wanted.len()
            )));
        }
        let mut hosts = wanted.iter().chain(&job.placement.hosts);
        let is_remote = hosts.any(|host| job.hosts.login_method(host) != LoginMethod::Direct);
        let reading = read_files(self.options, &job.programs, is_remote);
        let (agent, staging, catalog) =
            self.interruptible(reading, || "reading the files to copy".to_owned()).await??;
        let mut pool = AgentPool::new(agent, catalog, self.options.host_timeout);
        pool.set_hosts(wanted, &job.hosts);
        Ok((pool, staging))
    }

    /// Logs in to the job's hosts and gets them ready. Under `-load`, places the ranks anew.
    pub async fn start(&mut self, job: &mut Job) -> Result<AgentPool, ExitReason> {
        let by_load = self.options.load;
        let wanted = if by_load { job.hosts.candidates() } else { job.placement.hosts.clone() };
        let (mut pool, staging) = self.log_in(&wanted, job).await?;
        if by_load {
            self.answers(&mut pool, false, is_hello).await?;
            let mut loads = HashMap::new();
            for agent in &pool.agents {
                if let Some(host_info) = &agent.host_info {
                    loads.insert(&*agent.host.name, host_info.load / host_info.cores as f64);
                }
            }
            let load = |host: &Host| loads.get(&*host.name).copied().unwrap_or(f64::INFINITY);
            job.hosts.list.sort_by_load(load);
            (job.placement, job.program_of) = job.hosts.place()?;
            pool.set_hosts(&job.placement.hosts, &job.hosts);
        }
        let answers = self.prepare(&mut pool, job, &staging).await;
        let copied = pool.end_progress();
        let ready = answers?.into_iter().map(|answer| answer.and_then(Result::ok));
        let ready = Vec::from_iter(ready.map(Option::unwrap_or_default));
        self.warn_of(&pool, &ready);
        for (agent, readiness) in pool.agents.iter_mut().zip(ready) {
            agent.absent = readiness.absent;
        }
        self.console.say_verbose(format!("the hosts are ready; {copied} bytes were copied"));
        Ok(pool)
    }

    /// Tells each host what it needs, and sends what it lacks.
    pub async fn prepare(
        &mut self,
        pool: &mut AgentPool,
        job: &Job,
        elsewhere: &Staging,
    ) -> Result<Answers<Readiness>, ExitReason> {
        let (here, ranks) = (Staging::none(&job.programs), job.ranks_by_host());
        let began = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let own_directory =
            format!("{OWN_DIRECTORY}{}-{}", began.replace(':', ""), std::process::id());
        for (index, agent) in pool.agents.iter().enumerate() {
            let is_here = agent.method == LoginMethod::Direct;
            let staging = if is_here { &here } else { elsewhere };
            // `--check` also tries the hosts that get no rank.
            let programs: BTreeSet<usize> = match ranks.get(index) {
                Some(ranks) => ranks.iter().map(|&rank| job.program_of[rank]).collect(),
                None => (0..job.programs.len()).collect(),
            };
            let lost = environment::lost_by(&agent.method, self.options);
            let with_environment = |program: usize| {
                let mut spec = staging.programs.get(program)?.clone();
                let asked = std::mem::replace(&mut spec.environment, lost.clone()).variables;
                let own =
                    agent.host.variables.iter().map(|(name, value)| (name.into(), value.into()));
                spec.environment.variables.extend(asked.into_iter().chain(own));
                Some((program, spec))
            };
            let manifest = Manifest {
                directory: self.directory.clone().filter(|_| !is_here).map(Into::into),
                own_directory: own_directory.clone(),
                programs: programs.into_iter().filter_map(with_environment).collect(),
                inputs: staging.inputs.clone(),
                named_files: staging.named_files.clone(),
                tries_loading: self.options.check,
            };
            pool.send(index, ToAgent::Prepare(Box::new(manifest)));
        }
        let keep_going = self.options.check;
        delivery::until_ready(self, pool, keep_going).await
    }

    /// Says once what several hosts have to say.
    fn warn_of(&mut self, pool: &AgentPool, ready: &[Readiness]) {
        let (mut fallbacks, mut warnings) = (BTreeMap::new(), BTreeMap::new());
        for (agent, readiness) in pool.agents.iter().zip(ready) {
            if let Some(fallback) = &readiness.fallback {
                fallbacks.entry(fallback).or_insert_with(Vec::new).push(&*agent.host.name);
            }
            for warning in &readiness.warnings {
                warnings.entry(warning).or_insert_with(Vec::new).push(&*agent.host.name);
            }
        }
        let directory = self.directory.clone().unwrap_or_default();
        for (fallback, hosts) in fallbacks {
            let (directory, hosts) = (directory.display(), abbreviate(hosts.into_iter()));
            self.console.say(format!(
                "warning: there is no {directory} on {hosts}; ranks there start in {fallback}"
            ));
        }
        for (warning, hosts) in warnings {
            self.console.say(format!("warning: on {}, {warning}", abbreviate(hosts.into_iter())));
        }
    }
}

pub(crate) fn is_hello(message: FromAgent) -> Option<()> {
    matches!(message, FromAgent::Hello(_)).then_some(())
}

/// Reads what other hosts may ask for: the agent, the programs, their libraries and the inputs.
async fn read_files(
    options: &Options,
    programs: &[Program],
    is_remote: bool,
) -> Result<(AgentSource, Staging, Catalog), ExitReason> {
    let agent = match &options.agent {
        Some(agent) => agent.clone(),
        None => std::env::current_exe()
            .map_err(|error| ExitReason::host(format!("cannot find bsprun's own file: {error}")))?,
    };
    options.stage.iter().try_for_each(|input| staging::check_input(input))?;
    if options.no_stage && agent.as_os_str().as_bytes().contains(&b'\n') {
        return Err(ExitReason::usage("with --no-stage, the agent's path cannot hold a newline"));
    }
    if options.no_stage || !is_remote {
        return Ok((AgentSource::Installed(agent), Staging::none(programs), Catalog::default()));
    }
    let (programs, inputs) = (programs.to_vec(), options.stage.clone());
    let reading = tokio::try_join!(
        blocking(move || Staging::read(&programs, &inputs)),
        blocking(move || AgentImage::read(&agent)),
    );
    let ((staging, catalog), agent) = reading.map_err(staging::unreadable)?;
    Ok((AgentSource::Copy(agent), staging, catalog))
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
