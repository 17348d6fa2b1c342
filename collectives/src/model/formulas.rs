//! What an algorithm's cost function is given, and the costs of patterns that several share.

use super::{Case, Cost, Groups, Layout, LinkModel, ModelParameters};
use crate::toolkit::{WINDOW, skips};

/// What limits a link within one machine is a token bucket: about this many bytes pass in its burst,
/// for this fraction of the sustained cost.
const BUCKET: f64 = 16384.0;
const WITHIN_BUCKET: f64 = 0.125;

/// About the most times that an algorithm for short vectors sends one over the same link.
pub(crate) const MOST_COPIES: f64 = 8.0;

/// The longest operands that stay in a core's cache, and how much more each further byte costs.
const CACHED: f64 = 262_144.0;
const UNCACHED: f64 = 2.0;

/// A case, a team and a machine, with an algorithm's degree and chunk.
#[derive(Clone, Copy)]
pub(crate) struct Model<'a> {
    pub case: &'a Case,
    pub layout: &'a Layout,
    pub parameters: &'a ModelParameters,
    pub degree: usize,
    pub chunk: usize,
}

impl Model<'_> {
    /// p, the number of ranks.
    pub fn ranks(&self) -> f64 {
        self.layout.ranks() as f64
    }

    /// m, the bytes of the whole vector.
    pub fn bytes(&self) -> f64 {
        self.case.bytes as f64
    }

    pub fn ranks_and_bytes(&self) -> (f64, f64) {
        (self.ranks(), self.bytes())
    }

    /// Into how many messages `bytes` are split, and their mean size.
    pub fn chunks(&self, bytes: f64) -> (f64, f64) {
        let count = (bytes / self.chunk as f64).ceil().max(1.0);
        (count, bytes / count)
    }

    /// The bytes of the longest of `parts` blocks of the vector.
    pub fn block(&self, parts: usize) -> f64 {
        let element = self.case.element.max(1);
        ((self.case.bytes / element).div_ceil(parts) * element) as f64
    }

    /// The seconds to combine or copy `bytes`: γm.
    pub fn combine_time(&self, bytes: f64) -> f64 {
        self.parameters.combine * (bytes + UNCACHED * (bytes - CACHED).max(0.0))
    }

    /// How long the receiver of a message waits for a core, while those that share it take turns.
    fn core_wait(&self) -> f64 {
        self.parameters.overhead * (self.layout.ranks_per_core() - 1.0).max(0.0)
    }

    /// The link between ranks of one host.
    pub fn within_host(&self) -> LinkModel {
        let ModelParameters { overhead, copy, framing, interference, .. } = *self.parameters;
        let latency = overhead + self.core_wait();
        LinkModel { latency, byte: 0.0, framing, interference, overhead, copy }
    }

    /// The link between hosts. It carries the messages of `sharers` ranks at once, and `copies` of
    /// the vector in the whole call.
    fn between_hosts(&self, sharers: f64, copies: f64) -> LinkModel {
        if self.layout.hosts() == 1 {
            return self.within_host();
        }
        let is_in_burst = self.layout.is_one_machine() && copies * self.bytes() <= BUCKET;
        LinkModel {
            latency: self.parameters.alpha + self.core_wait(),
            byte: self.parameters.beta * sharers * if is_in_burst { WITHIN_BUCKET } else { 1.0 },
            ..self.within_host()
        }
    }

    /// The link between hosts, when one rank of each uses it at a time.
    pub fn unshared_link(&self) -> LinkModel {
        self.between_hosts(1.0, MOST_COPIES)
    }

    /// The link between the leaders of `groups`, over which each sends `copies` of the vector.
    pub fn between_leaders(&self, groups: &Groups, copies: f64) -> LinkModel {
        self.between_hosts((groups.count() as f64 / self.layout.hosts() as f64).ceil(), copies)
    }

    /// The link of an algorithm that ignores hosts, so that all ranks of a host may use it at once.
    pub fn shared_link(&self) -> LinkModel {
        self.between_hosts(self.layout.most_per_host() as f64, MOST_COPIES)
    }

    /// The link between ranks that each send to all others, some of which share their host.
    pub fn all_pairs_link(&self) -> LinkModel {
        let (p, local) = (self.ranks(), self.layout.most_per_host() as f64);
        self.between_hosts(local * (p - local) / (p - 1.0).max(1.0), MOST_COPIES)
    }

    /// The ⌈log_k count⌉ rounds of a scheme of degree k: in each, how many peers a rank has, and how
    /// many ranks each of them stands for.
    pub fn rounds(&self, count: usize) -> impl Iterator<Item = (f64, f64)> + use<> {
        let degree = self.degree;
        let sizes = std::iter::successors(Some(count), move |size| Some(size.div_ceil(degree)));
        sizes.take_while(|&size| size > 1).map(move |size| {
            let parts = degree.min(size) as f64;
            (parts - 1.0, size as f64 / parts)
        })
    }

    /// Each of `count` ranks exchanges `bytes` with every other, by chunks, `degree − 1` at a time.
    pub fn all_pairs_exchange(&self, count: usize, link: LinkModel, bytes: f64) -> Cost {
        let ((n, c), p) = (self.chunks(bytes), count as f64);
        Cost::path(link.windowed_round_time(n * (p - 1.0), self.degree as f64 - 1.0, c))
            .with_messages(n * p * (p - 1.0), c)
    }

    /// `steps` steps around a ring of `count` ranks, in each of which all pass on a block by chunks.
    pub fn ring_steps(&self, count: usize, steps: f64, block: f64) -> Cost {
        let ((n, c), link) = (self.chunks(block), self.unshared_link());
        Cost::path(link.windowed_round_time(n * steps, n.min(WINDOW as f64), c))
            .with_messages(n * steps * count as f64, c)
    }

    /// The p − 1 steps of a ring of all ranks, of which those for a host's own blocks stay within it.
    pub fn host_ring_steps(&self, block: f64) -> Cost {
        let (count, p, hosts) = (self.layout.ranks(), self.ranks(), self.layout.hosts() as f64);
        let local = if hosts > 1.0 { (p / hosts).floor() - 1.0 } else { 0.0 };
        let (n, c) = self.chunks(block);
        self.ring_steps(count, p - 1.0 - local, block)
            + Cost::path(local * self.within_host().round_time(1.0, c))
                .with_messages(n * local * p, c)
    }

    /// The ⌈log₂ p⌉ rounds in which a circulant graph moves p − 1 blocks to or from each rank.
    pub fn circulant_rounds(&self, block: f64) -> Cost {
        let (p, link) = (self.ranks(), self.shared_link());
        let rounds = skips(self.layout.ranks()).map(|skip| {
            let blocks = skip.len() as f64;
            // Blocks that wrap around the vector's end take a second message.
            let messages = p + blocks - 1.0;
            Cost::path(link.round_time(1.0, blocks * block))
                .with_messages(messages, p * blocks * block / messages)
        });
        rounds.sum()
    }

    /// A superstep whose busiest rank sends or receives `most` blocks, out of `all` in total.
    pub fn superstep(&self, most: f64, all: f64, block: f64) -> Cost {
        let (p, link) = (self.ranks(), self.shared_link());
        let rounds = (p.log2() / 2.0).ceil();
        let per_block = link.send_time(block) + self.combine_time(2.0 * block);
        Cost::path(rounds * link.latency + most * per_block)
            .with_messages(2.0 * (p - 1.0), 0.0)
            .with_messages(all, block)
            .with_memory_work(2.0 * all * block)
    }
}
