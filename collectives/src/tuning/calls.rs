//! The public calls that load, save and measure.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result, Signature};

use super::config::TeamConfig;
use super::file::{Contents, Measured, save_file};
use super::rank_cache::RankCache;
use super::shared_task::SharedTask;
use super::sources::{LoadedFiles, read_text, share_file};
use super::tuner::Tuner;
use super::{agree, sync};
use crate::call::TeamState;
use crate::machine::{Parameters, measure_parameters};

/// The machine's parameters, and the tuning file. All but [`parameters`](Tuning::parameters) are
/// collective, and poison the team if they are dropped part-way.
pub trait Tuning {
    /// Reads a tuning file on the team's rank 0, and has this team's later calls follow it.
    ///
    /// Its entries go before those that were loaded earlier. A file that is missing counts as
    /// empty while the search is on. If the file cannot be used, all ranks get the error, and the
    /// team goes on as before.
    fn load_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send;

    /// Merges what this team has loaded, and what its ranks have searched and measured in any
    /// team, into a tuning file on the team's rank 0.
    ///
    /// The file's comments and other entries stay. A damaged or newer file is left untouched, and
    /// all ranks get the error.
    fn save_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send;

    /// The machine's parameters, without communication: each from the tuning file, else as
    /// measured or observed so far, else as the cost model assumes it.
    fn parameters(&self) -> Result<Parameters>;

    /// Measures the machine's parameters, which takes about a second. All ranks get the same.
    fn measure_parameters(&self) -> impl Future<Output = Result<Parameters>> + Send;
}

/// What `measure_parameters` last gave a team.
#[derive(Default)]
struct LastMeasured(std::sync::Mutex<Option<Parameters>>);

impl Tuning for Comm {
    #[track_caller]
    fn load_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send {
        let call = self.begin(Signature::new("load_tuning"));
        let started = Tuner::with(&call, |tuner| start_loading(tuner, &call, path.as_ref()));
        async move {
            let loaded = async {
                let (config, loading) = started?;
                let (files, outcome) = loading.wait(&call).await?;
                let plan = outcome.and_then(|()| sync::asked_for(&config, &files.entries, false));
                Ok(plan.map(|plan| super::adopt(&call, &config, plan)))
            };
            let loaded = loaded.await.map(|outcome| outcome.map_err(|cause| call.invalid(cause)));
            call.finish(loaded)?
        }
    }

    #[track_caller]
    fn save_tuning(&self, path: impl AsRef<Path>) -> impl Future<Output = Result<()>> + Send {
        let call = self.begin(Signature::new("save_tuning"));
        let path = path.as_ref().to_owned();
        let state = Tuner::with(&call, |tuner| (tuner.sources.clone(), tuner.last_search.clone()));
        async move {
            let saved = async {
                let (sources, last_search) = state?;
                let (files, _) = sources.wait(&call).await?;
                SharedTask::wait_if_any(last_search.as_ref(), &call).await?;
                let own = RankCache::with(&call, |cache| cache.found.clone());
                let own = if own.is_empty() { Vec::new() } else { vec![own.to_text()] };
                let texts = agree::collect(&call, own).await?;
                let save = || save_file(&path, &Contents::of_ranks(texts)?, &files.contents);
                agree::share(&call, save).await
            };
            let saved = saved.await.map(|outcome| outcome.map_err(|cause| call.invalid(cause)));
            call.finish(saved)?
        }
    }

    fn parameters(&self) -> Result<Parameters> {
        let config = TeamConfig::new(self)?;
        let sources = TeamState::of(self).tuner.lock().as_ref().map(|t| t.sources.clone());
        let files = match sources.as_ref().and_then(|sources| sources.files.get()) {
            Some(files) => files.clone(),
            None => LoadedFiles::new(LoadedFiles::local_contents(self)?, &config),
        };
        let in_file = &files.entries.parameters;
        let measured = *self.team_state(LastMeasured::default).0.lock().unwrap();
        let known = measured.unwrap_or_else(|| {
            let observed = sources.as_ref().and_then(|sources| sources.get()?.1);
            Parameters::estimate(
                &config.model_parameters(&files.entries, observed),
                &config.layout,
                in_file.r,
            )
        });
        let unless_estimated = |value: Option<f64>| value.filter(|_| measured.is_some());
        Ok(Parameters {
            r: in_file.r.unwrap_or(known.r),
            g: in_file.g.unwrap_or(known.g),
            l: in_file.l.unwrap_or(known.l),
            n_half: in_file.n_half.unwrap_or(known.n_half),
            // An estimate has these from the file already, unless a setting overrides them.
            alpha: unless_estimated(in_file.alpha).unwrap_or(known.alpha),
            beta: unless_estimated(in_file.beta).unwrap_or(known.beta),
        })
    }

    #[track_caller]
    fn measure_parameters(&self) -> impl Future<Output = Result<Parameters>> + Send {
        let call = self.begin(Signature::new("measure_parameters"));
        async move {
            let measured = async {
                let target = TeamConfig::new(&call)?.target;
                let parameters = measure_parameters(&call).await?;
                *call.team_state(LastMeasured::default).0.lock().unwrap() = Some(parameters);
                if call.rank() == 0 {
                    let shape = (target.hosts, target.ranks_per_host);
                    RankCache::record(&call, entry(target.machine, shape, &parameters));
                }
                Ok(parameters)
            };
            let measured = measured.await;
            call.finish(measured)
        }
    }
}

/// The loaded files after a load, which are those before it if the file was refused.
type Loading = SharedTask<(Arc<LoadedFiles>, Result<(), String>)>;

fn start_loading(tuner: &mut Tuner, call: &Comm, path: &Path) -> (Arc<TeamConfig>, Loading) {
    let (comm, config, path) = (call.duplicate(), tuner.config.clone(), path.to_owned());
    let before = tuner.sources.files.clone();
    let loading: Loading = SharedTask::spawn(call, async move {
        let before = before.wait(&comm).await?;
        Ok(match share_file(&comm, || read_text(&path, &config)).await? {
            Ok(more) => {
                let mut all = Contents::clone(&before.contents);
                all.extend(more);
                (LoadedFiles::new(Arc::new(all), &config), Ok(()))
            }
            Err(cause) => (before, Err(cause)),
        })
    });
    let (comm, pending) = (call.clone(), loading.clone());
    tuner.replace_files(
        call,
        SharedTask::spawn(call, async move { Ok(pending.wait(&comm).await?.0) }),
    );
    (tuner.config.clone(), loading)
}

fn entry(machine: String, shape: (NonZeroUsize, NonZeroUsize), measured: &Parameters) -> Contents {
    // One rank alone has no link to measure.
    let linked = shape.0.get() * shape.1.get() > 1;
    let mut contents = Contents::default();
    contents.parameters.push(Measured {
        machine: Some(machine),
        hosts: Some(shape.0),
        ranks_per_host: Some(shape.1),
        r: Some(measured.r),
        g: Some(measured.g),
        l: Some(measured.l),
        n_half: Some(measured.n_half),
        alpha: linked.then_some(measured.alpha),
        beta: linked.then_some(measured.beta),
    });
    contents
}
