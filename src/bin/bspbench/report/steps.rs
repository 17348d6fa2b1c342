//! Joins the ranks' records of each superstep or collective into its BSP cost.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::bins::Bins;
use super::trace::{Category, TraceEvent};

/// Distinct labels past this many share one row.
const MOST_KINDS: usize = 200;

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
    /// Steps that some of their ranks have yet to report, and how many have.
    open: BTreeMap<(u64, bool, u64), (usize, StepKind, StepCost)>,
}

impl Steps {
    pub fn add(&mut self, event: &TraceEvent) {
        let call = &event.args;
        let key = (call.team, event.cat == Category::Superstep, call.number);
        let first = || (0, (call.label.clone(), event.name.clone()), StepCost::default());
        let (reported, _, cost) = self.open.entry(key).or_insert_with(first);
        *reported += 1;
        cost.w = cost.w.max(call.compute_us);
        cost.h = cost.h.max(call.bytes_in).max(call.bytes_out);
        cost.mean_w += call.compute_us;
        cost.measured += call.compute_us + event.dur;
        if *reported >= call.team_size {
            let step = self.open.remove(&key).expect("it was just entered");
            self.count(step);
        }
    }

    /// Counts the steps whose records a failure has left incomplete.
    pub fn close(&mut self) {
        for step in std::mem::take(&mut self.open).into_values() {
            self.count(step);
        }
    }

    fn count(&mut self, (ranks, mut kind, mut cost): (usize, StepKind, StepCost)) {
        cost.steps = 1.0;
        cost.mean_w /= ranks as f64;
        cost.measured /= ranks as f64;
        let index = self.in_order.reach(self.total.steps);
        self.in_order.sums[index] += cost;
        self.total += cost;
        if self.by_kind.len() >= MOST_KINDS && !self.by_kind.contains_key(&kind) {
            kind = ("(further labels)".into(), String::new());
        }
        *self.by_kind.entry(kind).or_default() += cost;
    }
}
