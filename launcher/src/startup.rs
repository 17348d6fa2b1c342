//! From the command line to hosts that are ready to start their ranks.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use superstep_hostfiles::{Host, Placement};
use superstep_runtime::raw::control::raise_descriptor_limit;
use tokio::time::{Instant, sleep_until};

use crate::console::Console;
use crate::ending::Ending;
use crate::fleet::Fleet;
use crate::hosts::Hosts;
use crate::login::{AgentSource, Event, Route};
use crate::luggage::{Parcel, require_file, unreadable};
use crate::options::Options;
use crate::signals::{self, Signals, Wish};
use crate::wire::{FromAgent, Manifest, ToAgent};

/// What the launcher has at hand from start to end.
pub(crate) struct Context<'a> {
    pub options: &'a Options,
    pub console: Console,
    pub signals: Signals,
    pub began: Instant,
    /// The working directory, unless it has been removed.
    pub directory: Option<PathBuf>,
}

impl Context<'_> {
    /// When `--timeout` runs out.
    pub fn deadline(&self) -> Option<Instant> {
        self.options.timeout.map(|limit| self.began + limit)
    }

    /// Waits for `work` while no rank runs, answering signals and `--timeout`. `waiting` says for what.
    async fn unless_stopped<T>(
        &mut self,
        work: impl Future<Output = T>,
        waiting: impl Fn() -> String,
    ) -> Result<T, Ending> {
        let mut work = std::pin::pin!(work);
        loop {
            let deadline = self.deadline();
            tokio::select! {
                outcome = &mut work => return Ok(outcome),
                () = until(deadline) => return Err(Ending::late(format!("--timeout ran out while {}", waiting()))),
                wish = self.signals.next() => match wish {
                    Wish::End(signal) => return Err(signal.ending()),
                    Wish::Status => self.console.say(format!("no rank runs yet: {}", waiting())),
                    Wish::Suspend => signals::suspend(),
                    Wish::Forward(_) => {}
                },
            }
        }
    }

    /// Waits until each open member of the fleet has given an answer that `pick` takes, or has
    /// broken. With `go_on` unset, the first to break ends the wait.
    pub async fn answers<T>(
        &mut self,
        fleet: &mut Fleet,
        go_on: bool,
        pick: impl Fn(FromAgent) -> Option<T>,
    ) -> Result<Vec<Option<Result<T, String>>>, Ending> {
        let mut answers: Vec<_> = fleet.members.iter().map(|_| None).collect();
        let mut awaited: Vec<usize> =
            (0..answers.len()).filter(|&index| fleet.members[index].is_open).collect();
        let names: Vec<String> =
            fleet.members.iter().map(|member| member.host.name.clone()).collect();
        while !awaited.is_empty() {
            let next = async {
                loop {
                    match tokio::time::timeout(Duration::from_millis(100), fleet.next()).await {
                        Ok(event) => return event,
                        Err(_) => fleet.show_progress(),
                    }
                }
            };
            let waiting =
                || format!("waiting for {}", some_of(awaited.iter().map(|&index| &*names[index])));
            let (index, event) = self.unless_stopped(next, waiting).await?;
            let answer = match event {
                Event::Message(message) => {
                    if let FromAgent::Hello(greeting) = &message {
                        let (system, cores, load) =
                            (&greeting.system, greeting.cores, greeting.load);
                        let route = fleet.members[index].route.name();
                        self.console.remark(format!(
                            "{} is up ({route}): {system}, {cores} cores, load {load:.2}",
                            names[index]
                        ));
                    }
                    pick(message).map(Ok)
                }
                Event::Failed(cause) | Event::Broken(cause) => Some(Err(cause)),
                Event::Closed => Some(Err("its agent ended".to_owned())),
            };
            match answer {
                Some(Err(cause)) if !go_on => return Err(fleet.unstartable(index, &cause)),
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
    ) -> Result<Fleet, Ending> {
        let (limit, needed) = (raise_descriptor_limit(), 4 * wanted.len() as u64 + 32);
        if limit < needed {
            return Err(Ending::host(format!(
                "{} hosts need {needed} open files, and the hard limit is {limit}: raise it (ulimit -Hn)",
                wanted.len()
            )));
        }
        let is_remote = wanted.iter().any(|host| hosts.route(host) != Route::Direct);
        let packing = pack(self.options, program, is_remote);
        let (agent, parcels) =
            self.unless_stopped(packing, || "reading the files to copy".to_owned()).await??;
        let mut fleet = Fleet::new(agent, parcels, self.options.host_timeout);
        fleet.muster(wanted, hosts);
        Ok(fleet)
    }

    /// Logs in to the job's hosts and gets them ready. Under `-load`, places the ranks anew.
    pub async fn start(
        &mut self,
        hosts: &mut Hosts,
        placement: &mut Placement,
        program: &Path,
    ) -> Result<Fleet, Ending> {
        let wanted = if self.options.load { hosts.candidates() } else { placement.hosts.clone() };
        let mut fleet = self.log_in(&wanted, hosts, Some(program)).await?;
        if self.options.load {
            self.answers(&mut fleet, false, is_hello).await?;
            let loads: HashMap<&str, f64> = (fleet.members.iter())
                .filter_map(|member| {
                    Some((
                        &*member.host.name,
                        member.greeting.as_ref().map(|it| it.load / it.cores as f64)?,
                    ))
                })
                .collect();
            hosts
                .list
                .sort_by_load(|host| loads.get(&*host.name).copied().unwrap_or(f64::INFINITY));
            *placement = hosts.place()?;
            fleet.muster(&placement.hosts, hosts);
        }
        send_manifests(&fleet, program, self.directory.as_deref());
        let answers = self.answers(&mut fleet, false, lacks_directory).await;
        let copied = fleet.end_progress();
        let strays: Vec<&str> = (fleet.members.iter().zip(answers?))
            .filter_map(|(member, answer)| (answer == Some(Ok(true))).then_some(&*member.host.name))
            .collect();
        if !strays.is_empty() {
            let directory = self.directory.clone().unwrap_or_default();
            let (directory, strays) = (directory.display(), some_of(strays.into_iter()));
            self.console.say(format!("warning: there is no {directory} on {strays}; ranks there start in the home directory"));
        }
        self.console.remark(format!("the hosts are ready; {copied} bytes were copied"));
        Ok(fleet)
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
pub(crate) fn send_manifests(fleet: &Fleet, program: &Path, directory: Option<&Path>) {
    let here =
        Manifest { directory: None, program: program.into(), content: None, inputs: Vec::new() };
    let input = |parcel: &Parcel| (OsString::from(&parcel.path), parcel.content);
    let elsewhere = Manifest {
        directory: directory.map(OsString::from),
        content: fleet.parcels().first().map(|parcel| parcel.content),
        inputs: fleet.parcels().iter().skip(1).map(input).collect(),
        ..here.clone()
    };
    for (index, member) in fleet.members.iter().enumerate() {
        let manifest = if member.route == Route::Direct { &here } else { &elsewhere };
        fleet.send(index, ToAgent::Prepare(Box::new(manifest.clone())));
    }
}

/// The agent, and the program followed by the input files.
async fn pack(
    options: &Options,
    program: Option<&Path>,
    is_remote: bool,
) -> Result<(AgentSource, Vec<Parcel>), Ending> {
    let own = || {
        std::env::current_exe()
            .map_err(|error| Ending::host(format!("cannot find bsprun's own file: {error}")))
    };
    let agent = options.agent.clone().map_or_else(own, Ok)?;
    for input in &options.stage {
        require_file(input).map_err(|error| unreadable(input, &error))?;
    }
    if options.no_stage && agent.as_os_str().as_bytes().contains(&b'\n') {
        return Err(Ending::usage("with --no-stage, the agent's path cannot hold a newline"));
    }
    if options.no_stage || !is_remote {
        return Ok((AgentSource::Installed(agent), Vec::new()));
    }
    let pack =
        async |path: &Path| Parcel::pack(path).await.map_err(|error| unreadable(path, &error));
    let mut parcels = Vec::new();
    for path in program.into_iter().chain(options.stage.iter().map(PathBuf::as_path)) {
        parcels.push(pack(path).await?);
    }
    Ok((AgentSource::Copy(pack(&agent).await?), parcels))
}

/// Waits until `moment`, or for ever.
pub(crate) async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => std::future::pending().await,
    }
}

/// The first few names, and how many more there are.
pub(crate) fn some_of<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 4;
    let more = names.len().saturating_sub(SHOWN);
    let shown = names.take(SHOWN).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
