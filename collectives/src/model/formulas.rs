//! What an algorithm's cost function is given, and the costs of patterns that several share.

use superstep_runtime::raw::widened_credit_window;

use super::{Case, Cost, Groups, Layout, LinkModel, ModelParameters};
use crate::toolkit::{InFlight, Window, skips};

/// What TCP sends before it needs an acknowledgement: ten segments (RFC 6928).
const INITIAL_WINDOW: f64 = 14_600.0;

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
    pub in_flight: InFlight,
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

    /// The most bytes that `count` blocks can have, if their mean is `block`.
    pub fn longest(&self, count: f64, block: f64) -> f64 {
        let skewed = count * block * f64::from(self.case.skew).exp2();
        skewed.min(self.bytes()).max(count * block)
    }

    /// The chunks that `window` lets be under way, of the `count` that there are.
    pub fn window(&self, window: Window, count: f64) -> f64 {
        count.min(window.size(self.chunk.min(self.case.bytes.max(1)), self.in_flight) as f64)
    }

    /// The cost of `count` chunks in `window`, each of which waits for `latencies` between hosts.
    pub fn pipelined(&self, each: Cost, count: f64, window: Window, latencies: f64) -> Cost {
        let latency = if self.layout.hosts() > 1 { self.parameters.alpha } else { 0.0 };
        each.overlapped(count, self.window(window, count), latencies, latency)
    }

    /// The unmatched bytes that one rank may send to another.
    pub fn credit(&self) -> f64 {
        widened_credit_window(self.layout.ranks(), self.in_flight.0.saturating_mul(2)) as f64
    }

    /// The seconds to combine or copy `bytes`: γm.
    pub fn combine_time(&self, bytes: f64) -> f64 {
        self.parameters.combine * (bytes + UNCACHED * (bytes - CACHED).max(0.0))
    }

    /// How long the receiver of a message waits for a core, while those that share it take turns.
    fn core_wait(&self) -> f64 {
        self.parameters.overhead * (self.layout.ranks_per_core() - 1.0).max(0.0)
    }

    /// A link that only the processors at its ends limit.
    pub fn processors(&self) -> LinkModel {
        let ModelParameters { overhead, copy, framing, .. } = *self.parameters;
        let latency = overhead + self.core_wait();
        LinkModel { latency, byte: 0.0, framing, overhead, copy, work: 0.0, credit: self.credit() }
    }

    /// The link between ranks of one host.
    pub fn within_host(&self) -> LinkModel {
        if self.layout.hosts() == 1 {
            return self.processors();
        }
        let ModelParameters { local_overhead: overhead, local_copy: copy, .. } = *self.parameters;
        LinkModel { latency: overhead + self.core_wait(), overhead, copy, ..self.processors() }
    }

    /// The link between hosts. It carries the messages of `sharers` ranks at once.
    fn between_hosts(&self, sharers: f64) -> LinkModel {
        if self.layout.hosts() == 1 {
            return self.within_host();
        }
        LinkModel {
            latency: self.parameters.alpha + self.core_wait(),
            byte: self.parameters.beta * sharers,
            ..self.processors()
        }
    }

    /// The same `link` for flows of `bytes` each that meet others at a port: those to several ranks
    /// at once, or to a new rank while the last may still be under way.
    pub fn contended(&self, link: LinkModel, bytes: f64) -> LinkModel {
        if self.layout.hosts() <= 2 || bytes <= INITIAL_WINDOW {
            return link;
        }
        let slowed = self.parameters.contention * (1.0 - INITIAL_WINDOW / bytes);
        LinkModel { byte: link.byte * (1.0 + slowed), ..link }
    }

    /// The link between hosts, when one rank of each uses it at a time.
    pub fn unshared_link(&self) -> LinkModel {
        self.between_hosts(1.0)
    }

    /// The link between the leaders of `groups`.
    pub fn between_leaders(&self, groups: &Groups) -> LinkModel {
        self.between_hosts((groups.count() as f64 / self.layout.hosts() as f64).ceil())
    }

    /// The link of an algorithm that ignores hosts, so that all ranks of a host may use it at once.
    pub fn shared_link(&self) -> LinkModel {
        self.between_hosts(self.layout.most_per_host() as f64)
    }

    /// The link between ranks that each send to all others, some of which share their host.
    pub fn all_pairs_link(&self) -> LinkModel {
        let (p, local) = (self.ranks(), self.layout.most_per_host() as f64);
        self.between_hosts(local * (p - local) / (p - 1.0).max(1.0))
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
        let ((n, c), p, window) = (self.chunks(bytes), count as f64, self.degree as f64 - 1.0);
        // Messages to different ranks share the link and end together, so none hides a latency.
        let turns = if window > n { (n * (p - 1.0) / window).ceil() } else { 0.0 };
        let link = if window > n { self.contended(link, bytes) } else { link };
        let together = turns * link.latency + n * (p - 1.0) * link.wire_time(c);
        Cost::path(link.windowed_round_time(n * (p - 1.0), window, c).max(together))
            .with_messages(n * p * (p - 1.0), c)
    }

    /// `steps` steps around a ring of `count` ranks, in each of which all pass on a block by chunks.
    /// A part of the steps is `combining`.
    pub fn ring_steps(&self, count: usize, steps: f64, block: f64, combining: f64) -> Cost {
        let ((n, c), skew) = (self.chunks(self.longest(1.0, block)), 1 << self.case.skew);
        let link = self.unshared_link().with_work(combining * self.combine_time(c));
        let window = self.window(Window::ring(skew).holding(usize::from(combining > 0.0)), n);
        // The last chunks take as long to go round, however few of them are left.
        let turns = (n / window).ceil();
        let behind = (n - (turns - 1.0) * window - 1.0) * link.forward_time(c);
        let waiting = turns * steps * link.round_time(1.0, c) + behind;
        let whole_chunks = (n * steps / skew as f64).max(n.min(n * steps));
        let path = link.windowed_round_time(whole_chunks, window, c).max(waiting);
        Cost::path(path.max((whole_chunks - 1.0) * link.credit_time(c)))
            .with_messages(n * steps * count as f64, block / n)
            .with_memory_work(combining * steps * count as f64 * block)
    }

    /// The p − 1 steps of a ring of all ranks, of which those for a host's own blocks stay within it.
    pub fn host_ring_steps(&self, block: f64, combining: f64) -> Cost {
        let (count, p, hosts) = (self.layout.ranks(), self.ranks(), self.layout.hosts() as f64);
        let local = if hosts > 1.0 { (p / hosts).floor() - 1.0 } else { 0.0 };
        let (n, c) = self.chunks(block);
        let within = self.within_host().with_work(combining * self.combine_time(c));
        self.ring_steps(count, p - 1.0 - local, block, combining)
            + Cost::path(local * within.round_time(1.0, c))
                .with_messages(n * local * p, c)
                .with_memory_work(combining * local * p * block)
    }

    /// The ⌈log₂ p⌉ rounds in which a circulant graph moves p − 1 blocks to or from each rank.
    pub fn circulant_rounds(&self, block: f64) -> Cost {
        let (p, link) = (self.ranks(), self.shared_link());
        let rounds = skips(self.layout.ranks()).map(|skip| {
            let blocks = skip.len() as f64;
            let longest = self.longest(blocks, block);
            // Blocks that wrap around the vector's end take a second message.
            let messages = p + blocks - 1.0;
            Cost::path(self.contended(link, longest).round_time(1.0, longest))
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
