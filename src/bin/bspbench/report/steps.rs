//! Joins the ranks' records of each superstep or collective into its BSP cost.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::bins::Bins;
use super::trace::{Category, TraceEvent};

/// Distinct labels past this many share one row.
const MOST_KINDS: usize = 200;
const FURTHER: &str = "(further labels)";

/// The sum of some steps. Times are microseconds.
#[derive(Clone, Copy, Default)]
pub struct StepCost {
    pub steps: f64,
    /// The longest computation of any rank.
    pub w: f64,
    /// The mean computation.
    pub mean_w: f64,
    /// The most bytes into or out of any rank.
    pub h: f64,
    /// The mean over ranks of the time from the end of the step before to the end of this one.
    pub measured: f64,
}

impl AddAssign for StepCost {
    fn add_assign(&mut self, other: StepCost) {
        self.steps += other.steps;
        self.w += other.w;
        self.mean_w += other.mean_w;
        self.h += other.h;
        self.measured += other.measured;
    }
}

/// The parameters of the BSP model, in microseconds and microseconds a byte.
#[derive(Clone, Copy, Default)]
pub struct BspModel {
    pub l: f64,
    pub g: f64,
}

impl BspModel {
    /// The prediction's three terms: w, g·h and L.
    pub fn terms(self, cost: &StepCost) -> [f64; 3] {
        [cost.w, self.g * cost.h, self.l * cost.steps]
    }

    pub fn predict(self, cost: &StepCost) -> f64 {
        self.terms(cost).iter().sum()
    }
}

/// A label and an operation.
pub type StepKind = (String, String);

#[derive(Default)]
pub struct Steps {
    /// In the order in which their last ranks reported them.
    pub in_order: Bins<StepCost, 160>,
    pub by_kind: BTreeMap<StepKind, StepCost>,
    pub total: StepCost,
    /// By rank, its computation under each label since its last step.
    computed: BTreeMap<usize, BTreeMap<String, f64>>,
    /// By label and then by rank, what belongs to no step.
    between: BTreeMap<String, BTreeMap<usize, Between>>,
    /// Steps that some of their ranks have yet to report, and how many have.
    open: BTreeMap<(u64, bool, u64), (usize, StepKind, StepCost)>,
}

/// A rank's messages, and its computation under another label than that of the next step.
#[derive(Default)]
struct Between {
    computing: f64,
    waiting: f64,
    bytes_out: f64,
    bytes_in: f64,
}

/// The entry for `label`, or the one that further labels share.
fn by_label<'a, T: Default>(map: &'a mut BTreeMap<String, T>, label: &str) -> &'a mut T {
    let label = if map.len() < MOST_KINDS || map.contains_key(label) { label } else { FURTHER };
    map.entry(label.to_owned()).or_default()
}

impl Steps {
    pub fn add_computation(&mut self, event: &TraceEvent) {
        let label = if event.name == "compute" { "" } else { &event.name };
        *by_label(self.computed.entry(event.pid).or_default(), label) += event.dur;
    }

    pub fn add_wait(&mut self, event: &TraceEvent) {
        let between = self.between(&event.args.label, event.pid);
        between.waiting += if event.tid == 0 { event.dur } else { 0.0 };
        between.bytes_out += event.args.bytes_out;
        between.bytes_in += event.args.bytes_in;
    }

    fn between(&mut self, label: &str, rank: usize) -> &mut Between {
        by_label(&mut self.between, label).entry(rank).or_default()
    }

    /// Books what `rank` has computed under other labels than `kept`, and returns how much that is.
    fn set_aside(&mut self, rank: usize, kept: Option<&str>) -> f64 {
        let mut computed = self.computed.remove(&rank).unwrap_or_default();
        kept.map(|label| computed.remove(if label == "compute" { "" } else { label }));
        computed.iter().for_each(|(label, time)| self.between(label, rank).computing += time);
        computed.values().sum()
    }

    pub fn add(&mut self, event: &TraceEvent) {
        let call = &event.args;
        let aside = if event.tid == 0 { self.set_aside(event.pid, Some(&call.label)) } else { 0.0 };
        let computed = (call.compute_us - aside).max(0.0);
        let key = (call.team, event.cat == Category::Superstep, call.number);
        let first = || (0, (call.label.clone(), event.name.clone()), StepCost::default());
        let (reported, _, cost) = self.open.entry(key).or_insert_with(first);
        *reported += 1;
        cost.w = cost.w.max(computed);
        cost.h = cost.h.max(call.bytes_in).max(call.bytes_out);
        cost.mean_w += computed;
        cost.measured += computed + event.dur;
        if *reported >= call.team_size {
            let step = self.open.remove(&key).expect("it was just entered");
            self.count(step);
        }
    }

    /// Counts the steps whose records a failure has left incomplete, and what lies between steps.
    pub fn close(&mut self, ranks: usize) {
        for step in std::mem::take(&mut self.open).into_values() {
            self.count(step);
        }
        for rank in Vec::from_iter(self.computed.keys().copied()) {
            self.set_aside(rank, None);
        }
        for (label, by_rank) in std::mem::take(&mut self.between) {
            let mut cost = StepCost::default();
            for between in by_rank.values() {
                cost.w = cost.w.max(between.computing);
                cost.h = cost.h.max(between.bytes_out).max(between.bytes_in);
                cost.mean_w += between.computing / ranks as f64;
                cost.measured += (between.computing + between.waiting) / ranks as f64;
            }
            let has_waits = by_rank.values().any(|between| between.waiting > 0.0) || cost.h > 0.0;
            self.add_row((label, if has_waits { "messages" } else { "computation" }.into()), cost);
        }
    }

    fn count(&mut self, (ranks, kind, mut cost): (usize, StepKind, StepCost)) {
        cost.steps = 1.0;
        cost.mean_w /= ranks as f64;
        cost.measured /= ranks as f64;
        let index = self.in_order.reach(self.total.steps);
        self.in_order.sums[index] += cost;
        self.add_row(kind, cost);
    }

    fn add_row(&mut self, mut kind: StepKind, cost: StepCost) {
        self.total += cost;
        if self.by_kind.len() >= MOST_KINDS && !self.by_kind.contains_key(&kind) {
            kind = (FURTHER.into(), String::new());
        }
        *self.by_kind.entry(kind).or_default() += cost;
    }
}
