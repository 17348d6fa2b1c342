//! The costs of algorithms whose ranks publish in shared memory, or pull from one another.

use superstep_runtime::raw::{LONGEST_PUBLICATION, SHORTEST_LOAN, credit_window};

use super::{Cost, Model};
use crate::toolkit::chunk_that_fits;

/// The seconds to make or view a publication: a cache miss, and a little bookkeeping.
const VIEW: f64 = 1.2e-7;

/// On shared cores, the part of a message's cost that is the switch to its receiver, and not frames
/// and matching.
const SWITCH: f64 = 0.6;

/// The seconds of a pull beyond its copy: the system call, the offer and the answer.
const PULL: f64 = 8e-7;
/// What it adds when a sender must come back to its send, as it has other work meanwhile.
const LASTING_LOAN: f64 = 1.5e-6;
/// The longest block that its reader's cache is taken to hold.
const PULLED_FROM_CACHE: f64 = 524_288.0;
/// What a pulled byte costs, in copies through shared memory. Within the cache, the transport takes
/// the quicker of a pull and a ring. Beyond it, one core does the work of two, and pins the pages.
const PULLED_BYTE: (f64, f64) = (0.7, 2.5);
/// The same on shared cores, where only the work counts: one copy, and the pinning.
const CROWDED_PULLED_BYTE: f64 = 1.4;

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
        work.views * VIEW + self.combine_time(work.bytes)
    }

    /// The load of `all` in each step, and of `waits` times that a rank gives up its core.
    fn load(&self, steps: Steps, all: Work, waits: f64) -> Cost {
        let views_as_bytes = VIEW / self.parameters.combine.max(f64::MIN_POSITIVE);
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
        Cost::path(hops * hop + steps.count * self.work_time(most))
            + self.load(steps, all, refills.max(1.0) * (self.ranks() - 1.0))
    }

    /// Blocks of `bytes` that are pulled: `most` by one rank, and `all` in the whole team.
    pub fn pulled(&self, bytes: f64, most: f64, all: f64) -> Cost {
        let (count, chunk) = self.chunks(bytes);
        let is_lent =
            (SHORTEST_LOAN..=credit_window(self.layout.ranks())).contains(&(chunk as usize));
        let cached = bytes.min(PULLED_FROM_CACHE);
        let copied = match self.layout.ranks_per_core() > 1.0 {
            _ if !is_lent => 3.0 * bytes,
            true => CROWDED_PULLED_BYTE * bytes,
            false => PULLED_BYTE.0 * cached + PULLED_BYTE.1 * (bytes - cached),
        };
        let gamma = self.parameters.combine.max(f64::MIN_POSITIVE);
        let each = count * PULL + copied * gamma;
        Cost::path(self.within_host().latency / 2.0 + most * each)
            .with_messages(all * count, 0.0)
            .with_memory_work(all * each / gamma)
    }

    /// Every rank pulls a block from every other, and copies its own.
    pub fn pulled_by_all(&self) -> Cost {
        let (p, block) = (self.ranks(), self.block(self.layout.ranks()));
        self.pulled(block, p - 1.0, p * (p - 1.0))
            + Cost::path(LASTING_LOAN + block * self.parameters.combine).with_memory_work(p * block)
    }
}
