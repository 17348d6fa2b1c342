//! The choice itself: a pure function of values that all ranks share.

use std::fmt::Write;

use super::config::TeamConfig;
use super::file::Tuned;
use super::search::SearchResult;
use super::settings::{check_name, variable};
use super::size::{show_size, show_time};
use super::team_entries::TeamEntries;
use crate::Algorithm;
use crate::machine::Observation;
use crate::model::{Case, Layout, ModelParameters, Order};
use crate::table::{Choice, candidates, cheapest};

/// Elements up to this size are split into chunks and blocks as freely as numbers are.
pub(super) const SMALL_ELEMENT: usize = 256;

/// A block that has room for the longest chunk.
const LONG_BLOCK: usize = 1 << 20;

/// All that a choice depends on, besides the call.
pub(super) struct DecisionInputs<'a> {
    pub config: &'a TeamConfig,
    pub entries: &'a TeamEntries,
    pub observed: Option<Observation>,
    pub searched: Option<&'a SearchResult>,
}

enum Reason<'a> {
    Call,
    Variable,
    Rule,
    Entry { entry: &'a Tuned, exact: bool },
    Search(&'a SearchResult),
    Model,
}

/// Whether a search on numbers in even blocks says anything about `case`.
pub(super) fn is_tunable(case: &Case) -> bool {
    !case.uneven && case.element <= SMALL_ELEMENT
}

/// An algorithm from a file or a search.
pub(super) fn stored(name: &str, degree: Option<usize>, chunk: Option<usize>) -> Algorithm {
    Algorithm { name: name.to_owned().into(), degree, chunk }
}

impl<'a> DecisionInputs<'a> {
    /// The choice for all sizes that [`rounded`] takes to the same one.
    pub fn decide(&self, case: &Case, forced: Option<&Algorithm>) -> Result<Choice, String> {
        let parameters = self.config.model_parameters(self.entries, self.observed);
        let (choice, reason) = self.choose(case, forced, &parameters)?;
        self.config.explain(|| self.explanation(case, choice, &reason, &parameters));
        Ok(choice)
    }

    fn choose(
        &self,
        case: &Case,
        forced: Option<&Algorithm>,
        parameters: &ModelParameters,
    ) -> Result<(Choice, Reason<'a>), String> {
        let TeamConfig { settings, layout, target, .. } = self.config;
        let (operation, rounded) = (case.operation.name(), rounded(case, layout));
        let resolve = |algorithm: &Algorithm| algorithm.resolve(&rounded, layout, parameters);
        if let Some(algorithm) = forced {
            return Ok((resolve(algorithm)?, Reason::Call));
        }
        // A variable or a rule covers a whole program, so it is skipped for calls that it cannot serve.
        let if_applicable = |algorithm: &Algorithm| {
            let skipped = |cause: &String| self.config.explain(|| format!("not forced: {cause}"));
            resolve(algorithm).inspect_err(skipped).ok()
        };
        if let Some(choice) = settings.forced.get(operation).and_then(if_applicable) {
            return Ok((choice, Reason::Variable));
        }
        if let Some((_, rule)) = self.entries.rule(operation, case.bytes) {
            check_name(operation, &rule.algorithm)
                .map_err(|cause| format!("a [[force]] of the tuning file: {cause}"))?;
            if let Some(choice) = if_applicable(&stored(&rule.algorithm, rule.degree, rule.chunk)) {
                return Ok((choice, Reason::Rule));
            }
        }
        if let Some(result) = self.searched
            && let Ok(choice) = resolve(&stored(&result.algorithm, result.degree, result.chunk))
        {
            return Ok((choice, Reason::Search(result)));
        }
        if is_tunable(case) {
            let key = target.key(case);
            let usable = |entry: &'a Tuned| {
                // A chunk that held the entry's whole vector says nothing about a longer one.
                let chunk = entry.chunk.filter(|&chunk| chunk < entry.bytes || chunk >= case.bytes);
                Some((resolve(&stored(&entry.algorithm, entry.degree, chunk)).ok()?, entry))
            };
            if let Some((choice, entry)) = self.entries.exact(&key).find_map(usable) {
                return Ok((choice, Reason::Entry { entry, exact: true }));
            }
            // What won at another size may need too much memory at this one.
            let fits_in_memory = |(choice, _): &(Choice, _)| {
                let allowed = candidates(&rounded, layout, parameters);
                !choice.algorithm.automatic
                    || allowed.iter().any(|c| c.algorithm == choice.algorithm)
            };
            if let Some((choice, entry)) =
                self.entries.close(&key).filter_map(usable).find(fits_in_memory)
            {
                return Ok((choice, Reason::Entry { entry, exact: false }));
            }
        }
        Ok((cheapest(&rounded, layout, parameters), Reason::Model))
    }

    fn explanation(
        &self,
        case: &Case,
        choice: Choice,
        why: &Reason,
        parameters: &ModelParameters,
    ) -> String {
        let why = match why {
            Reason::Call => "forced by the call".to_owned(),
            Reason::Variable => format!("forced by {}", variable(case.operation.name())),
            Reason::Rule => "forced by the tuning file".to_owned(),
            Reason::Entry { exact: true, .. } => "from the tuning file".to_owned(),
            Reason::Entry { entry, .. } => format!(
                "from the tuning file's closest entry ({}, hosts {}, ranks a host {})",
                show_size(entry.bytes),
                entry.hosts,
                entry.ranks_per_host
            ),
            Reason::Search(result) => result.explanation(),
            Reason::Model => {
                self.prediction(&rounded(case, &self.config.layout), choice, parameters)
            }
        };
        let mut line = case.operation.name().to_owned();
        if case.bytes > 0 {
            write!(line, " of {}", show_size(case.bytes)).unwrap();
        }
        let properties = [
            (case.order == Order::Rank, ", in rank order"),
            (case.order == Order::Sequential, ", reproducible"),
            (case.uneven, ", uneven"),
            (case.has_local_counts(), ", as for blocks of 1 MiB"),
            (case.counts_at_root, ", counts at the root"),
            (!case.blocking, ", non-blocking"),
        ];
        for (holds, words) in properties {
            if holds {
                line.push_str(words);
            }
        }
        format!("{line}: {choice}; {why}")
    }

    fn prediction(&self, case: &Case, choice: Choice, parameters: &ModelParameters) -> String {
        let TeamConfig { settings, layout, target, .. } = self.config;
        let cost = |choice: &Choice| choice.cost(case, layout, parameters);
        let mut line = format!("by the model: {}", show_time(cost(&choice)));
        let others = candidates(case, layout, parameters)
            .into_iter()
            .filter(|c| c.algorithm != choice.algorithm);
        if let Some(second) = others.min_by(|one, other| cost(one).total_cmp(&cost(other))) {
            write!(line, ", against {} for {second}", show_time(cost(&second))).unwrap();
        }
        let (alpha, beta) = if target.crosses_hosts() {
            (parameters.alpha, parameters.beta)
        } else {
            (parameters.overhead, parameters.copy)
        };
        let source = |set: bool, in_file: Option<f64>| match (set, in_file, self.observed) {
            (true, ..) => "set",
            (_, Some(_), _) => "from the file",
            (.., Some(_)) => "measured",
            _ => "assumed",
        };
        let paced = settings.paced_rate.is_some_and(|rate| beta == 1.0 / rate);
        format!(
            "{line} (α {} {}, 1/β {:.1} MB/s {})",
            show_time(alpha),
            source(settings.round_trip.is_some(), self.entries.parameters.alpha),
            1e-6 / beta,
            source(paced, self.entries.parameters.beta)
        )
    }
}

/// `case` with its size rounded up to one of four per power of two, so that a program whose sizes
/// vary mostly hits the cache. The size class stays the same.
///
/// Ranks that lack one another's counts choose for long blocks, and each fits its window to its own.
pub(super) fn rounded(case: &Case, layout: &Layout) -> Case {
    if case.has_local_counts() {
        return Case { bytes: layout.ranks() * LONG_BLOCK, ..*case };
    }
    let up = |bytes: usize| {
        let step = 1 << bytes.checked_ilog2().unwrap_or(0).saturating_sub(2);
        bytes.next_multiple_of(step)
    };
    let element = if case.element <= SMALL_ELEMENT { case.element } else { up(case.element) };
    Case { bytes: up(case.bytes), element, ..*case }
}
