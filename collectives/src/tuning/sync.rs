//! Tunes the exchange that ends a superstep.

use std::fmt;

use superstep_runtime::raw::{CommInternals, SyncPattern, SyncPlan};
use superstep_runtime::{Bsp, Comm, Result};

use super::config::TeamConfig;
use super::elimination::Candidate;
use super::file::Tuned;
use super::search::{Runnable, SearchResult, find_fastest};
use super::settings::{check_name, variable};
use super::team_entries::TeamEntries;
use crate::Algorithm;
use crate::model::{Layout, ModelParameters};

/// The name of an empty superstep among the operations.
pub const SYNC: &str = "sync";

/// Beyond this, one rank's messages in a round cost more than another round would.
const LARGEST_RADIX: usize = 64;

/// A way to end a superstep.
#[derive(Clone, Copy, PartialEq)]
pub struct SyncChoice(SyncPlan);

impl SyncChoice {
    /// The algorithms there are.
    pub const NAMES: [&str; 3] = ["bruck", "tree", "shared"];

    /// The plan that `comm`'s supersteps follow.
    pub fn of(comm: &Comm) -> SyncChoice {
        SyncChoice(comm.sync_plan())
    }

    /// The plan that `algorithm` names. Its degree is the radix.
    pub fn forced(algorithm: &Algorithm) -> Option<SyncChoice> {
        SyncChoice::named(&algorithm.name, algorithm.degree)
    }

    /// Makes `comm`'s supersteps follow this plan. All its ranks must do so between the same two.
    pub fn adopt(self, comm: &Comm) {
        comm.set_sync_plan(self.0);
    }

    fn named(name: &str, radix: Option<usize>) -> Option<SyncChoice> {
        let radix = radix.unwrap_or(4);
        match name {
            "bruck" => Some(SyncChoice(SyncPlan::Messages(SyncPattern::Bruck { radix }))),
            "tree" => Some(SyncChoice(SyncPlan::Messages(SyncPattern::Tree { radix }))),
            "shared" => Some(SyncChoice(SyncPlan::Shared)),
            _ => None,
        }
    }

    fn of_entry(entry: &Tuned) -> Option<SyncChoice> {
        SyncChoice::named(&entry.algorithm, entry.degree)
    }

    /// The algorithm's name.
    pub fn name(self) -> &'static str {
        match self.0 {
            SyncPlan::Messages(SyncPattern::Bruck { .. }) => "bruck",
            SyncPlan::Messages(SyncPattern::Tree { .. }) => "tree",
            SyncPlan::Shared => "shared",
        }
    }

    /// The most ranks that meet in one step, if it has steps.
    pub fn radix(self) -> Option<usize> {
        match self.0 {
            SyncPlan::Messages(SyncPattern::Bruck { radix } | SyncPattern::Tree { radix }) => {
                Some(radix)
            }
            SyncPlan::Shared => None,
        }
    }

    /// The algorithms that are worth trying on `layout`. Any can be forced on any.
    pub fn names_for(layout: &Layout) -> &'static [&'static str] {
        &SyncChoice::NAMES[..if layout.can_publish() { 3 } else { 2 }]
    }
}

impl fmt::Display for SyncChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.radix().map_or(Ok(()), |radix| write!(f, " (degree {radix})"))
    }
}

impl Candidate for SyncChoice {
    fn algorithm(&self) -> &'static str {
        self.name()
    }
}

impl Runnable for Bsp {
    type Candidate = SyncChoice;

    fn degree_and_chunk(plan: SyncChoice) -> (Option<usize>, Option<usize>) {
        (plan.radix(), None)
    }

    fn run(&mut self, _: &Comm, plan: SyncChoice) -> impl Future<Output = Result<()>> + Send {
        plan.adopt(self);
        self.sync()
    }
}

/// Times the plans on supersteps of its own. `comm` must be private to the search.
pub(super) async fn search(
    comm: &Comm,
    config: &TeamConfig,
    parameters: &ModelParameters,
) -> Result<SearchResult> {
    let bsp = Bsp::new(comm);
    let radices = [2, 3, 4, 8, 16, 32, LARGEST_RADIX].map(|radix| radix.min(comm.size().max(2)));
    let plans = SyncChoice::names_for(&config.layout)
        .iter()
        .flat_map(|name| radices.map(|radix| SyncChoice::named(name, Some(radix))));
    let initial = [SyncChoice::of(&bsp)].into_iter().chain(plans.flatten()).collect();
    let result = find_fastest(comm, config, parameters, bsp, initial, |_| Vec::new()).await?;
    result.remember(comm, config.target.key_without_arguments(SYNC));
    Ok(result)
}

/// The plan that the settings or the file ask for, and why.
pub(super) fn asked_for(
    config: &TeamConfig,
    entries: &TeamEntries,
    exact_only: bool,
) -> Result<Option<(SyncChoice, String)>, String> {
    if let Some(plan) = config.settings.forced.get(SYNC).and_then(SyncChoice::forced) {
        return Ok(Some((plan, format!("forced by {}", variable(SYNC)))));
    }
    if let Some((_, rule)) = entries.rule(SYNC, 0) {
        check_name(SYNC, &rule.algorithm)
            .map_err(|cause| format!("a [[force]] of the tuning file: {cause}"))?;
        let plan = SyncChoice::named(&rule.algorithm, rule.degree);
        return Ok(plan.map(|plan| (plan, "forced by the tuning file".to_owned())));
    }
    let key = config.target.key_without_arguments(SYNC);
    let usable = |entry| {
        SyncChoice::of_entry(entry)
            .filter(|plan| SyncChoice::names_for(&config.layout).contains(&plan.name()))
    };
    let exact = entries.exact(&key).find_map(usable).map(|plan| (plan, "from the tuning file"));
    let close = entries.close(&key).find_map(usable).filter(|_| !exact_only);
    let close = close.map(|plan| (plan, "from the tuning file's closest entry"));
    Ok(exact.or(close).map(|(plan, why)| (plan, why.to_owned())))
}

/// The plan that a search of this run finds or has found, and why.
pub(super) async fn searched(
    comm: &Comm,
    config: &TeamConfig,
    parameters: &ModelParameters,
) -> Result<Option<(SyncChoice, String)>> {
    let result =
        match SearchResult::recall(comm, &config.target.key_without_arguments(SYNC)).await? {
            Some(result) => result,
            None => search(comm, config, parameters).await?,
        };
    Ok(SyncChoice::named(&result.algorithm, result.degree).map(|plan| (plan, result.explanation())))
}
