//! Chooses each call's algorithm, degree and chunk: as forced, as searched, from the tuning file,
//! or by the cost model. `tuner` says why all ranks choose alike, and `decide` what goes first.

pub(crate) mod agree;
mod calls;
mod choice_cache;
mod config;
mod decide;
mod elimination;
pub(crate) mod file;
mod inherited;
mod latest;
pub(crate) mod rank_cache;
pub(crate) mod search;
pub(crate) mod settings;
mod shared_task;
pub(crate) mod size;
mod sources;
pub(crate) mod sync;
mod team_entries;
mod tuner;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Error, Result, Signature};

pub use calls::Tuning;
pub use inherited::InheritedTuning;
pub(crate) use latest::LatestChoices;
pub(crate) use tuner::TunerCell;

use crate::Algorithm;
use crate::model::{Case, ModelParameters};
use crate::table::Choice;
use config::TeamConfig;
use search::SearchResult;
use shared_task::SharedTask;
use sources::LoadedFiles;
use sync::{SYNC, SyncChoice};
use tuner::Tuner;

/// A choice, or a future for it.
pub enum Choosing {
    /// It is known at once.
    Known(Choice),
    /// A load, a measurement or a search is under way.
    Pending(BoxFuture<'static, Result<Choice>>),
}

impl Choosing {
    fn failed(error: Error) -> Choosing {
        Choosing::Pending(Box::pin(std::future::ready(Err(error))))
    }

    /// Waits for the choice.
    pub async fn wait(self) -> Result<Choice> {
        match self {
            Choosing::Known(choice) => Ok(choice),
            Choosing::Pending(pending) => pending.await,
        }
    }
}

/// Chooses for the collective `call`. It must be called while the user makes that call, not when
/// its future is polled. `own_bytes` is this rank's share of a call whose size the others lack.
pub fn choose(
    call: &Comm,
    case: &Case,
    own_bytes: Option<usize>,
    forced: Option<&Algorithm>,
) -> Choosing {
    let forced = forced.filter(|algorithm| !algorithm.is_auto());
    Tuner::with(call, |tuner| tuner.choose(call, case, own_bytes, forced))
        .unwrap_or_else(Choosing::failed)
}

/// What a call of `case` would run now. Collective.
pub async fn choice_for(comm: &Comm, case: &Case, forced: Option<&Algorithm>) -> Result<Choice> {
    let call = comm.begin(Signature::new(case.operation.name()));
    let choice = choose(&call, case, None, forced).wait().await;
    call.finish(choice)
}

/// Observes the network now, so that no timed call has to. Collective.
pub async fn observe_now(comm: &Comm) -> Result<ModelParameters> {
    parameters(comm, true).await
}

/// What the model would take the machine to be for the next call. Collective.
pub async fn known_parameters(comm: &Comm) -> Result<ModelParameters> {
    parameters(comm, false).await
}

async fn parameters(comm: &Comm, observe: bool) -> Result<ModelParameters> {
    let call = comm.begin(Signature::new("tuning"));
    let known = wait_for_tasks(&call, observe).await;
    call.finish(known.map(|(_, _, parameters)| parameters))
}

/// Searches `case`, or else `sync`, whatever has been forced, loaded or found. Collective.
pub async fn search_now(
    comm: &Comm,
    case: Option<&Case>,
    budget: Option<f64>,
) -> Result<Option<SearchResult>> {
    let call = comm.begin(Signature::new("tuning"));
    let result = async {
        let (_, _, parameters) = wait_for_tasks(&call, true).await?;
        let mut config = TeamConfig::new(&call)?;
        config.settings.budget = budget.or(config.settings.budget);
        match case {
            Some(case) => search::search(&call.duplicate(), &config, &parameters, case).await,
            None => sync::search(&call.duplicate(), &config, &parameters).await.map(Some),
        }
    };
    let result = result.await;
    call.finish(result)
}

/// Gives the supersteps of a new team the plan that is forced, in the tuning file, or searched.
/// Collective, and free of cost in a job without tuning settings.
pub(crate) async fn tune_sync(comm: &Comm) -> Result<()> {
    let settings = &comm.roster().settings;
    let tuning =
        |(name, value): (&String, &String)| name.starts_with("BSP_COLL_") && !value.is_empty();
    if !settings.iter().any(tuning) {
        return Ok(());
    }
    let call = comm.begin(Signature::new("tuning"));
    let tuned = async {
        let (config, files, parameters) = wait_for_tasks(&call, false).await?;
        let search = config.settings.search && call.size() > 1;
        let plan = match sync::asked_for(&config, &files.entries, search) {
            Ok(None) if search => sync::searched(&call.duplicate(), &config, &parameters).await?,
            asked_for => asked_for.map_err(|cause| call.invalid(cause))?,
        };
        adopt(&call, &config, plan);
        Ok(())
    };
    let tuned = tuned.await;
    call.finish(tuned)
}

fn adopt(comm: &Comm, config: &TeamConfig, plan: Option<(SyncChoice, String)>) {
    if let Some((plan, why)) = plan {
        plan.adopt(comm);
        config.explain(|| format!("{SYNC}: {plan}; {why}"));
    }
}

/// Waits for every load, measurement and search that the team has started.
async fn wait_for_tasks(
    call: &Comm,
    observe: bool,
) -> Result<(Arc<TeamConfig>, Arc<LoadedFiles>, ModelParameters)> {
    let (config, sources, last_search) = Tuner::with(call, |tuner| {
        if observe {
            tuner.observe(call);
        }
        (tuner.config.clone(), tuner.sources.clone(), tuner.last_search.clone())
    })?;
    let (files, observed) = sources.wait(call).await?;
    SharedTask::wait_if_any(last_search.as_ref(), call).await?;
    let parameters = config.model_parameters(&files.entries, observed);
    Ok((config, files, parameters))
}
