//! A team's tuning state.
//!
//! Calls in flight finish in a different order on each rank. So the state changes only while a
//! call is being made, which is in the same order everywhere: that is when a load, a measurement
//! or a search is started. A call depends on exactly what had been started by then, and waits for
//! it if need be. Whether something has finished decides how soon a choice is known, never which.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use superstep_runtime::{Comm, Result};

use super::Choosing;
use super::choice_cache::{CacheKey, ChoiceCache};
use super::config::TeamConfig;
use super::decide::{DecisionInputs, is_tunable, rounded, stored};
use super::file::TuningKey;
use super::search::{SearchResult, search};
use super::shared_task::SharedTask;
use super::sources::{LoadedFiles, Sources, observe_once};
use crate::Algorithm;
use crate::call::TeamState;
use crate::model::Case;

/// A collective this long is worth observing the network for.
const LONG: usize = 32 << 10;

/// So are shorter ones that add up to this, each counted as at least a packet.
const MANY: usize = 256 << 10;
const PACKET: usize = 1 << 10;

/// Within a host, observing takes as long as about a tenth of these bytes do, and only long calls
/// can gain. So it waits until those add up to this, counted over all ranks.
const MANY_WITHIN_HOST: usize = 1 << 30;

pub(super) struct Tuner {
    pub config: Arc<TeamConfig>,
    pub sources: Sources,
    /// Whether the team has begun an observation that does not depend on any rank's own sizes.
    has_observed: bool,
    traffic: usize,
    /// The calls so far whose sizes no rank knew in full.
    private_calls: usize,
    searches: HashMap<TuningKey, SharedTask<Option<SearchResult>>>,
    /// The next search waits for this one, or they would time each other.
    pub last_search: Option<SharedTask<Option<SearchResult>>>,
    cache: ChoiceCache,
}

/// A team's tuner, which is empty until the team's first collective.
#[derive(Default)]
pub(crate) struct TunerCell(Mutex<Option<Tuner>>);

impl TunerCell {
    pub(super) fn lock(&self) -> MutexGuard<'_, Option<Tuner>> {
        self.0.lock().unwrap()
    }
}

impl Tuner {
    /// Runs `work` on the state of the team of `call`. All its ranks must be making that call.
    pub fn with<T>(call: &Comm, work: impl FnOnce(&mut Tuner) -> T) -> Result<T> {
        let mut cell = TeamState::of(call).tuner.lock();
        if cell.is_none() {
            let config = Arc::new(TeamConfig::new(call)?);
            let sources = Sources { files: LoadedFiles::of_job(call, &config)?, observed: None };
            *cell = Some(Tuner::new(config, sources));
        }
        Ok(work(cell.as_mut().expect("it was just filled")))
    }

    pub fn new(config: Arc<TeamConfig>, sources: Sources) -> Tuner {
        let (searches, cache) = Default::default();
        let has_observed = sources.observed.is_some();
        Tuner {
            config,
            sources,
            has_observed,
            traffic: 0,
            private_calls: 0,
            searches,
            last_search: None,
            cache,
        }
    }

    pub fn choose(
        &mut self,
        call: &Comm,
        case: &Case,
        own_bytes: Option<usize>,
        forced: Option<&Algorithm>,
    ) -> Choosing {
        let counts =
            !self.has_observed && (self.config.target.crosses_hosts() || case.bytes >= LONG);
        if !self.has_observed && needs_model(case, forced) {
            if self.config.settings.search {
                self.observe(call);
            } else if counts {
                self.count(call, case, own_bytes);
            }
        }
        let cache_key = self.sources.files.get().map(|files| {
            let rule = files.entries.rule(case.operation.name(), case.bytes);
            CacheKey::new(rounded(case, &self.config.layout), forced, rule.map(|(index, _)| index))
        });
        if let Some(choice) = cache_key.as_ref().and_then(|cache_key| self.cache.get(cache_key)) {
            // A call that counts towards an observation must come here each time.
            if forced.is_none() && !counts {
                TeamState::of(call).latest_choices.set(case, choice);
            }
            return Choosing::Known(choice);
        }

        let searched = self.start_search(call, case, forced);
        let config = self.config.clone();
        let result = searched.as_ref().map_or(Some(&None), SharedTask::get);
        if let (Some(cache_key), Some((entries, observed)), Some(result)) =
            (cache_key, self.sources.get(), result)
        {
            let inputs =
                DecisionInputs { config: &config, entries, observed, searched: result.as_ref() };
            return match inputs.decide(case, forced) {
                Ok(choice) => {
                    self.cache.insert(cache_key, choice);
                    Choosing::Known(choice)
                }
                Err(cause) => Choosing::failed(call.invalid(cause)),
            };
        }

        let (call, case, forced, sources) =
            (call.clone(), *case, forced.cloned(), self.sources.clone());
        Choosing::Pending(Box::pin(async move {
            let (files, observed) = sources.wait(&call).await?;
            let result = SharedTask::wait_if_any(searched.as_ref(), &call).await?;
            let inputs = DecisionInputs {
                config: &config,
                entries: &files.entries,
                observed,
                searched: result.as_ref(),
            };
            inputs.decide(&case, forced.as_ref()).map_err(|cause| call.invalid(cause))
        }))
    }

    /// Adds a call to the team's traffic, and observes once that would be repaid.
    fn count(&mut self, call: &Comm, case: &Case, own_bytes: Option<usize>) {
        self.traffic = self.traffic.saturating_add(case.bytes.max(PACKET));
        let is_due = if self.config.target.crosses_hosts() {
            case.bytes >= LONG || self.traffic >= MANY
        } else {
            self.traffic >= MANY_WITHIN_HOST / call.size()
        };
        if is_due {
            self.observe(call);
        } else if let Some(bytes) = own_bytes {
            // Asking whether any rank's share is long costs a call, so it is done ever more rarely.
            self.private_calls += 1;
            if self.private_calls.is_power_of_two() {
                self.start_observing(call, bytes >= LONG);
            }
        }
    }

    /// Starts to observe the network, unless that has been started.
    pub fn observe(&mut self, call: &Comm) {
        if !std::mem::replace(&mut self.has_observed, true) {
            self.start_observing(call, true);
        }
    }

    /// The team observes if that `is_wanted` on any of its ranks.
    fn start_observing(&mut self, call: &Comm, is_wanted: bool) {
        self.sources.observed = Some(if self.config.can_observe() {
            observe_once(call, self.config.clone(), self.sources.clone(), is_wanted)
        } else {
            SharedTask::known(None)
        });
        self.forget_choices(call);
    }

    fn forget_choices(&mut self, call: &Comm) {
        self.cache.clear();
        TeamState::of(call).latest_choices.clear();
    }

    /// From now on, choices depend on `files`.
    pub fn replace_files(&mut self, call: &Comm, files: SharedTask<Arc<LoadedFiles>>) {
        self.sources.files = files;
        self.searches.clear();
        self.forget_choices(call);
    }

    /// The search for `case`, begun now or earlier, if it is to be searched.
    fn start_search(
        &mut self,
        call: &Comm,
        case: &Case,
        forced: Option<&Algorithm>,
    ) -> Option<SharedTask<Option<SearchResult>>> {
        let TeamConfig { settings, layout, target, .. } = &*self.config;
        let operation = case.operation;
        let applies = move |name: &str, case: &Case, layout| {
            operation.algorithm(name).is_some_and(|entry| entry.applies(case, layout))
        };
        let by_variable = settings.forced.get(operation.name());
        let forced =
            forced.is_some() || by_variable.is_some_and(|a| applies(&a.name, case, layout));
        if !settings.search || forced || !is_tunable(case) || layout.ranks() == 1 {
            return None;
        }
        let key = target.key(case);
        if let Some(started) = self.searches.get(&key) {
            return Some(started.clone());
        }

        let (comm, config, sources) = (call.duplicate(), self.config.clone(), self.sources.clone());
        let (case, previous) = (rounded(case, layout), self.last_search.take());
        let started = SharedTask::spawn(call, async move {
            let (files, observed) = sources.wait(&comm).await?;
            SharedTask::wait_if_any(previous.as_ref(), &comm).await?;
            let (entries, key) = (&files.entries, config.target.key(&case));
            let parameters = config.model_parameters(entries, observed);
            let is_in_file = entries.exact(&key).any(|entry| {
                let algorithm = stored(&entry.algorithm, entry.degree, entry.chunk);
                algorithm.resolve(&case, &config.layout, &parameters).is_ok()
            });
            if is_in_file || entries.forces(&key) {
                return Ok(None);
            }
            match SearchResult::recall(&comm, &key).await? {
                Some(result) => Ok(Some(result)),
                None => search(&comm, &config, &parameters, &case).await,
            }
        });
        self.searches.insert(key, started.clone());
        self.last_search = Some(started.clone());
        Some(started)
    }
}

/// Whether the caller leaves anything to choose.
fn needs_model(case: &Case, forced: Option<&Algorithm>) -> bool {
    let Some(forced) = forced else { return true };
    case.operation.algorithm(&forced.name).is_some_and(|entry| {
        (entry.has_degree() && forced.degree.is_none())
            || (entry.has_chunk() && forced.chunk.is_none())
    })
}
