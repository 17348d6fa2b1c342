//! Times an operation's algorithms, degrees and chunks on scratch buffers.

use serde::{Deserialize, Serialize};
use superstep_runtime::raw::sorting;
use superstep_runtime::{Comm, Result};

use super::agree;
use super::config::TeamConfig;
use super::elimination::{Candidate, Elimination};
use super::file::{Contents, Tuned, TuningKey};
use super::rank_cache::RankCache;
use super::size::show_time;
use crate::api::Trial;
use crate::model::{Case, ModelParameters, Operation};
use crate::table::{Choice, candidates, cheapest};

/// Longer vectors are timed at this size, beyond which the ranking hardly changes.
const LARGEST_TRIAL: usize = 8 << 20;

/// An algorithm whose predicted time is this many times the best is not timed.
const MOST_PREDICTED_RATIO: f64 = 5.0;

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
    /// How many candidates ran.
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

    /// Keeps the result for the rest of the run, and for whoever saves.
    pub(super) fn remember(&self, comm: &Comm, key: TuningKey) {
        if comm.rank() != 0 {
            return;
        }
        RankCache::with(comm, |cache| cache.results.insert(key.clone(), self.clone()));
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
        RankCache::record(comm, found);
    }

    /// What rank 0 remembers for `key` from another team.
    pub(super) async fn recall(comm: &Comm, key: &TuningKey) -> Result<Option<SearchResult>> {
        agree::share(comm, || RankCache::with(comm, |cache| cache.results.get(key).cloned())).await
    }
}

/// Runs one candidate of a search once.
pub(super) trait Runnable: Send {
    type Candidate: Candidate + std::fmt::Display + Send;

    fn degree_and_chunk(candidate: Self::Candidate) -> (Option<usize>, Option<usize>);

    fn run(
        &mut self,
        comm: &Comm,
        candidate: Self::Candidate,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// Times each run as the benchmarks do: from a barrier until the slowest rank returns.
pub(super) async fn find_fastest<T: Runnable>(
    comm: &Comm,
    config: &TeamConfig,
    parameters: &ModelParameters,
    mut runnable: T,
    initial: Vec<T::Candidate>,
    neighbours: impl Fn(T::Candidate) -> Vec<T::Candidate> + Send,
) -> Result<SearchResult> {
    let barrier = Case::new(Operation::Barrier, 0);
    let barrier_choice = cheapest(&barrier, &config.layout, parameters);
    let mut barrier = Trial::new(&barrier, comm.size());
    let default = initial[0].to_string();
    let mut elimination = Elimination::new(initial, neighbours, config.simulated);

    barrier.run(comm, barrier_choice).await?;
    let (began, mut spent, mut budget) = (comm.time(), 0.0, f64::INFINITY);
    while let Some((candidate, _)) =
        elimination.next().filter(|(_, expected)| spent + expected <= budget)
    {
        barrier.run(comm, barrier_choice).await?;
        let start = comm.time();
        runnable.run(comm, candidate).await?;
        let mut times = [comm.time() - start, comm.time() - began];
        agree::maximum(comm, &mut times).await?;
        elimination.record(times[0]);
        spent = times[1];
        budget = match config.settings.budget {
            Some(seconds) => seconds,
            None if config.simulated => f64::INFINITY,
            None => (BUDGET_RUNS * elimination.model_choice_seconds())
                .clamp(BUDGET_SECONDS.0, BUDGET_SECONDS.1),
        };
    }

    let fastest = elimination.finish();
    let (degree, chunk) = T::degree_and_chunk(fastest.winner);
    Ok(SearchResult {
        algorithm: fastest.winner.algorithm().to_owned(),
        degree,
        chunk,
        best: fastest.winner.to_string(),
        best_seconds: fastest.seconds,
        default,
        default_seconds: fastest.model_choice_seconds,
        tried: fastest.tried,
    })
}

impl Candidate for Choice {
    fn algorithm(&self) -> &'static str {
        self.algorithm.name
    }
}

impl Runnable for Trial {
    type Candidate = Choice;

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
    config: &TeamConfig,
    parameters: &ModelParameters,
    case: &Case,
) -> Result<Option<SearchResult>> {
    let layout = &config.layout;
    let trial = Case { bytes: case.bytes.min(LARGEST_TRIAL), ..*case };
    let model_choice = cheapest(case, layout, parameters);
    let cost = |choice: &Choice| choice.cost(&trial, layout, parameters);
    if config.settings.budget.is_some_and(|budget| 2.0 * cost(&model_choice) > budget) {
        return Ok(None);
    }
    let mut all = candidates(case, layout, parameters);
    sorting::sort_by(&mut all, |one, other| cost(one).total_cmp(&cost(other)));
    let mut initial = vec![model_choice];
    for choice in
        all.iter().take_while(|choice| cost(choice) <= MOST_PREDICTED_RATIO * cost(&model_choice))
    {
        if initial.iter().all(|other| other.algorithm != choice.algorithm) {
            initial.push(*choice);
        }
    }
    let scratch = Trial::new(&trial, comm.size());
    let result =
        find_fastest(comm, config, parameters, scratch, initial, |at| neighbours(&all, at)).await?;
    result.remember(comm, config.target.key(case));
    Ok(Some(result))
}

/// The two nearest degrees and chunks on either side. One on each side would do if times
/// changed smoothly.
fn neighbours(all: &[Choice], at: Choice) -> Vec<Choice> {
    /// The value that stays fixed, and the one that varies.
    type Axis = fn(&Choice) -> (usize, usize);
    let axes: [Axis; 2] =
        [|choice| (choice.degree, choice.chunk), |choice| (choice.chunk, choice.degree)];
    let mut found = Vec::new();
    for axis in axes {
        let mut line: Vec<Choice> = (all.iter().copied())
            .filter(|choice| choice.algorithm == at.algorithm && axis(choice).0 == axis(&at).0)
            .collect();
        sorting::sort_by_key(&mut line, axis);
        let index = line.partition_point(|choice| axis(choice) < axis(&at));
        found.extend(line.into_iter().take(index + 3).skip(index.saturating_sub(2)));
    }
    found
}
