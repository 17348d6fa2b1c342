//! `--check`: trying everything that a job needs of its hosts, and going on after a problem.

use std::fmt::Write;

use superstep_runtime::raw::control::Secret;

use crate::agent_pool::AgentPool;
use crate::exit_reason::ExitReason;
use crate::hosts;
use crate::startup::{self, Answers, Job, Launcher, abbreviate};
use crate::wire::{FromAgent, ToAgent};

const COLUMNS: [&str; 7] = ["HOST", "LOGIN", "SYSTEM", "CORES", "FILES", "ADDRESS", "REACHES"];
const LOGIN: usize = 1;
const SYSTEM: usize = 2;
const CORES: usize = 3;
const FILES: usize = 4;
const ADDRESS: usize = 5;
const REACHES: usize = 6;

/// A table with a row for each host, and the problems found.
struct CheckResults {
    rows: Vec<[String; COLUMNS.len()]>,
    problems: Vec<String>,
}

pub(crate) async fn run(launcher: &mut Launcher<'_>, job: &Job) -> Result<(), ExitReason> {
    let Job { hosts, placement, .. } = job;
    // Hosts with ranks come first, so that they have the same index in the pool as in `placement`.
    let mut wanted = placement.hosts.clone();
    wanted.extend(hosts.candidates().into_iter().filter(|host| !placement.hosts.contains(host)));
    let row =
        |name: &str| std::array::from_fn(|column| if column == 0 { name } else { "-" }.to_owned());
    let mut results = CheckResults {
        rows: wanted.iter().map(|host| row(&host.name)).collect(),
        problems: Vec::new(),
    };

    let (mut pool, staging) = launcher.log_in(&wanted, job).await?;
    let logins = launcher.answers(&mut pool, true, startup::is_hello).await?;
    results.fill_column(LOGIN, logins, |index, ()| {
        format!("ok ({})", pool.agents[index].method.name())
    });
    for (row, agent) in results.rows.iter_mut().zip(&pool.agents) {
        if let Some(host_info) = &agent.host_info {
            row[SYSTEM] = host_info.system.clone();
            row[CORES] = host_info.cores.to_string();
        }
    }
    if !job.programs.is_empty() {
        let copies = launcher.prepare(&mut pool, job, &staging).await?;
        results.fill_column(FILES, copies, |_, readiness| {
            if readiness.fallback.is_some() { "ok (in ~)" } else { "ok" }.to_owned()
        });
    }
    pool.end_progress();
    connect(launcher, &mut pool, job, &mut results).await?;
    pool.send_all(&ToAgent::Stop);
    launcher.answers(&mut pool, true, |_| None::<()>).await?;

    launcher.console.print(&results.render());
    match results.problems.len() {
        0 => Ok(()),
        1 => Err(ExitReason::host("the check found 1 problem")),
        problems => Err(ExitReason::host(format!("the check found {problems} problems"))),
    }
}

/// Opens a port on each host as a rank would, and dials it from every other.
async fn connect(
    launcher: &mut Launcher<'_>,
    pool: &mut AgentPool,
    job: &Job,
    results: &mut CheckResults,
) -> Result<(), ExitReason> {
    let secret = Secret::generate().map_err(ExitReason::host)?;
    let ranks = job.ranks_by_host();
    for (index, agent) in pool.agents.iter().enumerate() {
        let network = hosts::network(launcher.options, &agent.host);
        let ranks_here = ranks.get(index).map_or(1, Vec::len);
        pool.send(
            index,
            ToAgent::Listen { secret: secret.clone(), rank: index, ranks_here, network },
        );
    }
    let ports = launcher.answers(pool, true, |message| match message {
        FromAgent::Listening(addresses) => Some(addresses),
        _ => None,
    });
    let mut listeners = Vec::new();
    results.fill_column(ADDRESS, ports.await?, |index, addresses| {
        let shown: Vec<String> = addresses.iter().map(|address| address.ip().to_string()).collect();
        listeners.push((index, addresses));
        shown.join(",")
    });
    for &(index, _) in &listeners {
        pool.send(
            index,
            ToAgent::Probe(listeners.iter().filter(|peer| peer.0 != index).cloned().collect()),
        );
    }
    let probes = launcher.answers(pool, true, |message| match message {
        FromAgent::Probed(unreachable) => Some(unreachable),
        _ => None,
    });
    let probes = probes.await?;
    let name = |index: usize| pool.agents.get(index).map_or("?", |agent| &agent.host.name);
    let peers = listeners.len().saturating_sub(1);
    let mut problems = Vec::new();
    results.fill_column(REACHES, probes, |index, unreachable| {
        if let Some((peer, cause)) = unreachable.first() {
            let all = abbreviate(unreachable.iter().map(|failure| name(failure.0)));
            problems.push(format!(
                "{}: cannot reach {all}\n{}: {cause}\n{UNREACHABLE}",
                name(index),
                name(*peer)
            ));
        }
        format!("{} of {peers}", peers.saturating_sub(unreachable.len()))
    });
    results.problems.extend(problems);
    Ok(())
}

const UNREACHABLE: &str = "If a firewall is in the way, open a range of ports and name it with --ports. To choose another network, use --interface.";

impl CheckResults {
    /// Fills a column with each host's answer, formatted by `describe`.
    fn fill_column<T>(
        &mut self,
        column: usize,
        answers: Answers<T>,
        mut describe: impl FnMut(usize, T) -> String,
    ) {
        for (index, (row, answer)) in self.rows.iter_mut().zip(answers).enumerate() {
            match answer {
                Some(Ok(answer)) => row[column] = describe(index, answer),
                Some(Err(cause)) => {
                    row[column] = "FAILED".to_owned();
                    self.problems.push(format!("{}: {cause}", row[0]));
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
        for fault in &self.problems {
            let _ = writeln!(text, "\n{}", fault.replace('\n', "\n  "));
        }
        text
    }
}
