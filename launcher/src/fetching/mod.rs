//! `--fetch`: bringing files back from the hosts once the job has ended.

mod download;
mod plan;

use std::path::PathBuf;

use self::download::Downloads;
use self::plan::Plan;
use crate::agent_pool::AgentPool;
use crate::exit_reason::ExitReason;
use crate::files::{Snapshot, blocking};
use crate::startup::{Answers, Launcher};
use crate::wire::{FromAgent, ToAgent};

/// Of each kind of remark, no more than this many are printed.
const MOST_REMARKS: usize = 10;

/// The paths to fetch, and what this machine had there before the job.
pub(crate) struct Fetching {
    roots: Vec<PathBuf>,
    before: Snapshot,
}

impl Fetching {
    pub async fn begin(roots: &[PathBuf]) -> Result<Fetching, ExitReason> {
        let roots = roots.to_vec();
        let fetching = blocking(move || Ok(Fetching { before: Snapshot::take(&roots), roots }));
        fetching.await.map_err(ExitReason::host)
    }

    /// Fetches from the agents that are still there, and ends them. It goes on past any problem.
    pub async fn finish(
        self,
        launcher: &mut Launcher<'_>,
        pool: &mut AgentPool,
    ) -> Result<(), ExitReason> {
        let names = Vec::from_iter(pool.agents.iter().map(|agent| agent.host.name.clone()));
        let (open, mut problems) = (pool.open_agents(), Vec::new());
        let mut listings = vec![Vec::new(); names.len()];
        pool.send_all(&ToAgent::ListResults);
        let listed = launcher.answers_of(pool, &open, true, |_, host, message| match message {
            FromAgent::Results(entries) => {
                listings[host].extend(entries);
                None
            }
            FromAgent::Listed(unreadable) => Some(unreadable),
            _ => None,
        });
        note_problems(listed.await?, &names, &mut problems);

        let hosts = names.clone();
        let planning =
            blocking(move || Ok(Plan::make(&self.roots, &self.before, &hosts, listings)));
        let plan = launcher.interruptible(planning, || "comparing the files to fetch".to_owned());
        let Plan { downloads, warnings, problems: refused } =
            plan.await?.map_err(ExitReason::host)?;
        problems.extend(refused);

        let mut downloads = Vec::from_iter(downloads.into_iter().map(Downloads::new));
        let busy = Vec::from_iter((0..names.len()).filter(|&host| !downloads[host].is_done()));
        busy.iter().for_each(|&host| downloads[host].request(pool, host));
        let fetched = launcher.answers_of(pool, &busy, true, |pool, host, message| {
            let FromAgent::Chunk(chunk) = message else { return None };
            let own = &mut downloads[host];
            own.take(chunk);
            own.request(pool, host);
            own.is_done().then(|| std::mem::take(&mut own.problems))
        });
        note_problems(fetched.await?, &names, &mut problems);

        pool.send_all(&ToAgent::Stop);
        launcher.answers(pool, true, |_| None::<()>).await?;
        for warning in shorten(warnings) {
            launcher.console.say(format!("warning: {warning}"));
        }
        if problems.is_empty() {
            return Ok(());
        }
        let message = format!("cannot fetch all files:\n  {}", shorten(problems).join("\n  "));
        Err(ExitReason { status: 1, message })
    }
}

fn note_problems(answers: Answers<Vec<String>>, names: &[String], problems: &mut Vec<String>) {
    for (name, answer) in names.iter().zip(answers) {
        let causes = answer.into_iter().flat_map(|it| it.unwrap_or_else(|cause| vec![cause]));
        problems.extend(causes.map(|cause| format!("{name}: {cause}")));
    }
}

fn shorten(mut remarks: Vec<String>) -> Vec<String> {
    if remarks.len() > MOST_REMARKS {
        let more = remarks.drain(MOST_REMARKS..).count();
        remarks.push(format!("and {more} more like these"));
    }
    remarks
}
