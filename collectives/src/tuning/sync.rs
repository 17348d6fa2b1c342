//! Tunes the exchange that ends a superstep.

use std::fmt;

use superstep_runtime::raw::{CommInternals, SyncPlan};
use superstep_runtime::{Bsp, Comm, Result};

use super::book::Book;
use super::context::Context;
use super::file::Tuned;
use super::race::Runner;
use super::search::{Outcome, Track, race};
use super::settings::{check_name, variable};
use crate::Algorithm;
use crate::model::Machine;

/// The name of an empty superstep among the operations.
pub const SYNC: &str = "sync";

/// Beyond this, one rank's messages in a round cost more than another round would.
const LARGEST_RADIX: usize = 64;

/// A way to end a superstep.
#[derive(Clone, Copy, PartialEq)]
pub struct Plan(SyncPlan);

impl Plan {
    /// The algorithms there are.
    pub const NAMES: [&str; 2] = ["bruck", "tree"];

    /// The plan that `comm`'s supersteps follow.
    pub fn of(comm: &Comm) -> Plan {
        Plan(comm.sync_plan())
    }

    /// The plan that `algorithm` names. Its degree is the radix.
    pub fn forced(algorithm: &Algorithm) -> Option<Plan> {
        Plan::named(&algorithm.name, algorithm.degree)
    }

    /// Makes `comm`'s supersteps follow this plan. All its ranks must do so between the same two.
    pub fn adopt(self, comm: &Comm) {
        comm.set_sync_plan(self.0);
    }

    fn named(name: &str, radix: Option<usize>) -> Option<Plan> {
        let radix = radix.unwrap_or(4);
        match name {
            "bruck" => Some(Plan(SyncPlan::Bruck { radix })),
            "tree" => Some(Plan(SyncPlan::Tree { radix })),
            _ => None,
        }
    }

    fn filed(entry: &Tuned) -> Option<Plan> {
        Plan::named(&entry.algorithm, entry.degree)
    }

    /// The algorithm's name.
    pub fn name(self) -> &'static str {
        Plan::NAMES[usize::from(matches!(self.0, SyncPlan::Tree { .. }))]
    }

    /// The most ranks that meet in one step.
    pub fn radix(self) -> usize {
        let (SyncPlan::Bruck { radix } | SyncPlan::Tree { radix }) = self.0;
        radix
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (degree {})", self.algorithm(), self.radix())
    }
}

impl Runner for Plan {
    fn algorithm(&self) -> &'static str {
        self.name()
    }
}

impl Track for Bsp {
    type Runner = Plan;

    fn degree_and_chunk(plan: Plan) -> (Option<usize>, Option<usize>) {
        (Some(plan.radix()), None)
    }

    fn run(&mut self, _: &Comm, plan: Plan) -> impl Future<Output = Result<()>> + Send {
        plan.adopt(self);
        self.sync()
    }
}

/// Races the plans on supersteps of its own. `comm` must be private to the search.
pub(super) async fn search(comm: &Comm, context: &Context, machine: &Machine) -> Result<Outcome> {
    let bsp = Bsp::new(comm);
    let radices = [2, 3, 4, 8, 16, 32, LARGEST_RADIX].map(|radix| radix.min(comm.size().max(2)));
    let plans =
        Plan::NAMES.iter().flat_map(|name| radices.map(|radix| Plan::named(name, Some(radix))));
    let field = [Plan::of(&bsp)].into_iter().chain(plans.flatten()).collect();
    let outcome = race(comm, context, machine, bsp, field, |_| Vec::new()).await?;
    outcome.remember(comm, context.site.plain_key(SYNC));
    Ok(outcome)
}

/// The plan that the settings or the file ask for, and why.
pub(super) fn asked_for(
    context: &Context,
    book: &Book,
    exact_only: bool,
) -> Result<Option<(Plan, String)>, String> {
    if let Some(plan) = context.settings.forced.get(SYNC).and_then(Plan::forced) {
        return Ok(Some((plan, format!("forced by {}", variable(SYNC)))));
    }
    if let Some((_, rule)) = book.rule(SYNC, 0) {
        check_name(SYNC, &rule.algorithm)
            .map_err(|cause| format!("a [[force]] of the tuning file: {cause}"))?;
        let plan = Plan::named(&rule.algorithm, rule.degree);
        return Ok(plan.map(|plan| (plan, "forced by the tuning file".to_owned())));
    }
    let key = context.site.plain_key(SYNC);
    let exact = book.exact(&key).find_map(Plan::filed).map(|plan| (plan, "from the tuning file"));
    let close = book.close(&key).find_map(Plan::filed).filter(|_| !exact_only);
    let close = close.map(|plan| (plan, "from the tuning file's closest entry"));
    Ok(exact.or(close).map(|(plan, why)| (plan, why.to_owned())))
}

/// The plan that a search of this run finds or has found, and why.
pub(super) async fn searched(
    comm: &Comm,
    context: &Context,
    machine: &Machine,
) -> Result<Option<(Plan, String)>> {
    let outcome = match Outcome::recall(comm, &context.site.plain_key(SYNC)).await? {
        Some(outcome) => outcome,
        None => search(comm, context, machine).await?,
    };
    Ok(Plan::named(&outcome.algorithm, outcome.degree).map(|plan| (plan, outcome.explanation())))
}
