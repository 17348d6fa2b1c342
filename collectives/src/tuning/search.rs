//! Races an operation's algorithms, degrees and chunks on scratch buffers.

use serde::{Deserialize, Serialize};
use superstep_runtime::{Comm, Result};

use super::agree;
use super::context::Context;
use super::file::{Contents, Key, Tuned};
use super::memory::Memory;
use super::race::{Race, Runner};
use super::size::show_time;
use crate::api::Trial;
use crate::model::{Case, ModelParameters, Operation};
use crate::table::{Choice, candidates, cheapest};

/// Longer vectors are raced at this size, where the ranking has settled.
const LARGEST_TRIAL: usize = 8 << 20;

/// An algorithm whose predicted time is this many times the best is not raced.
const HOPELESS: f64 = 5.0;

/// Unless a budget is set, a search may take as long as this many runs of the model's choice,
/// within these seconds.
const BUDGET_RUNS: f64 = 24.0;
const BUDGET_SECONDS: (f64, f64) = (0.35, 10.0);

/// What a search found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SearchResult {
    pub(crate) algorithm: String,
    pub(crate) degree: Option<usize>,
    pub(crate) chunk: Option<usize>,
    /// The winner, for people.
    pub best: String,
    /// Its median time.
    pub best_seconds: f64,
    /// The model's choice, for people.
    pub default: String,
    /// Its median time.
    pub default_seconds: f64,
    /// How many variants ran.
    pub tried: usize,
}

impl SearchResult {
    pub(super) fn explanation(&self) -> String {
        let (tried, best) = (self.tried, show_time(self.best_seconds));
        if self.best == self.default {
            return format!("searched: {best}, the fastest of {tried} and the model's choice");
        }
        let (default, time) = (&self.default, show_time(self.default_seconds));
        format!(
            "searched: {best}, the fastest of {tried}, against {time} for the model's {default}"
        )
    }

    /// Keeps the outcome for the rest of the run, and for whoever saves.
    pub(super) fn remember(&self, comm: &Comm, key: Key) {
        if comm.rank() != 0 {
            return;
        }
        Memory::with(comm, |memory| memory.outcomes.insert(key.clone(), self.clone()));
        let mut found = Contents::default();
        found.choice.push(Tuned {
            bytes: if key.size_class == 0 { 0 } else { 1 << key.size_class },
            machine: key.machine,
            hosts: key.hosts,
            ranks_per_host: key.ranks_per_host,
            operation: key.operation,
            commutative: key.commutative,
            blocking: key.blocking,
            in_place: key.in_place,
            reproducible: key.reproducible,
            algorithm: self.algorithm.clone(),
            degree: self.degree,
            chunk: self.chunk,
            microseconds: Some(self.best_seconds * 1e6),
        });
        Memory::record(comm, found);
    }

    /// What rank 0 remembers for `key` from another team.
    pub(super) async fn recall(comm: &Comm, key: &Key) -> Result<Option<SearchResult>> {
        agree::share(comm, || Memory::with(comm, |memory| memory.outcomes.get(key).cloned())).await
    }
}

/// Something to race, and the means to run it once.
pub(super) trait Track: Send {
    type Runner: Runner + std::fmt::Display + Send;

    fn degree_and_chunk(runner: Self::Runner) -> (Option<usize>, Option<usize>);

    fn run(&mut self, comm: &Comm, runner: Self::Runner)
    -> impl Future<Output = Result<()>> + Send;
}

/// Times each run as the benchmarks do: from a barrier until the slowest rank returns.
pub(super) async fn race<T: Track>(
    comm: &Comm,
    context: &Context,
    machine: &ModelParameters,
    mut track: T,
    field: Vec<T::Runner>,
    neighbours: impl Fn(T::Runner) -> Vec<T::Runner> + Send,
) -> Result<SearchResult> {
    let barrier = Case::new(Operation::Barrier, 0);
    let barrier_choice = cheapest(&barrier, &context.layout, machine);
    let mut barrier = Trial::new(&barrier, comm.size());
    let default = field[0].to_string();
    let mut race = Race::new(field, neighbours, context.simulated);

    barrier.run(comm, barrier_choice).await?;
    let (began, mut spent, mut budget) = (comm.time(), 0.0, f64::INFINITY);
    while let Some((runner, _)) = race.next().filter(|(_, expected)| spent + expected <= budget) {
        barrier.run(comm, barrier_choice).await?;
        let start = comm.time();
        track.run(comm, runner).await?;
        let mut times = [comm.time() - start, comm.time() - began];
        agree::maximum(comm, &mut times).await?;
        race.record(times[0]);
        spent = times[1];
        budget = context.settings.budget.unwrap_or(match context.simulated {
            true => f64::INFINITY,
            false => {
                (BUDGET_RUNS * race.favourite_seconds()).clamp(BUDGET_SECONDS.0, BUDGET_SECONDS.1)
            }
        });
    }

    let finish = race.finish();
    let (degree, chunk) = T::degree_and_chunk(finish.winner);
    Ok(SearchResult {
        algorithm: finish.winner.algorithm().to_owned(),
        degree,
        chunk,
        best: finish.winner.to_string(),
        best_seconds: finish.seconds,
        default,
        default_seconds: finish.favourite_seconds,
        tried: finish.tried,
    })
}

impl Runner for Choice {
    fn algorithm(&self) -> &'static str {
        self.algorithm.name
    }
}

impl Track for Trial {
    type Runner = Choice;

    fn degree_and_chunk(choice: Choice) -> (Option<usize>, Option<usize>) {
        ((choice.degree > 0).then_some(choice.degree), (choice.chunk > 0).then_some(choice.chunk))
    }

    fn run(&mut self, comm: &Comm, choice: Choice) -> impl Future<Output = Result<()>> + Send {
        Trial::run(self, comm, choice)
    }
}

/// Searches `case` on `comm`, which must be private to the search. Gives nothing if not even two
/// runs fit the budget.
pub(super) async fn search(
    comm: &Comm,
    context: &Context,
    machine: &ModelParameters,
    case: &Case,
) -> Result<Option<SearchResult>> {
    let layout = &context.layout;
    let trial = Case { bytes: case.bytes.min(LARGEST_TRIAL), ..*case };
    let favourite = cheapest(case, layout, machine);
    let cost = |choice: &Choice| choice.cost(&trial, layout, machine);
    if context.settings.budget.is_some_and(|budget| 2.0 * cost(&favourite) > budget) {
        return Ok(None);
    }
    let mut all = candidates(case, layout);
    all.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
    let mut field = vec![favourite];
    for choice in all.iter().take_while(|choice| cost(choice) <= HOPELESS * cost(&favourite)) {
        if field.iter().all(|rival| rival.algorithm != choice.algorithm) {
            field.push(*choice);
        }
    }
    let scratch = Trial::new(&trial, comm.size());
    let outcome = race(comm, context, machine, scratch, field, |at| neighbours(&all, at)).await?;
    outcome.remember(comm, context.site.key(case));
    Ok(Some(outcome))
}

/// The two nearest degrees and chunks on either side. One would do, were times smooth.
fn neighbours(all: &[Choice], at: Choice) -> Vec<Choice> {
    /// What is held, and what varies.
    type Axis = fn(&Choice) -> (usize, usize);
    let axes: [Axis; 2] =
        [|choice| (choice.degree, choice.chunk), |choice| (choice.chunk, choice.degree)];
    let mut found = Vec::new();
    for axis in axes {
        let mut line: Vec<Choice> = (all.iter().copied())
            .filter(|choice| choice.algorithm == at.algorithm && axis(choice).0 == axis(&at).0)
            .collect();
        line.sort_by_key(axis);
        let place = line.partition_point(|choice| axis(choice) < axis(&at));
        found.extend(line.into_iter().take(place + 3).skip(place.saturating_sub(2)));
    }
    found
}
