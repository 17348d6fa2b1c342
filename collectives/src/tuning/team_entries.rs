//! The entries of a tuning file that apply to one team.

use std::num::NonZeroUsize;

use superstep_runtime::raw::sorting;

use super::file::{Contents, Measured, Rule, Tuned, TuningKey};
use crate::machine::Target;

/// An entry is close if its size, its hosts and its ranks a host are each within this many
/// doublings.
const MOST_DOUBLINGS: f64 = 2.0;

/// Sizes up to this class all cost about the same.
const SHORT_CLASS: u32 = 6;

/// The entries for one machine. Those for one host say nothing about several, nor the reverse.
#[derive(Debug, Default)]
pub(crate) struct TeamEntries {
    /// Latest first.
    rules: Vec<Rule>,
    /// Latest first.
    tuned: Vec<Tuned>,
    pub parameters: Measured,
}

impl TeamEntries {
    pub fn new(contents: &Contents, target: &Target) -> TeamEntries {
        let here = |machine: &Option<String>| machine.as_ref().is_none_or(|m| *m == target.machine);
        let alike = |hosts: NonZeroUsize| (hosts.get() > 1) == target.crosses_hosts();
        let distance = |entry: &&Measured| {
            let hosts = entry.hosts.map_or(0.0, |hosts| doublings(hosts, target.hosts));
            hosts
                + entry.ranks_per_host.map_or(0.0, |ranks| doublings(ranks, target.ranks_per_host))
        };
        let mut measured: Vec<&Measured> = (contents.parameters.iter().rev())
            .filter(|entry| here(&entry.machine) && entry.hosts.is_none_or(alike))
            .collect();
        sorting::sort_by(&mut measured, |one, other| distance(one).total_cmp(&distance(other)));
        let (any, same_shape) = (measured.iter(), measured.iter().filter(|e| distance(e) == 0.0));
        let parameters = Measured {
            alpha: any.clone().find_map(|entry| entry.alpha),
            beta: any.clone().find_map(|entry| entry.beta),
            r: any.clone().find_map(|entry| entry.r),
            g: same_shape.clone().find_map(|entry| entry.g),
            l: same_shape.clone().find_map(|entry| entry.l),
            n_half: same_shape.clone().find_map(|entry| entry.n_half),
            ..Measured::default()
        };
        let tuned = contents.choice.iter().rev();
        TeamEntries {
            rules: contents
                .force
                .iter()
                .rev()
                .filter(|rule| here(&rule.machine))
                .cloned()
                .collect(),
            tuned: tuned
                .filter(|e| e.machine == target.machine && alike(e.hosts))
                .cloned()
                .collect(),
            parameters,
        }
    }

    /// The rule in force, and its index among the rules.
    pub fn rule(&self, operation: &str, bytes: usize) -> Option<(usize, &Rule)> {
        let mut rules = self.rules.iter().enumerate();
        rules.find(|(_, rule)| rule.covers(bytes) && rule.operation == operation)
    }

    /// Whether one rule covers every size of `key`'s class.
    pub fn forces(&self, key: &TuningKey) -> bool {
        let largest = 1usize.checked_shl(key.size_class).unwrap_or(usize::MAX);
        (self.rules.iter().filter(|rule| rule.operation == key.operation))
            .any(|rule| rule.covers(largest) && rule.covers(largest / 2 + 1))
    }

    /// The entries for `key` itself.
    pub fn exact(&self, key: &TuningKey) -> impl Iterator<Item = &Tuned> {
        self.tuned.iter().filter(|entry| entry.operation == key.operation && entry.key() == *key)
    }

    /// The entries that are close to `key`, closest first.
    pub fn close(&self, key: &TuningKey) -> impl Iterator<Item = &Tuned> {
        let mut close: Vec<(f64, &Tuned)> = (self.tuned.iter())
            .filter(|entry| entry.operation == key.operation)
            .filter_map(|entry| Some((distance(&entry.key(), key)?, entry)))
            .collect();
        sorting::sort_by(&mut close, |one, other| one.0.total_cmp(&other.0));
        close.into_iter().map(|(_, entry)| entry)
    }
}

fn doublings(one: NonZeroUsize, other: NonZeroUsize) -> f64 {
    (one.get() as f64 / other.get() as f64).log2().abs()
}

fn distance(entry: &TuningKey, key: &TuningKey) -> Option<f64> {
    let class = |key: &TuningKey| key.size_class.max(SHORT_CLASS);
    let apart = [
        f64::from(class(entry).abs_diff(class(key))),
        doublings(entry.hosts, key.hosts),
        doublings(entry.ranks_per_host, key.ranks_per_host),
    ];
    let differences = [
        (entry.commutative != key.commutative, 0.5),
        (entry.blocking != key.blocking, 0.1),
        (entry.in_place != key.in_place, 0.1),
    ];
    let flags: f64 = differences.iter().filter(|flag| flag.0).map(|flag| flag.1).sum();
    let tie_break = 0.01 * f64::from(entry.size_class.abs_diff(key.size_class));
    let close = entry.reproducible == key.reproducible
        && apart.iter().all(|&distance| distance <= MOST_DOUBLINGS);
    close.then(|| apart.iter().sum::<f64>() + flags + tie_break)
}
