//! One run of `bsprun`, from its options to its exit status.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use superstep_hostfiles::Placement;
use superstep_runtime::Pacing;
use superstep_runtime::raw::control::{Coordinator, Secret};
use superstep_runtime::raw::{Host, ProfileWriter, Roster};
use tokio::time::Instant;

use crate::agent_pool::AgentPool;
use crate::check;
use crate::console::{Console, Input, Style};
use crate::exit_reason::ExitReason;
use crate::fetching::Fetching;
use crate::hosts::{self, Hosts};
use crate::login::{LoginMethod, slurm};
use crate::options::{BindTo, Options};
use crate::program::Program;
use crate::signals::{self, SignalAction, Signals};
use crate::simulation::SimulatedJob;
use crate::startup::{Job, Launcher, until};
use crate::supervisor::Supervisor;
use crate::wire::{Binding, Rank, RankSpec, ToAgent};

/// Receives what ranks hand to the launcher: the rank, a topic and the data.
pub(crate) type EmitHandler<'a> = &'a mut dyn FnMut(usize, &str, &[u8]);

/// After a signal or `--timeout`, how long the last output waits for a reader that has stalled.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Does what `options` ask, prints any error, and returns the exit status. Every rank finds
/// `settings` in its roster. Call it on the main thread.
pub fn launch(
    options: &Options,
    settings: BTreeMap<String, String>,
    on_emit: EmitHandler<'_>,
) -> u8 {
    let status =
        tokio::runtime::Builder::new_current_thread().enable_all().build().and_then(|runtime| {
            let status = tokio::task::LocalSet::new().block_on(&runtime, async {
                let console = Console::open(options.verbose)?;
                let signals = Signals::listen()?;
                let deadline = options.timeout.map(|limit| Instant::now() + limit);
                let directory = std::env::current_dir().ok();
                let mut launcher = Launcher { options, console, signals, deadline, directory };
                let outcome = run(&mut launcher, settings, on_emit).await;
                Ok(finish(&mut launcher, outcome).await)
            });
            runtime.shutdown_background();
            status
        });
    status.unwrap_or_else(|error: io::Error| {
        let _ = writeln!(io::stderr(), "bsprun: cannot start: {error}");
        125
    })
}

async fn run(
    launcher: &mut Launcher<'_>,
    settings: BTreeMap<String, String>,
    on_emit: EmitHandler<'_>,
) -> Result<(), ExitReason> {
    let options = launcher.options;
    Pacing::default().with_settings(&settings).map_err(ExitReason::usage)?;
    options.notes.iter().for_each(|note| launcher.console.say(note));
    let simulate = |platform| SimulatedJob::new(platform, options, &mut launcher.console);
    let simulation = options.platform.as_deref().map(simulate).transpose()?;
    let hosts = Hosts::choose(options)?;
    if let Some(warning) = hosts.list.scheduler().and(slurm::heterogeneous_warning()) {
        launcher.console.say(format!("warning: {warning}"));
    }
    let (placement, program_of) = hosts.place()?;
    if options.dry_run {
        launcher.console.print(&simulation.map_or(placement, |job| job.placement).to_string());
        return Ok(());
    }
    let mut job = Job { hosts, placement, program_of, programs: Program::find_all(options)? };
    if options.check {
        return check::run(launcher, &job).await;
    }
    let (size, program) = (job.program_of.len(), &mut job.programs[0]);
    let reader = options.debug.or(options.stdin.0);
    if let Some(rank) = reader.filter(|&rank| rank >= size) {
        let flag = if options.debug.is_some() { "--debug" } else { "--stdin" };
        return Err(ExitReason::usage(format!("{flag} {rank}: the last rank is {}", size - 1)));
    }
    // It must stay alive until the job ends.
    let _request = simulation.map(|simulation| simulation.hand_to(program)).transpose()?;
    let profile = ProfileWriter::new(&settings).map_err(ExitReason::usage)?;
    if let Some(folder) = &options.output_dir {
        launcher.console.redirect(folder, size)?;
    }
    launcher.console.say_verbose(format!(
        "running {} as {size} ranks on {} hosts, from {}",
        program.path.display(),
        job.placement.hosts.len(),
        job.hosts.list.origin()
    ));
    let mut pool = launcher.start(&mut job).await?;
    let fetching = match options.fetch.is_empty() {
        true => None,
        false => Some(Fetching::begin(&options.fetch).await?),
    };

    let placement = &job.placement;
    let names = placement.host_of.iter().map(|&host| placement.hosts[host].name.clone());
    launcher.console.set_style(&Style {
        tags: options.tag_output,
        banners: options.splitio,
        hosts: names.collect(),
        reader: reader.unwrap_or(0),
    });
    let input = reader.map(|rank| Input::read(rank, options.debug.is_some())).transpose();
    let input = input.map_err(ExitReason::host)?;
    start_ranks(options, &job, &pool, input.as_ref())?;
    let coordinator = Coordinator::new(roster(placement, settings), options.host_timeout);
    let host_of = &placement.host_of;
    let supervisor =
        Supervisor::new(launcher, &mut pool, coordinator, host_of, input, profile, on_emit);
    let outcome = supervisor.run().await;
    let Some(fetching) = fetching else { return outcome };
    // `--timeout` bounds the job, and not the saving of what it has written.
    let deadline = launcher.deadline.take();
    let fetched = fetching.finish(launcher, &mut pool).await;
    launcher.deadline = deadline;
    if let (Err(_), Err(problem)) = (&outcome, &fetched) {
        launcher.console.say(&problem.message);
    }
    outcome.and(fetched)
}

fn start_ranks(
    options: &Options,
    job: &Job,
    pool: &AgentPool,
    input: Option<&Input>,
) -> Result<(), ExitReason> {
    let secret = Secret::generate().map_err(ExitReason::host)?;
    let binding = match (options.cpus_per_rank, options.bind_to) {
        (Some(cores), _) => Binding::Cores(cores),
        (None, BindTo::None) => Binding::None,
        (None, BindTo::Core) => Binding::Core,
        (None, BindTo::Socket) => Binding::Socket,
    };
    let rank = |number: usize| {
        let cores = job.hosts.list.cores_of(number).iter().map(|it| (it.socket, it.cores.clone()));
        Rank { number, program: job.program_of[number], cores: cores.collect() }
    };
    for (index, ranks) in job.ranks_by_host().into_iter().enumerate() {
        let agent = &pool.agents[index];
        // What ranks write on this machine is here already.
        let results = options.fetch.iter().filter(|_| agent.method != LoginMethod::Direct);
        let start = RankSpec {
            secret: secret.clone(),
            size: job.program_of.len(),
            network: hosts::network(options, &agent.host),
            binding,
            reader: input.map(|input| input.reader).filter(|reader| ranks.contains(reader)),
            debugs_reader: options.debug.is_some(),
            terminal: input.and_then(Input::terminal_size),
            results: results.map(Into::into).collect(),
            ranks: ranks.into_iter().map(rank).collect(),
        };
        pool.send(index, ToAgent::Start(Box::new(start)));
    }
    Ok(())
}

/// Writes the remaining output and any error, and returns the exit status.
async fn finish(launcher: &mut Launcher<'_>, outcome: Result<(), ExitReason>) -> u8 {
    launcher.console.release();
    let mut status = 0;
    let mut deadline = launcher.deadline;
    let mut unreported = outcome.err();
    loop {
        if let Some(reason) = unreported.take()
            && status == 0
        {
            status = reason.status;
            if !reason.message.is_empty() {
                launcher.console.say(reason.message);
            }
        }
        let soon = Instant::now() + LAST_OUTPUT;
        deadline = if launcher.signals.got_end_signal() {
            Some(soon)
        } else {
            deadline.map(|deadline| deadline.max(soon))
        };
        tokio::select! {
            drained = launcher.console.drain() => match drained {
                Ok(()) => return status,
                Err(reason) => unreported = Some(reason),
            },
            () = until(deadline) => return if status == 0 { 124 } else { status },
            action = launcher.signals.next() => match action {
                SignalAction::End(signal) => return if status == 0 { signal.exit_reason().status } else { status },
                SignalAction::Suspend => signals::suspend(),
                SignalAction::Status | SignalAction::Forward(_) => {}
            },
        }
    }
}

fn roster(placement: &Placement, settings: BTreeMap<String, String>) -> Roster {
    let hosts =
        placement.hosts.iter().map(|host| Host { name: host.name.clone(), ..Host::default() });
    Roster {
        host_of: placement.host_of.clone(),
        hosts: hosts.collect(),
        settings,
        ..Roster::default()
    }
}
