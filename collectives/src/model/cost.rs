//! The predicted cost of a call: its critical path, and the work of all ranks together.
//!
//! With a core for each rank the path decides. With fewer cores, the total of messages and copies
//! soon does.

use std::ops::Add;

use super::{Layout, ModelParameters};

/// On shared cores, how many times its own cost a message takes, for the switch to its receiver.
const SWITCHING: f64 = 2.5;

/// On shared cores, the fraction of the smaller of path and total work that does not overlap with
/// the larger.
const NOT_OVERLAPPED: f64 = 0.25;

/// Makes fewer messages win where the model sees no other difference.
const TIE_BREAK: f64 = 1e-12;

/// What one call takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    /// Seconds, if every rank has a core.
    path: f64,
    messages: f64,
    bytes_sent: f64,
    memory_work: f64,
    /// The most temporary memory of any rank.
    pub scratch: f64,
}

impl Cost {
    /// A critical path of this many seconds.
    pub fn path(seconds: f64) -> Cost {
        Cost { path: seconds, ..Cost::default() }
    }

    /// Adds messages of `bytes` each, counted over all ranks.
    pub fn with_messages(self, messages: f64, bytes: f64) -> Cost {
        Cost {
            messages: self.messages + messages,
            bytes_sent: self.bytes_sent + messages * bytes,
            ..self
        }
    }

    /// Adds bytes that are combined or copied in memory, counted over all ranks.
    pub fn with_memory_work(self, bytes: f64) -> Cost {
        Cost { memory_work: self.memory_work + bytes, ..self }
    }

    /// Says that a rank needs this many bytes of temporary memory.
    pub fn with_scratch(self, scratch: f64) -> Cost {
        Cost { scratch: self.scratch.max(scratch), ..self }
    }

    /// The same `count` times over.
    pub fn times(self, count: f64) -> Cost {
        let Cost { path, messages, bytes_sent, memory_work, scratch } = self;
        Cost {
            path: path * count,
            messages: messages * count,
            bytes_sent: bytes_sent * count,
            memory_work: memory_work * count,
            scratch,
        }
    }

    /// The same `count` times, `window` at once. Each has `phases` that wait for one `latency`, and
    /// the others use the link meanwhile.
    pub fn overlapped(self, count: f64, window: f64, phases: f64, latency: f64) -> Cost {
        let (busy, turns) = ((self.path - phases * latency).max(0.0), (count / window).ceil());
        let behind = (count - (turns - 1.0) * window - 1.0) * busy / phases.max(1.0);
        let path = (turns * self.path + behind).max(count * busy + latency.min(self.path));
        Cost { path, ..self.times(count) }
    }

    pub fn seconds(&self, layout: &Layout, parameters: &ModelParameters) -> f64 {
        let work = self.messages * parameters.overhead * SWITCHING
            + self.bytes_sent * parameters.copy
            + self.memory_work * parameters.combine;
        let load = if layout.ranks_per_core() > 1.0 { work / layout.cores() } else { 0.0 };
        self.path.max(load) + NOT_OVERLAPPED * self.path.min(load) + TIE_BREAK * self.messages
    }
}

/// One phase after another.
impl Add for Cost {
    type Output = Cost;

    fn add(self, next: Cost) -> Cost {
        Cost {
            path: self.path + next.path,
            messages: self.messages + next.messages,
            bytes_sent: self.bytes_sent + next.bytes_sent,
            memory_work: self.memory_work + next.memory_work,
            scratch: self.scratch.max(next.scratch),
        }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(phases: I) -> Cost {
        phases.fold(Cost::default(), Cost::add)
    }
}
