//! The costs of algorithms whose ranks publish in shared memory, or pull from one another.

use superstep_runtime::raw::{LONGEST_PUBLICATION, SHORTEST_LOAN, credit_window};

use super::{Cost, Model, ModelParameters};
use crate::toolkit::chunk_that_fits;

/// The longest block whose pull is priced as within its reader's cache. The prices below and beyond
/// it are both observed, so it need not be any processor's own figure.
pub(crate) const CACHED_BLOCK: usize = 512 << 10;

/// On shared cores, the part of a message's cost that a wait has too: the switch to another rank,
/// which outweighs frames and matching.
const SWITCH: f64 = 0.6;

/// On shared cores only work counts. A pull is one copy and the pinning of its pages, and so lies
/// between one copy and the two of a publication.
const CROWDED_PULL: f64 = 1.5;

/// What a rank does in one step, or what all ranks do together.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    /// The publications that are made or viewed.
    pub views: f64,
    /// The bytes that are copied or combined.
    pub bytes: f64,
}

/// How a call's bytes are split into publications.
#[derive(Clone, Copy)]
pub(crate) struct Steps {
    pub count: f64,
    pub chunk: f64,
    /// The bytes of one publication.
    published: f64,
}

impl Model<'_> {
    /// The steps for `bytes`, where a publication holds `parts` chunks.
    pub fn steps(&self, bytes: f64, parts: usize) -> Steps {
        let chunk = chunk_that_fits(self.chunk, self.case.element.max(1), parts.max(1));
        let (count, chunk) = Model { chunk, ..*self }.chunks(bytes);
        Steps { count, chunk, published: chunk * parts as f64 }
    }

    fn work_time(&self, work: Work) -> f64 {
        work.views * self.parameters.view + self.combine_time(work.bytes)
    }

    /// The load of `all` in each step, and of `waits` times that a rank gives up its core.
    fn load(&self, steps: Steps, all: Work, waits: f64) -> Cost {
        let views_as_bytes = self.parameters.view / self.parameters.combine.max(f64::MIN_POSITIVE);
        let cost = Cost::default()
            .with_memory_work(steps.count * (all.bytes + all.views * views_as_bytes))
            .with_messages(SWITCH * waits, 0.0);
        if steps.published <= LONGEST_PUBLICATION as f64 {
            return cost;
        }
        // One element is too long for memory, so every reader gets a copy as a message.
        let copies = steps.count * all.views;
        cost.with_messages(copies, steps.published).with_scratch(self.ranks() * steps.published)
            + Cost::path(self.within_host().fan_out_time(self.ranks(), steps.published))
    }

    /// Steps in each of which every rank does `each`, and waits `phases` times for all others.
    pub fn lockstep(&self, steps: Steps, phases: f64, each: Work) -> Cost {
        let (p, latency) = (self.ranks(), self.within_host().latency / 2.0);
        let all = Work { views: p * each.views, bytes: p * each.bytes };
        Cost::path(steps.count * (phases * latency + self.work_time(each)))
            + self.load(steps, all, steps.count * phases * p)
    }

    /// Steps whose chunks pass through `hops` publications, while writers run ahead of readers. The
    /// busiest rank does `most` in a step.
    pub fn streamed(&self, steps: Steps, hops: f64, most: Work, all: Work) -> Cost {
        let hop = self.within_host().latency / 2.0 + self.combine_time(steps.chunk);
        let refills = (steps.count * steps.published / (2 * LONGEST_PUBLICATION) as f64).ceil();
        // On shared cores, half of the ranks have an idle turn before each further hop has its own.
        let waits = refills.max(1.0) * (self.ranks() - 1.0) + (hops - 1.0) * self.ranks() / 2.0;
        Cost::path(hops * hop + steps.count * self.work_time(most)) + self.load(steps, all, waits)
    }

    /// Blocks of `bytes` that are pulled: `most` by one rank, and `all` in the whole team.
    pub fn pulled(&self, bytes: f64, most: f64, all: f64) -> Cost {
        let (count, chunk) = self.chunks(bytes);
        let is_lent =
            (SHORTEST_LOAN..=credit_window(self.layout.ranks())).contains(&(chunk as usize));
        let ModelParameters { overhead, pull, long_pull, .. } = *self.parameters;
        let cached = bytes.min(CACHED_BLOCK as f64);
        let copied = match self.layout.ranks_per_core() > 1.0 {
            _ if !is_lent => ModelParameters::RING_COPIES * bytes,
            true => CROWDED_PULL * bytes,
            false => pull * cached + long_pull * (bytes - cached),
        };
        // The offer and its answer cost as much as a message.
        let each = count * overhead + copied * self.parameters.combine;
        Cost::path(self.within_host().latency / 2.0 + most * each)
            .with_messages(all * count, 0.0)
            .with_memory_work(all * copied)
    }

    /// Every rank pulls a block from every other, and copies its own.
    pub fn pulled_by_all(&self) -> Cost {
        let (p, block) = (self.ranks(), self.block(self.layout.ranks()));
        // A sender that has other work must come back to its send, which takes a round trip.
        let own = 2.0 * self.parameters.overhead + block * self.parameters.combine;
        self.pulled(block, p - 1.0, p * (p - 1.0)) + Cost::path(own).with_memory_work(p * block)
    }
}
