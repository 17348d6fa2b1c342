//! The latest choice for each operation. Most programs repeat their calls, and this finds a choice
//! again with no lock and no hashing.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::model::{Case, Operation};
use crate::table::Choice;
use crate::toolkit::InFlight;

/// A team makes its calls one at a time, so the fields of an entry always belong together.
#[derive(Default)]
pub(crate) struct LatestChoices([Entry; Operation::ALL.len()]);

#[derive(Default)]
struct Entry {
    /// 0 if there is no choice.
    fingerprint: AtomicU64,
    /// Its place in the operation's table.
    algorithm: AtomicUsize,
    degree: AtomicUsize,
    chunk: AtomicUsize,
    in_flight: AtomicUsize,
}

impl LatestChoices {
    /// The choice for the case with this [`fingerprint`](Case::fingerprint), if nothing is forced.
    #[inline]
    pub fn get(&self, operation: Operation, fingerprint: u64) -> Option<Choice> {
        let entry = &self.0[operation as usize];
        (entry.fingerprint.load(Relaxed) == fingerprint).then(|| Choice {
            algorithm: &operation.algorithms()[entry.algorithm.load(Relaxed)],
            degree: entry.degree.load(Relaxed),
            chunk: entry.chunk.load(Relaxed),
            in_flight: InFlight(entry.in_flight.load(Relaxed)),
        })
    }

    pub(super) fn set(&self, case: &Case, choice: Choice) {
        let mut table = case.operation.algorithms().iter();
        let Some(place) = table.position(|entry| entry == choice.algorithm) else { return };
        let entry = &self.0[case.operation as usize];
        entry.algorithm.store(place, Relaxed);
        entry.degree.store(choice.degree, Relaxed);
        entry.chunk.store(choice.chunk, Relaxed);
        entry.in_flight.store(choice.in_flight.0, Relaxed);
        entry.fingerprint.store(case.fingerprint(), Relaxed);
    }

    pub(super) fn clear(&self) {
        for entry in &self.0 {
            entry.fingerprint.store(0, Relaxed);
        }
    }
}
