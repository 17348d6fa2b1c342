//! The choice itself: a pure function of values that all ranks share.

use std::fmt::Write;

use super::book::Book;
use super::context::Context;
use super::file::Tuned;
use super::search::SearchResult;
use super::settings::{check_name, variable};
use super::size::{show_size, show_time};
use crate::Algorithm;
use crate::machine::ObservedLink;
use crate::model::{Case, ModelParameters, Order};
use crate::table::{Choice, candidates, cheapest};

/// Elements up to this size are cut into chunks and blocks as freely as numbers are.
pub(super) const SMALL_ELEMENT: usize = 256;

/// All that a choice rests on.
pub(super) struct Facts<'a> {
    pub context: &'a Context,
    pub book: &'a Book,
    pub observed: Option<ObservedLink>,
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

/// Whether a race on numbers in even blocks says anything about `case`.
pub(super) fn is_tunable(case: &Case) -> bool {
    !case.uneven && case.element <= SMALL_ELEMENT
}

/// An algorithm from a file or a search.
pub(super) fn stored(name: &str, degree: Option<usize>, chunk: Option<usize>) -> Algorithm {
    Algorithm { name: name.to_owned().into(), degree, chunk }
}

impl<'a> Facts<'a> {
    /// The choice for all sizes that [`rounded`] takes to the same one.
    pub fn decide(&self, case: &Case, forced: Option<&Algorithm>) -> Result<Choice, String> {
        let machine = self.context.machine(self.book, self.observed);
        let (choice, reason) = self.choose(case, forced, &machine)?;
        self.context.explain(|| self.explanation(case, choice, &reason, &machine));
        Ok(choice)
    }

    fn choose(
        &self,
        case: &Case,
        forced: Option<&Algorithm>,
        machine: &ModelParameters,
    ) -> Result<(Choice, Reason<'a>), String> {
        let Context { settings, layout, site, .. } = self.context;
        let (operation, rounded) = (case.operation.name(), rounded(case));
        let resolve = |algorithm: &Algorithm| algorithm.resolve(&rounded, layout, machine);
        if let Some(algorithm) = forced {
            return Ok((resolve(algorithm)?, Reason::Call));
        }
        // A variable or a rule speaks for a whole program, so it yields where it would be wrong.
        let yielding = |algorithm: &Algorithm| {
            let skipped = |cause: &String| self.context.explain(|| format!("not forced: {cause}"));
            resolve(algorithm).inspect_err(skipped).ok()
        };
        if let Some(choice) = settings.forced.get(operation).and_then(yielding) {
            return Ok((choice, Reason::Variable));
        }
        if let Some((_, rule)) = self.book.rule(operation, case.bytes) {
            check_name(operation, &rule.algorithm)
                .map_err(|cause| format!("a [[force]] of the tuning file: {cause}"))?;
            if let Some(choice) = yielding(&stored(&rule.algorithm, rule.degree, rule.chunk)) {
                return Ok((choice, Reason::Rule));
            }
        }
        if let Some(outcome) = self.searched
            && let Ok(choice) = resolve(&stored(&outcome.algorithm, outcome.degree, outcome.chunk))
        {
            return Ok((choice, Reason::Search(outcome)));
        }
        if is_tunable(case) {
            let key = site.key(case);
            let usable = |entry: &'a Tuned| {
                // A chunk that held the entry's whole vector says nothing about a longer one.
                let chunk = entry.chunk.filter(|&chunk| chunk < entry.bytes || chunk >= case.bytes);
                Some((resolve(&stored(&entry.algorithm, entry.degree, chunk)).ok()?, entry))
            };
            if let Some((choice, entry)) = self.book.exact(&key).find_map(usable) {
                return Ok((choice, Reason::Entry { entry, exact: true }));
            }
            // What won at another size may need too much memory at this one.
            let sensible = |(choice, _): &(Choice, _)| {
                let frugal = candidates(&rounded, layout);
                !choice.algorithm.automatic
                    || frugal.iter().any(|c| c.algorithm == choice.algorithm)
            };
            if let Some((choice, entry)) = self.book.close(&key).filter_map(usable).find(sensible) {
                return Ok((choice, Reason::Entry { entry, exact: false }));
            }
        }
        Ok((cheapest(&rounded, layout, machine), Reason::Model))
    }

    fn explanation(
        &self,
        case: &Case,
        choice: Choice,
        why: &Reason,
        machine: &ModelParameters,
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
            Reason::Search(outcome) => outcome.explanation(),
            Reason::Model => self.prediction(&rounded(case), choice, machine),
        };
        let mut line = case.operation.name().to_owned();
        if case.bytes > 0 {
            write!(line, " of {}", show_size(case.bytes)).unwrap();
        }
        let traits = [
            (case.order == Order::Rank, ", in rank order"),
            (case.order == Order::Sequential, ", reproducible"),
            (case.uneven, ", uneven"),
            (case.counts_at_root, ", counts at the root"),
            (!case.blocking, ", non-blocking"),
        ];
        line.extend(traits.iter().filter(|(holds, _)| *holds).map(|(_, words)| *words));
        format!("{line}: {choice}; {why}")
    }

    fn prediction(&self, case: &Case, choice: Choice, machine: &ModelParameters) -> String {
        let Context { settings, layout, site, .. } = self.context;
        let cost = |choice: &Choice| choice.cost(case, layout, machine);
        let mut line = format!("by the model: {}", show_time(cost(&choice)));
        let rivals =
            candidates(case, layout).into_iter().filter(|c| c.algorithm != choice.algorithm);
        if let Some(rival) = rivals.min_by(|one, other| cost(one).total_cmp(&cost(other))) {
            write!(line, ", against {} for {rival}", show_time(cost(&rival))).unwrap();
        }
        let (alpha, beta) = match site.crosses_hosts() {
            true => (machine.alpha, machine.beta),
            false => (machine.overhead, machine.copy),
        };
        let source = |set: bool, filed: Option<f64>| match (set, filed, self.observed) {
            (true, ..) => "set",
            (_, Some(_), _) => "from the file",
            (.., Some(_)) => "measured",
            _ => "assumed",
        };
        let paced = settings.paced_rate.is_some_and(|rate| beta == 1.0 / rate);
        format!(
            "{line} (α {} {}, 1/β {:.1} MB/s {})",
            show_time(alpha),
            source(settings.round_trip.is_some(), self.book.parameters.alpha),
            1e-6 / beta,
            source(paced, self.book.parameters.beta)
        )
    }
}

/// `case` at the next of four sizes a doubling, so that a program whose sizes vary asks the model
/// seldom. The size class stays the same.
pub(super) fn rounded(case: &Case) -> Case {
    let up = |bytes: usize| {
        let step = 1 << bytes.checked_ilog2().unwrap_or(0).saturating_sub(2);
        bytes.next_multiple_of(step)
    };
    let element = if case.element <= SMALL_ELEMENT { case.element } else { up(case.element) };
    Case { bytes: up(case.bytes), element, ..*case }
}
