//! The terms in which algorithms state their cost.
//!
//! An algorithm gives its critical path, and the work of all ranks together. With a core for each
//! rank the path decides. With fewer cores, the total of messages and copies soon does.

use std::ops::Add;

use superstep_runtime::raw::credit_window;

use super::{Case, Groups, Layout, ModelParameters, Order};
use crate::toolkit::{Shape, window};

/// The longest message that builds no queue worth counting.
const BURST: f64 = 8192.0;

/// What limits a link within one machine is a token bucket: about this many bytes pass in its burst,
/// for this part of the sustained price.
const BUCKET: f64 = 16384.0;
const WITHIN_BUCKET: f64 = 0.125;
/// About the most vectors that an algorithm for short ones sends over one link.
const COPIES: f64 = 8.0;

/// The most that the kernel passes on in one piece.
const SEGMENT: f64 = 65536.0;

/// The longest operands that stay in a core's cache, and how much more each further byte costs.
const CACHED: f64 = 262_144.0;
const UNCACHED: f64 = 2.0;

/// On shared cores, how many times its own cost a message takes, for the switch to its receiver.
const SWITCHING: f64 = 2.5;

/// On shared cores, the part of the smaller of path and total work that the larger does not hide.
const UNHIDDEN: f64 = 0.25;

/// The unreceived messages that a rank may hold before they count as temporary memory.
const UNRECEIVED: f64 = (8 << 20) as f64;

/// Makes fewer messages win where the model sees no other difference.
const TIE_BREAK: f64 = 1e-12;

/// What one call takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    /// Seconds, if every rank has a core.
    path: f64,
    messages: f64,
    sent: f64,
    combined: f64,
    /// The most temporary memory of any rank.
    pub scratch: f64,
}

impl Cost {
    pub fn path(seconds: f64) -> Cost {
        Cost { path: seconds, ..Cost::default() }
    }

    /// Adds messages of `bytes` each, counted over all ranks.
    pub fn sending(self, messages: f64, bytes: f64) -> Cost {
        Cost { messages: self.messages + messages, sent: self.sent + messages * bytes, ..self }
    }

    /// Adds bytes that are combined or copied in memory, counted over all ranks.
    pub fn touching(self, bytes: f64) -> Cost {
        Cost { combined: self.combined + bytes, ..self }
    }

    pub fn holding(self, scratch: f64) -> Cost {
        Cost { scratch: self.scratch.max(scratch), ..self }
    }

    /// The same `count` times over.
    pub fn times(self, count: f64) -> Cost {
        let Cost { path, messages, sent, combined, scratch } = self;
        Cost {
            path: path * count,
            messages: messages * count,
            sent: sent * count,
            combined: combined * count,
            scratch,
        }
    }

    pub fn seconds(&self, layout: &Layout, machine: &ModelParameters) -> f64 {
        let work = self.messages * machine.overhead * SWITCHING
            + self.sent * machine.copy
            + self.combined * machine.combine;
        let load = if layout.ranks_per_core() > 1.0 { work / layout.cores() } else { 0.0 };
        self.path.max(load) + UNHIDDEN * self.path.min(load) + TIE_BREAK * self.messages
    }
}

/// One phase after another.
impl Add for Cost {
    type Output = Cost;

    fn add(self, next: Cost) -> Cost {
        Cost {
            path: self.path + next.path,
            messages: self.messages + next.messages,
            sent: self.sent + next.sent,
            combined: self.combined + next.combined,
            scratch: self.scratch.max(next.scratch),
        }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(phases: I) -> Cost {
        phases.fold(Cost::default(), Cost::add)
    }
}

/// The way between two ranks.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub latency: f64,
    byte: f64,
    framing: f64,
    interference: f64,
    overhead: f64,
    copy: f64,
}

impl Link {
    fn wire(&self, bytes: f64) -> f64 {
        self.byte * (bytes + self.framing)
    }

    /// While data flows the other way too, whose acknowledgements wait behind a long message.
    fn two_way(&self, bytes: f64) -> f64 {
        self.wire(bytes + self.interference * (bytes - BURST).max(0.0))
    }

    /// The same link, when flows that nothing holds back compete for it.
    fn contested(self) -> Link {
        Link { byte: self.byte * (1.0 + self.interference), ..self }
    }

    /// How long a message occupies a rank that only sends, or only receives.
    pub fn send(&self, bytes: f64) -> f64 {
        self.wire(bytes).max((self.overhead + self.copy * bytes) / 2.0)
    }

    /// How long it takes a rank to send one message and receive another.
    pub fn relay(&self, bytes: f64) -> f64 {
        self.two_way(bytes).max(self.overhead + self.copy * bytes)
    }

    /// From the start of a send to the end of its receive.
    pub fn hop(&self, bytes: f64) -> f64 {
        // Past the first segment, the sender and the receiver copy at the same time.
        let copies = self.copy * (bytes + bytes.min(SEGMENT)) / 2.0;
        self.latency + self.wire(bytes).max(copies)
    }

    /// Until one rank's `count` messages, to or from others, have all arrived.
    pub fn fan(&self, count: f64, bytes: f64) -> f64 {
        (count - 1.0) * self.send(bytes) + self.hop(bytes)
    }

    /// A round in which every rank sends and receives `count` messages.
    pub fn round(&self, count: f64, bytes: f64) -> f64 {
        (count - 1.0) * self.relay(bytes)
            + self.latency
            + self.two_way(bytes).max(self.copy * bytes)
    }

    /// Every rank makes `count` swaps, `window` at a time.
    pub fn swaps(&self, count: f64, window: f64, bytes: f64) -> f64 {
        let waiting = (count / window).ceil() * self.round(1.0, bytes);
        if count > 0.0 { self.round(count, bytes).max(waiting) } else { 0.0 }
    }
}

/// One chunk's way through a pipeline.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pass {
    /// From start to end.
    pub first: f64,
    /// How long it occupies the busiest rank.
    pub each: f64,
    /// The most children of a rank.
    pub children: f64,
}

/// A case and a tuning of an algorithm, on a machine.
#[derive(Clone, Copy)]
pub(crate) struct Model<'a> {
    pub case: &'a Case,
    pub layout: &'a Layout,
    pub machine: &'a ModelParameters,
    pub degree: usize,
    pub chunk: usize,
}

impl Model<'_> {
    /// The ranks, and the bytes of the whole vector.
    pub fn size(&self) -> (f64, f64) {
        (self.layout.ranks() as f64, self.case.bytes as f64)
    }

    /// Into how many messages `bytes` are cut, and their mean size.
    pub fn chunks(&self, bytes: f64) -> (f64, f64) {
        let count = (bytes / self.chunk as f64).ceil().max(1.0);
        (count, bytes / count)
    }

    /// The longest of `parts` blocks of the vector.
    pub fn block(&self, parts: usize) -> f64 {
        let element = self.case.element.max(1);
        ((self.case.bytes / element).div_ceil(parts) * element) as f64
    }

    /// The time to combine or copy `bytes`.
    pub fn touch(&self, bytes: f64) -> f64 {
        self.machine.combine * (bytes + UNCACHED * (bytes - CACHED).max(0.0))
    }

    /// How long the receiver of a message waits for a core, while those that share it take turns.
    fn queueing(&self) -> f64 {
        self.machine.overhead * (self.layout.ranks_per_core() - 1.0).max(0.0)
    }

    /// The part of β that a byte costs on a link that carries the vector `copies` times.
    fn price(&self, copies: f64) -> f64 {
        let is_in_burst = self.layout.is_one_machine() && copies * self.size().1 <= BUCKET;
        if is_in_burst { WITHIN_BUCKET } else { 1.0 }
    }

    /// Between ranks of one host.
    pub fn within(&self) -> Link {
        let ModelParameters { overhead, copy, framing, interference, .. } = *self.machine;
        Link {
            latency: overhead + self.queueing(),
            byte: 0.0,
            framing,
            interference,
            overhead,
            copy,
        }
    }

    /// Between hosts, each of whose links carries the messages of `sharers` ranks.
    pub fn between(&self, sharers: f64) -> Link {
        match self.layout.hosts() {
            1 => self.within(),
            _ => Link {
                latency: self.machine.alpha + self.queueing(),
                byte: self.machine.beta * sharers * self.price(COPIES),
                ..self.within()
            },
        }
    }

    /// Between the leaders of `groups`.
    pub fn leaders(&self, groups: &Groups) -> Link {
        self.between((groups.count() as f64 / self.layout.hosts() as f64).ceil())
    }

    /// Between ranks that pay no heed to hosts.
    pub fn anywhere(&self) -> Link {
        self.between(self.layout.most_per_host() as f64)
    }

    /// Between ranks that each send to all others, some of which share their host.
    pub fn to_all(self) -> Link {
        let (p, local) = (self.layout.ranks() as f64, self.layout.most_per_host() as f64);
        self.between(local * (p - local) / (p - 1.0).max(1.0))
    }

    /// The rounds of a scheme of this degree among `count` ranks: in each, how many peers a rank
    /// has, and how many ranks each of them stands for.
    pub fn rounds(&self, count: usize) -> impl Iterator<Item = (f64, f64)> + use<> {
        let degree = self.degree;
        let sizes = std::iter::successors(Some(count), move |size| Some(size.div_ceil(degree)));
        sizes.take_while(|&size| size > 1).map(move |size| {
            let parts = degree.min(size) as f64;
            (parts - 1.0, size as f64 / parts)
        })
    }

    /// A chunk's way down a tree of `count` nodes, or up it if `combining`.
    pub fn level(
        &self,
        shape: Shape,
        count: usize,
        link: Link,
        bytes: f64,
        combining: bool,
    ) -> Pass {
        let link = match shape {
            Shape::Chain => Link { byte: link.byte * self.price(1.0) / self.price(COPIES), ..link },
            _ => link.contested(),
        };
        let combine = if combining { self.touch(bytes) } else { 0.0 };
        let (others, relay) = (count as f64 - 1.0, link.relay(bytes) + combine);
        match shape {
            _ if count == 1 => Pass::default(),
            Shape::Knomial(_) => {
                let children: f64 = self.rounds(count).map(|(peers, _)| peers).sum();
                let fans: f64 = self.rounds(count).map(|(peers, _)| link.fan(peers, bytes)).sum();
                Pass {
                    first: fans + children * combine,
                    each: children * (link.send(bytes) + combine),
                    children,
                }
            }
            _ if count == 2 => Pass {
                first: link.hop(bytes) + combine,
                each: link.send(bytes) + combine,
                children: 1.0,
            },
            Shape::Chain => {
                Pass { first: others * (link.hop(bytes) + combine), each: relay, children: 1.0 }
            }
            Shape::Binary { .. } => {
                let depth = f64::from(((count - 1) & !1).ilog2());
                let stem = (1 + (count - 1) % 2) as f64 * (link.hop(bytes) + combine);
                Pass {
                    first: stem + depth * (link.fan(2.0, bytes) + 2.0 * combine),
                    each: relay,
                    children: 2.0,
                }
            }
        }
    }

    /// A chunk's way through both levels of a [`Tree`](crate::toolkit::Tree).
    pub fn pass(&self, shape: Shape, order: Order, bytes: f64, combining: bool) -> Pass {
        let groups = self.layout.groups(order);
        let upper = self.level(shape, groups.count(), self.leaders(groups), bytes, combining);
        let lower = self.level(shape, groups.largest(), self.within(), bytes, combining);
        Pass {
            first: upper.first + lower.first,
            each: upper.each.max(lower.each),
            children: upper.children + lower.children,
        }
    }

    /// The temporary memory for what `children` send ahead when nothing but credit holds them back.
    pub fn sent_ahead(&self, children: f64) -> f64 {
        let each = self.case.bytes.min(credit_window(self.layout.ranks()));
        (children * each as f64 - UNRECEIVED).max(0.0)
    }

    /// The whole vector, by chunks, down a tree or up it.
    pub fn stream(&self, shape: Shape, combining: bool) -> Cost {
        let (p, m) = self.size();
        let (n, c) = self.chunks(m);
        let pass = self.pass(shape, self.case.order, c, combining);
        let cost = Cost::path(pass.first + (n - 1.0) * pass.each).sending(n * (p - 1.0), c);
        if combining {
            let scratch = (pass.children + 1.0) * c + self.sent_ahead(pass.children);
            cost.touching((p - 1.0) * m).holding(scratch)
        } else {
            cost
        }
    }

    /// The whole vector, by chunks, up a tree and down again, `wanted` chunks at a time. The
    /// busiest rank takes `busy` times as long for a chunk as it does one way.
    pub fn round_trip(&self, shape: Shape, order: Order, wanted: usize, busy: f64) -> Cost {
        let (p, m) = self.size();
        let (n, c) = self.chunks(m);
        let (up, down) = (self.pass(shape, order, c, true), self.pass(shape, order, c, false));
        let scratch = (up.children + 2.0) * c;
        let trip = up.first + down.first;
        // A link carries both ways at once, but the root's core does not.
        let root = match shape {
            Shape::Knomial(_) => up.children * (self.within().relay(c) + self.touch(c)),
            _ => 0.0,
        };
        let each = (busy * up.each).max(root).max(trip / window(wanted, scratch as usize) as f64);
        Cost::path(trip + (n - 1.0) * each)
            .sending(2.0 * n * (p - 1.0), c)
            .touching((p - 1.0) * m)
            .holding(scratch)
    }

    /// A block from every rank up a k-nomial tree, or one for every rank down it.
    pub fn deal(&self, block: f64) -> Cost {
        let (groups, p) = (self.layout.in_order(), self.layout.ranks() as f64);
        let level = |count, link: Link, unit: f64| {
            self.rounds(count).map(move |(peers, ranks)| {
                let bytes = ranks * unit * block;
                let forks = p / (unit * ranks * (peers + 1.0));
                Cost::path(link.fan(peers, bytes)).sending(forks * peers, bytes).holding(bytes)
            })
        };
        let upper =
            level(groups.count(), self.leaders(groups).contested(), p / groups.count() as f64);
        upper.chain(level(groups.largest(), self.within(), 1.0)).sum()
    }

    /// Each of `count` ranks swaps `bytes` with every other, by chunks, `degree − 1` swaps at a time.
    pub fn all_pairs(&self, count: usize, link: Link, bytes: f64) -> Cost {
        let ((n, c), p) = (self.chunks(bytes), count as f64);
        Cost::path(link.swaps(n * (p - 1.0), self.degree as f64 - 1.0, c))
            .sending(n * p * (p - 1.0), c)
    }

    /// `steps` steps around a ring of `count` ranks, in each of which all pass on a block by chunks.
    pub fn ring(&self, count: usize, steps: f64, block: f64) -> Cost {
        let ((n, c), link) = (self.chunks(block), self.between(1.0));
        let lanes = n.min(crate::toolkit::WINDOW as f64);
        Cost::path(link.swaps(n * steps, lanes, c)).sending(n * steps * count as f64, c)
    }

    /// The ⌈log₂ p⌉ rounds in which a circulant graph moves p − 1 blocks to or from each rank.
    pub fn circulant(&self, block: f64) -> Cost {
        let (p, link) = (self.layout.ranks() as f64, self.anywhere());
        let rounds = crate::toolkit::skips(self.layout.ranks()).map(|skip| {
            let blocks = skip.len() as f64;
            // Blocks that wrap around the vector's end take a second message.
            let messages = p + blocks - 1.0;
            Cost::path(link.round(1.0, blocks * block))
                .sending(messages, p * blocks * block / messages)
        });
        rounds.sum()
    }

    /// A superstep whose busiest rank puts or is put `most` blocks, out of `all` in total.
    pub fn superstep(&self, most: f64, all: f64, block: f64) -> Cost {
        let (p, link) = (self.layout.ranks() as f64, self.anywhere());
        let rounds = (p.log2() / 2.0).ceil();
        Cost::path(rounds * link.latency + most * (link.send(block) + self.touch(2.0 * block)))
            .sending(2.0 * (p - 1.0), 0.0)
            .sending(all, block)
            .touching(2.0 * all * block)
    }
}
