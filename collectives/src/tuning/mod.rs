//! Chooses each call's algorithm, degree and chunk: as forced, as searched, from the tuning file,
//! or by the cost model. `team` says why all ranks choose alike, and `decide` what goes first.

pub(crate) mod agree;
mod book;
mod cache;
mod calls;
mod context;
mod decide;
pub(crate) mod file;
mod inherited;
mod later;
pub(crate) mod memory;
mod race;
pub(crate) mod search;
pub(crate) mod settings;
pub(crate) mod size;
mod sources;
pub(crate) mod sync;
mod team;

use std::pin::Pin;
use std::sync::Arc;

use superstep_runtime::raw::CommInternals;
use superstep_runtime::{Comm, Error, Result, Signature};

pub use calls::Tuning;
pub(crate) use inherited::InheritedTuning;

use crate::Algorithm;
use crate::model::{Case, ModelParameters};
use crate::table::Choice;
use context::Context;
use later::Later;
use search::SearchResult;
use sources::Library;
use sync::{SYNC, SyncChoice};
use team::Tuner;

/// A choice, or the wait for what it rests on.
pub enum Choosing {
    /// Nothing is left to learn.
    Known(Choice),
    /// A load, a measurement or a search is under way.
    Pending(Pin<Box<dyn Future<Output = Result<Choice>> + Send>>),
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

/// Chooses for the collective `call`. It must be asked while the user makes that call, not when
/// its future is polled.
pub fn choose(call: &Comm, case: &Case, forced: Option<&Algorithm>) -> Choosing {
    let forced = forced.filter(|algorithm| !algorithm.is_auto());
    Tuner::with(call, |tuner| tuner.choose(call, case, forced)).unwrap_or_else(Choosing::failed)
}

/// What a call of `case` would run now. Collective.
pub async fn choice_for(comm: &Comm, case: &Case, forced: Option<&Algorithm>) -> Result<Choice> {
    let call = comm.begin(Signature::new(case.operation.name()));
    let choice = choose(&call, case, forced).wait().await;
    call.finish(choice)
}

/// Observes the network now, so that no timed call has to. Collective.
pub async fn observe_now(comm: &Comm) -> Result<ModelParameters> {
    let call = comm.begin(Signature::new("tuning"));
    let learnt = learn(&call, true).await;
    call.finish(learnt.map(|(_, _, machine)| machine))
}

/// Searches `case`, or else `sync`, whatever has been forced, loaded or found. Collective.
pub async fn search_now(
    comm: &Comm,
    case: Option<&Case>,
    budget: Option<f64>,
) -> Result<Option<SearchResult>> {
    let call = comm.begin(Signature::new("tuning"));
    let outcome = async {
        let (_, _, machine) = learn(&call, true).await?;
        let mut context = Context::new(&call)?;
        context.settings.budget = budget.or(context.settings.budget);
        match case {
            Some(case) => search::search(&call.duplicate(), &context, &machine, case).await,
            None => sync::search(&call.duplicate(), &context, &machine).await.map(Some),
        }
    };
    let outcome = outcome.await;
    call.finish(outcome)
}

/// Gives the supersteps of a new team the plan that is forced, filed or searched. Collective, and
/// free of cost in a job without tuning settings.
pub async fn tune_sync(comm: &Comm) -> Result<()> {
    let settings = &comm.roster().settings;
    let tuning =
        |(name, value): (&String, &String)| name.starts_with("BSP_COLL_") && !value.is_empty();
    if !settings.iter().any(tuning) {
        return Ok(());
    }
    let call = comm.begin(Signature::new("tuning"));
    let tuned = async {
        let (context, library, machine) = learn(&call, false).await?;
        let search = context.settings.search && call.size() > 1;
        let plan = match sync::asked_for(&context, &library.book, search) {
            Ok(None) if search => sync::searched(&call.duplicate(), &context, &machine).await?,
            asked_for => asked_for.map_err(|cause| call.invalid(cause))?,
        };
        adopt(&call, &context, plan);
        Ok(())
    };
    let tuned = tuned.await;
    call.finish(tuned)
}

fn adopt(comm: &Comm, context: &Context, plan: Option<(SyncChoice, String)>) {
    if let Some((plan, why)) = plan {
        plan.adopt(comm);
        context.explain(|| format!("{SYNC}: {plan}; {why}"));
    }
}

/// Waits for all that the team has set out to learn, searches included.
async fn learn(
    call: &Comm,
    observe: bool,
) -> Result<(Arc<Context>, Arc<Library>, ModelParameters)> {
    let (context, sources, last_search) = Tuner::with(call, |tuner| {
        if observe {
            tuner.observe(call);
        }
        (tuner.context.clone(), tuner.sources.clone(), tuner.last_search.clone())
    })?;
    let (library, observed) = sources.wait(call).await?;
    Later::wait_if_any(last_search.as_ref(), call).await?;
    let machine = context.machine(&library.book, observed);
    Ok((context, library, machine))
}
