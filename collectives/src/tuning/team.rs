//! A team's tuning state.
//!
//! Calls in flight finish in a different order on each rank. So the state changes only while a
//! call is being made, which is in the same order everywhere: that is when a load, a measurement
//! or a search is started. A call rests on exactly what had been started by then, and waits for
//! it if need be. Whether something has finished decides how soon a choice is known, never which.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Result};

use super::Choosing;
use super::cache::{Cache, Question};
use super::context::Context;
use super::decide::{Facts, is_tunable, rounded, stored};
use super::file::Key;
use super::later::Later;
use super::search::{SearchResult, search};
use super::sources::{Library, Sources, observe_once};
use crate::Algorithm;
use crate::model::Case;

/// A collective this long is worth observing the network for.
const LONG: usize = 32 << 10;

/// So are shorter ones that add up to this, each counted as at least a packet.
const MANY: usize = 256 << 10;
const PACKET: usize = 1 << 10;

pub(super) struct Tuner {
    pub context: Arc<Context>,
    pub sources: Sources,
    traffic: usize,
    searches: BTreeMap<Key, Later<Option<SearchResult>>>,
    /// The next search waits for this one, or they would time each other.
    pub last_search: Option<Later<Option<SearchResult>>>,
    cache: Cache,
}

/// Empty until the team's first collective.
#[derive(Default)]
pub(super) struct Slot(Mutex<Option<Tuner>>);

impl Slot {
    pub fn lock(&self) -> MutexGuard<'_, Option<Tuner>> {
        self.0.lock().unwrap()
    }
}

impl Tuner {
    /// Runs `work` on the state of the team of `call`. All its ranks must be making that call.
    pub fn with<T>(call: &Comm, work: impl FnOnce(&mut Tuner) -> T) -> Result<T> {
        let slot = call.team_state(Slot::default);
        let mut slot = slot.lock();
        if slot.is_none() {
            let context = Arc::new(Context::new(call)?);
            let sources = Sources { library: Library::of_job(call, &context)?, observed: None };
            *slot = Some(Tuner::new(context, sources));
        }
        Ok(work(slot.as_mut().expect("it was just filled")))
    }

    pub fn new(context: Arc<Context>, sources: Sources) -> Tuner {
        let (searches, cache) = Default::default();
        Tuner { context, sources, traffic: 0, searches, last_search: None, cache }
    }

    pub fn choose(&mut self, call: &Comm, case: &Case, forced: Option<&Algorithm>) -> Choosing {
        if self.sources.observed.is_none() && needs_model(case, forced) {
            self.traffic = self.traffic.saturating_add(case.bytes.max(PACKET));
            if case.bytes >= LONG || self.traffic >= MANY || self.context.settings.search {
                self.observe(call);
            }
        }
        let question = self.sources.library.get().map(|library| {
            let rule = library.book.rule(case.operation.name(), case.bytes);
            Question::new(rounded(case), forced, rule.map(|(place, _)| place))
        });
        if let Some(choice) = question.as_ref().and_then(|question| self.cache.get(question)) {
            return Choosing::Known(choice);
        }

        let searched = self.start_search(call, case, forced);
        let context = self.context.clone();
        let outcome = searched.as_ref().map_or(Some(&None), Later::get);
        if let (Some(question), Some((book, observed)), Some(outcome)) =
            (question, self.sources.get(), outcome)
        {
            let facts = Facts { context: &context, book, observed, searched: outcome.as_ref() };
            return match facts.decide(case, forced) {
                Ok(choice) => {
                    self.cache.insert(question, choice);
                    Choosing::Known(choice)
                }
                Err(cause) => Choosing::failed(call.invalid(cause)),
            };
        }

        let (call, case, forced, sources) =
            (call.clone(), *case, forced.cloned(), self.sources.clone());
        Choosing::Pending(Box::pin(async move {
            let (library, observed) = sources.wait(&call).await?;
            let outcome = Later::wait_if_any(searched.as_ref(), &call).await?;
            let facts = Facts {
                context: &context,
                book: &library.book,
                observed,
                searched: outcome.as_ref(),
            };
            facts.decide(&case, forced.as_ref()).map_err(|cause| call.invalid(cause))
        }))
    }

    /// Starts to observe the network, unless that has been started.
    pub fn observe(&mut self, call: &Comm) {
        if self.sources.observed.is_some() {
            return;
        }
        self.sources.observed = Some(match self.context.site.crosses_hosts() {
            true => observe_once(call, self.context.clone(), self.sources.library.clone()),
            false => Later::known(None),
        });
        self.cache.clear();
    }

    /// From now on, choices rest on `library`.
    pub fn replace_library(&mut self, library: Later<Arc<Library>>) {
        self.sources.library = library;
        self.searches.clear();
        self.cache.clear();
    }

    /// The search for `case`, begun now or earlier, if it is to be searched.
    fn start_search(
        &mut self,
        call: &Comm,
        case: &Case,
        forced: Option<&Algorithm>,
    ) -> Option<Later<Option<SearchResult>>> {
        let Context { settings, layout, site, .. } = &*self.context;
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
        let key = site.key(case);
        if let Some(started) = self.searches.get(&key) {
            return Some(started.clone());
        }

        let (comm, context, sources) =
            (call.duplicate(), self.context.clone(), self.sources.clone());
        let (case, previous) = (rounded(case), self.last_search.take());
        let started = Later::spawn(call, async move {
            let (library, observed) = sources.wait(&comm).await?;
            Later::wait_if_any(previous.as_ref(), &comm).await?;
            let (book, key) = (&library.book, context.site.key(&case));
            let machine = context.machine(book, observed);
            let filed = book.exact(&key).any(|entry| {
                let algorithm = stored(&entry.algorithm, entry.degree, entry.chunk);
                algorithm.resolve(&case, &context.layout, &machine).is_ok()
            });
            if filed || book.forces(&key) {
                return Ok(None);
            }
            match SearchResult::recall(&comm, &key).await? {
                Some(outcome) => Ok(Some(outcome)),
                None => search(&comm, &context, &machine, &case).await,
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
