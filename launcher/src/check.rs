//! `--check`: trying everything that a job needs of its hosts, and going on after a fault.

use std::fmt::Write;
use std::path::Path;

use superstep_hostfiles::Placement;
use superstep_runtime::raw::control::Secret;

use crate::ending::Ending;
use crate::fleet::Fleet;
use crate::hosts::{self, Hosts};
use crate::launch::ranks_by_host;
use crate::startup::{self, Context, some_of};
use crate::wire::{FromAgent, ToAgent};

const COLUMNS: [&str; 7] = ["HOST", "LOGIN", "SYSTEM", "CORES", "FILES", "ADDRESS", "REACHES"];
const LOGIN: usize = 1;
const SYSTEM: usize = 2;
const CORES: usize = 3;
const FILES: usize = 4;
const ADDRESS: usize = 5;
const REACHES: usize = 6;

/// A row a host, and what is wrong.
struct Findings {
    rows: Vec<[String; COLUMNS.len()]>,
    faults: Vec<String>,
}

pub(crate) async fn run(
    context: &mut Context<'_>,
    hosts: &Hosts,
    placement: &Placement,
    program: Option<&Path>,
) -> Result<(), Ending> {
    // Those with ranks come first, so a member's place is also its place in `placement`.
    let mut wanted = placement.hosts.clone();
    wanted.extend(hosts.candidates().into_iter().filter(|host| !placement.hosts.contains(host)));
    let row =
        |name: &str| std::array::from_fn(|column| if column == 0 { name } else { "-" }.to_owned());
    let mut findings =
        Findings { rows: wanted.iter().map(|host| row(&host.name)).collect(), faults: Vec::new() };

    let mut fleet = context.log_in(&wanted, hosts, program).await?;
    let logins = context.answers(&mut fleet, true, startup::is_hello).await?;
    findings.note(LOGIN, logins, |index, ()| format!("ok ({})", fleet.members[index].route.name()));
    for (row, member) in findings.rows.iter_mut().zip(&fleet.members) {
        if let Some(greeting) = &member.greeting {
            (row[SYSTEM], row[CORES]) = (greeting.system.clone(), greeting.cores.to_string());
        }
    }
    if let Some(program) = program {
        startup::send_manifests(&fleet, program, context.directory.as_deref());
        let copies = context.answers(&mut fleet, true, startup::lacks_directory).await?;
        findings
            .note(FILES, copies, |_, strayed| if strayed { "ok (in ~)" } else { "ok" }.to_owned());
    }
    fleet.end_progress();
    connect(context, &mut fleet, placement, &mut findings).await?;
    fleet.send_all(&ToAgent::Stop);
    context.answers(&mut fleet, true, |_| None::<()>).await?;

    context.console.print(&findings.render());
    match findings.faults.len() {
        0 => Ok(()),
        1 => Err(Ending::host("the check found 1 problem")),
        faults => Err(Ending::host(format!("the check found {faults} problems"))),
    }
}

/// Opens a port on each host as a rank would, and dials it from every other.
async fn connect(
    context: &mut Context<'_>,
    fleet: &mut Fleet,
    placement: &Placement,
    findings: &mut Findings,
) -> Result<(), Ending> {
    let (secret, ranks) = (Secret::generate().map_err(Ending::host)?, ranks_by_host(placement));
    for (index, member) in fleet.members.iter().enumerate() {
        let network = hosts::network(context.options, &member.host);
        let ranks_here = ranks.get(index).map_or(1, Vec::len);
        fleet.send(
            index,
            ToAgent::Listen { secret: secret.clone(), rank: index, ranks_here, network },
        );
    }
    let ports = context.answers(fleet, true, |message| match message {
        FromAgent::Listening(addresses) => Some(addresses),
        _ => None,
    });
    let mut listeners = Vec::new();
    findings.note(ADDRESS, ports.await?, |index, addresses| {
        let shown: Vec<String> = addresses.iter().map(|address| address.ip().to_string()).collect();
        listeners.push((index, addresses));
        shown.join(",")
    });
    for &(index, _) in &listeners {
        fleet.send(
            index,
            ToAgent::Probe(listeners.iter().filter(|peer| peer.0 != index).cloned().collect()),
        );
    }
    let probes = context.answers(fleet, true, |message| match message {
        FromAgent::Probed(misses) => Some(misses),
        _ => None,
    });
    let probes = probes.await?;
    let name = |index: usize| fleet.members.get(index).map_or("?", |member| &member.host.name);
    let (peers, mut faults) = (listeners.len().saturating_sub(1), Vec::new());
    findings.note(REACHES, probes, |index, misses| {
        if let Some((peer, cause)) = misses.first() {
            let all = some_of(misses.iter().map(|miss| name(miss.0)));
            faults.push(format!(
                "{}: cannot reach {all}\n{}: {cause}\n{UNREACHABLE}",
                name(index),
                name(*peer)
            ));
        }
        format!("{} of {peers}", peers.saturating_sub(misses.len()))
    });
    findings.faults.extend(faults);
    Ok(())
}

const UNREACHABLE: &str = "If a firewall is in the way, open a range of ports and name it with --ports. To choose another network, use --interface.";

impl Findings {
    /// Fills a column with each host's answer, as `describe` puts it.
    fn note<T>(
        &mut self,
        column: usize,
        answers: Vec<Option<Result<T, String>>>,
        mut describe: impl FnMut(usize, T) -> String,
    ) {
        for (index, (row, answer)) in self.rows.iter_mut().zip(answers).enumerate() {
            match answer {
                Some(Ok(answer)) => row[column] = describe(index, answer),
                Some(Err(cause)) => {
                    row[column] = "FAILED".to_owned();
                    self.faults.push(format!("{}: {cause}", row[0]));
                }
                None => {}
            }
        }
    }

    fn render(&self) -> String {
        let header = COLUMNS.map(str::to_owned);
        let rows = || std::iter::once(&header).chain(&self.rows);
        let width = |column: usize| rows().map(|row| row[column].len()).max().unwrap_or(0);
        let widths: [usize; COLUMNS.len()] = std::array::from_fn(width);
        let mut text = String::new();
        for row in rows() {
            let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
            let _ = writeln!(text, "{}", cells.collect::<String>().trim_end());
        }
        for fault in &self.faults {
            let _ = writeln!(text, "\n{}", fault.replace('\n', "\n  "));
        }
        text
    }
}
