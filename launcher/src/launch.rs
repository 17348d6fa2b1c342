//! One run of `bsprun`, from its options to its exit status.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use superstep_hostfiles::Placement;
use superstep_runtime::Pacing;
use superstep_runtime::raw::control::{Coordinator, Secret};
use superstep_runtime::raw::{Host, ProfileWriter, Roster};
use tokio::time::Instant;

use crate::console::{Console, Input, Style};
use crate::exit_reason::ExitReason;
use crate::hosts::{self, Hosts};
use crate::options::{BindTo, Options, StdinReader};
use crate::signals::{self, SignalAction, Signals};
use crate::simulation::SimulatedJob;
use crate::startup::{Launcher, until};
use crate::supervisor::Supervisor;
use crate::wire::{RankSpec, ToAgent};
use crate::{check, program};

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
                let began = Instant::now();
                let directory = std::env::current_dir().ok();
                let mut launcher = Launcher { options, console, signals, began, directory };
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
    let simulate = |platform| SimulatedJob::new(platform, options, &mut launcher.console);
    let simulation = options.platform.as_deref().map(simulate).transpose()?;
    let mut hosts = Hosts::choose(options)?;
    let mut placement = hosts.place()?;
    if options.dry_run {
        launcher.console.print(&simulation.map_or(placement, |job| job.placement).to_string());
        return Ok(());
    }
    let program = options
        .command
        .first()
        .map(|name| program::find(name))
        .transpose()
        .map_err(ExitReason::usage)?;
    let Some(program) = program.as_deref().filter(|_| !options.check) else {
        return check::run(launcher, &hosts, &placement, program.as_deref()).await;
    };
    let mut environment = environment(options)?;
    // It must stay alive until the job ends.
    let request = simulation.map(|simulation| simulation.hand_to(program)).transpose()?;
    if let Some(request) = &request {
        let (name, value) = &request.variable;
        environment.push((name.into(), value.into()));
    }
    let profile = ProfileWriter::new(&settings).map_err(ExitReason::usage)?;
    let size = placement.host_of.len();
    if let Some(folder) = &options.output_dir {
        launcher.console.redirect(folder, size)?;
    }
    launcher.console.say_verbose(format!(
        "running {} as {size} ranks on {} hosts, from {}",
        program.display(),
        placement.hosts.len(),
        hosts.list.origin()
    ));
    let pool = launcher.start(&mut hosts, &mut placement, program).await?;

    let names = placement.host_of.iter().map(|&host| placement.hosts[host].name.clone());
    launcher.console.set_style(&Style {
        tags: options.tag_output,
        banners: options.splitio,
        hosts: names.collect(),
    });
    let secret = Secret::generate().map_err(ExitReason::host)?;
    let input = match options.stdin {
        StdinReader::RankZero => Some(Input::read().map_err(ExitReason::host)?),
        StdinReader::None => None,
    };
    for (index, ranks) in ranks_by_host(&placement).into_iter().enumerate() {
        let host = &placement.hosts[index];
        let own = host.variables.iter().map(|(name, value)| (name.into(), value.into()));
        let start = RankSpec {
            secret: secret.clone(),
            size,
            ranks,
            network: hosts::network(options, host),
            command: options.command.clone(),
            environment: environment.iter().cloned().chain(own).collect(),
            bind_to_cores: options.bind_to == BindTo::Core,
            has_input: input.is_some() && index == placement.host_of[0],
        };
        pool.send(index, ToAgent::Start(Box::new(start)));
    }
    let coordinator = Coordinator::new(roster(&placement, settings), options.host_timeout);
    Supervisor::new(launcher, pool, coordinator, &placement.host_of, input, profile, on_emit)
        .run()
        .await
}

/// Writes the remaining output and any error, and returns the exit status.
async fn finish(launcher: &mut Launcher<'_>, outcome: Result<(), ExitReason>) -> u8 {
    launcher.console.release();
    let mut status = 0;
    let mut deadline = launcher.deadline();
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

pub(crate) fn ranks_by_host(placement: &Placement) -> Vec<Vec<usize>> {
    let mut ranks = vec![Vec::new(); placement.hosts.len()];
    for (rank, &host) in placement.host_of.iter().enumerate() {
        ranks[host].push(rank);
    }
    ranks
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

/// The variables that every rank gets, besides those of its host.
fn environment(options: &Options) -> Result<Vec<(OsString, OsString)>, ExitReason> {
    let passes = |name: &OsStr| {
        ["BSP_", "RUST_"].iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
    };
    let mut variables: Vec<_> = std::env::vars_os().filter(|(name, _)| passes(name)).collect();
    for export in &options.export {
        let mut parts = export.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
        let name = parts.next().filter(|name| !name.is_empty());
        let name =
            name.ok_or_else(|| ExitReason::usage(format!("-x {export:?} names no variable")))?;
        let value = parts.next().map(OsStr::to_owned).or_else(|| std::env::var_os(name));
        let value = value
            .ok_or_else(|| ExitReason::usage(format!("-x {0}: {0} is not set", name.display())))?;
        variables.push((name.to_owned(), value));
    }
    // A rank needs this setting before it has joined, and so reads it from its own environment.
    variables.extend(options.transport.iter().map(|value| ("BSP_TRANSPORT".into(), value.into())));
    Ok(variables)
}
