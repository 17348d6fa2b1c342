//! How a team gets its tuning file and its measurement of the network.

use std::path::Path;
use std::sync::Arc;

use superstep_runtime::raw::{CommInternals, sorting};
use superstep_runtime::{Comm, Result};

use super::agree;
use super::config::TeamConfig;
use super::file::{Contents, Missing, read_file};
use super::rank_cache::RankCache;
use super::settings::TEXT;
use super::shared_task::SharedTask;
use super::team_entries::TeamEntries;
use crate::machine::{Observation, calibrate, observe};

/// The tuning files that a team has loaded, and their part that concerns it.
pub(super) struct LoadedFiles {
    pub contents: Arc<Contents>,
    pub entries: TeamEntries,
}

impl LoadedFiles {
    pub fn new(contents: Arc<Contents>, config: &TeamConfig) -> Arc<LoadedFiles> {
        Arc::new(LoadedFiles { entries: TeamEntries::new(&contents, &config.target), contents })
    }

    /// The job's tuning file, as far as this rank has it without asking another.
    pub fn local_contents(comm: &Comm) -> Result<Arc<Contents>> {
        RankCache::with(comm, |cache| match (&cache.job_file, comm.roster().settings.get(TEXT)) {
            (Some(contents), _) => Ok(contents.clone()),
            (None, Some(text)) => {
                let contents = Contents::parse(text, TEXT).map_err(|cause| comm.invalid(cause))?;
                Ok(cache.job_file.insert(Arc::new(contents)).clone())
            }
            (None, None) => Ok(Arc::default()),
        })
    }

    /// The job's tuning file. Where no launcher has read it, rank 0 does.
    pub fn of_job(call: &Comm, config: &Arc<TeamConfig>) -> Result<SharedTask<Arc<LoadedFiles>>> {
        let path = config.settings.file.clone();
        let Some(path) = path.filter(|_| !call.roster().settings.contains_key(TEXT)) else {
            return Ok(SharedTask::known(LoadedFiles::new(
                LoadedFiles::local_contents(call)?,
                config,
            )));
        };
        let (comm, config) = (call.duplicate(), config.clone());
        Ok(SharedTask::spawn(call, async move {
            let read = || match RankCache::with(&comm, |cache| cache.job_file.clone()) {
                Some(contents) => Ok(contents.to_text()),
                None => read_text(Path::new(&path), &config),
            };
            let contents = Arc::new(share_file(&comm, read).await?.map_err(|e| comm.invalid(e))?);
            RankCache::with(&comm, |cache| cache.job_file = Some(contents.clone()));
            Ok(LoadedFiles::new(contents, &config))
        }))
    }
}

pub(super) fn read_text(path: &Path, config: &TeamConfig) -> Result<String, String> {
    let missing = if config.settings.search { Missing::IsEmpty } else { Missing::IsAnError };
    read_file(path, missing).map(|contents| contents.to_text())
}

/// Gives all ranks the file that rank 0 reads, or the reason why it cannot.
pub(super) async fn share_file(
    comm: &Comm,
    read: impl FnOnce() -> Result<String, String>,
) -> Result<Result<Contents, String>> {
    Ok(agree::share(comm, read).await?.and_then(|text| Contents::parse(&text, "rank 0's tuning")))
}

/// The load and the measurement that a team has started.
#[derive(Clone)]
pub(super) struct Sources {
    pub files: SharedTask<Arc<LoadedFiles>>,
    pub observed: Option<SharedTask<Option<Observation>>>,
}

impl Sources {
    /// All of it, if it has arrived.
    pub fn get(&self) -> Option<(&TeamEntries, Option<Observation>)> {
        let observed = self.observed.as_ref().map_or(Some(&None), SharedTask::get)?;
        Some((&self.files.get()?.entries, *observed))
    }

    pub async fn wait(&self, comm: &Comm) -> Result<(Arc<LoadedFiles>, Option<Observation>)> {
        let files = self.files.wait(comm).await?;
        Ok((files, SharedTask::wait_if_any(self.observed.as_ref(), comm).await?))
    }
}

/// Observes the network if that `is_wanted` on any rank, unless the `earlier` sources give α and β,
/// or rank 0 has seen these hosts before.
pub(super) fn observe_once(
    call: &Comm,
    config: Arc<TeamConfig>,
    earlier: Sources,
    is_wanted: bool,
) -> SharedTask<Option<Observation>> {
    let comm = call.duplicate();
    SharedTask::spawn(call, async move {
        let (files, observed) = earlier.wait(&comm).await?;
        if observed.is_some() || !config.needs_observing(&files.entries) {
            return Ok(observed);
        }
        // Pacing that was set in code may differ between ranks. The slowest counts.
        let pacing = comm.pacing();
        let one_way = pacing.round_trip.map_or(-1.0, |time| time.as_secs_f64() / 2.0);
        let mut most = [f64::from(is_wanted), one_way, pacing.rate().map_or(0.0, f64::recip)];
        agree::maximum(&comm, &mut most).await?;
        let [wanted, paced_alpha, paced_beta] = most;
        let crosses_hosts = config.target.crosses_hosts();
        // Paced messages say nothing of a host's processors. Nor do those of a team that would have
        // a core for each rank, but for the job's other ranks.
        let is_crowded_by_others = config.layout.ranks_per_core() <= 1.0
            && comm.roster().ranks_per_core(comm.job_rank(0)) > 1.0;
        if wanted == 0.0 || (!crosses_hosts && (paced_beta > 0.0 || is_crowded_by_others)) {
            return Ok(None);
        }
        let host_of = |rank| comm.roster().host_of[comm.job_rank(rank)];
        let hosts = sorting::distinct((0..comm.size()).map(host_of));
        let key = (hosts, config.layout.most_per_host() > 1);
        let cached = || RankCache::with(&comm, |cache| cache.observations.get(&key).copied());
        let link = match agree::share(&comm, cached).await? {
            Some(link) => link,
            None if crosses_hosts => observe(&comm).await?,
            None => calibrate(&comm).await?,
        };
        RankCache::with(&comm, |cache| cache.observations.insert(key, link));
        let alpha = if paced_alpha < 0.0 { link.alpha } else { paced_alpha };
        Ok(Some(Observation { alpha, beta: link.beta.max(paced_beta), ..link }))
    })
}
