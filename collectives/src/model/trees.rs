//! The cost of moving data up and down a [`Tree`](crate::toolkit::Tree).

use super::{Cost, LinkModel, Model, Order};
use crate::toolkit::TreeShape;

/// The unreceived messages that a rank may hold before they count as temporary memory.
const UNRECEIVED: f64 = (8 << 20) as f64;

/// One chunk's way through a pipeline.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChunkTimes {
    /// The seconds from start to end.
    pub latency: f64,
    /// The seconds that it occupies the busiest rank, by which the next chunk follows it.
    pub gap: f64,
    /// The same for a chunk from the deepest ranks. Those of nearer ranks need not wait for it on
    /// their way up, and use the links meanwhile.
    pub deepest_gap: f64,
    /// The most children of a rank.
    pub children: f64,
}

impl ChunkTimes {
    fn new(latency: f64, gap: f64, children: f64) -> ChunkTimes {
        ChunkTimes { latency, gap, deepest_gap: gap, children }
    }
}

impl Model<'_> {
    /// A chunk's way down a tree of `count` nodes, or up it if `combining`.
    pub fn chunk_through_level(
        &self,
        shape: TreeShape,
        count: usize,
        link: LinkModel,
        bytes: f64,
        combining: bool,
    ) -> ChunkTimes {
        let link =
            if let TreeShape::Chain = shape { link } else { self.contended(link, self.bytes()) };
        let link = link.with_work(if combining { self.combine_time(bytes) } else { 0.0 });
        let (hop, forward) = (link.hop_time(bytes), link.forward_time(bytes));
        let send = link.send_time(bytes);
        match shape {
            _ if count == 1 => ChunkTimes::default(),
            TreeShape::Knomial(_) => {
                let peers = || self.rounds(count).map(|(peers, _)| peers);
                let children: f64 = peers().sum();
                let messages: f64 = peers().map(|peers| link.fan_out_time(peers, bytes)).sum();
                let top = peers().next().unwrap_or(0.0);
                let deepest = if combining { top.max(children - top) } else { children };
                ChunkTimes {
                    latency: messages,
                    gap: children * send,
                    deepest_gap: deepest * send,
                    children,
                }
            }
            _ if count == 2 => ChunkTimes::new(hop, send, 1.0),
            TreeShape::Chain => ChunkTimes::new((count - 1) as f64 * hop, forward, 1.0),
            TreeShape::Binary { .. } => {
                let depth = f64::from(((count - 1) & !1).ilog2());
                // The root has one child, and so does an odd node that sits above both trees.
                let single_children = (1 + (count - 1) % 2) as f64;
                let fork = link.fan_out_time(2.0, bytes);
                let latency = single_children * hop + depth * fork;
                ChunkTimes::new(latency, forward, 2.0)
            }
        }
    }

    /// A chunk's way through both levels of a tree: between hosts, and within one.
    fn chunk_through_tree(
        &self,
        shape: TreeShape,
        order: Order,
        bytes: f64,
        combining: bool,
    ) -> ChunkTimes {
        let groups = self.layout.groups(order);
        let level = |count, link| self.chunk_through_level(shape, count, link, bytes, combining);
        let upper = level(groups.count(), self.between_leaders(groups));
        let lower = level(groups.largest(), self.within_host());
        ChunkTimes {
            latency: upper.latency + lower.latency,
            gap: upper.gap.max(lower.gap),
            deepest_gap: upper.deepest_gap.max(lower.deepest_gap),
            children: upper.children + lower.children,
        }
    }

    /// The temporary memory for what `children` send ahead when nothing but credit holds them back.
    pub fn unreceived_bytes(&self, children: f64) -> f64 {
        (children * self.bytes().min(self.credit()) - UNRECEIVED).max(0.0)
    }

    /// The whole vector, by chunks, down a tree.
    pub fn tree_bcast(&self, shape: TreeShape) -> Cost {
        self.pipeline(shape, false).0
    }

    /// The whole vector, by chunks, up a tree, combined on the way.
    pub fn tree_reduce(&self, shape: TreeShape) -> Cost {
        let ((p, m), (cost, children)) = (self.ranks_and_bytes(), self.pipeline(shape, true));
        let scratch = (children + 1.0) * self.chunks(m).1 + self.unreceived_bytes(children);
        cost.with_memory_work((p - 1.0) * m).with_scratch(scratch)
    }

    /// The path and the messages of a broadcast or a reduction, and the most children of a rank.
    fn pipeline(&self, shape: TreeShape, combining: bool) -> (Cost, f64) {
        let (p, m) = self.ranks_and_bytes();
        let (n, c) = self.chunks(m);
        let chunk = self.chunk_through_tree(shape, self.case.order, c, combining);
        let gap = chunk.deepest_gap.max(self.unshared_link().credit_time(c));
        // The two trees' chunks differ by up to a whole latency, which the window must span.
        let held = if combining { chunk.children as usize + 2 } else { 0 };
        let window = self.window(shape.window_one_way(self.layout.ranks()).holding(held), n);
        let gap = match shape {
            TreeShape::Binary { .. } if window < n => gap.max(chunk.latency / window),
            _ => gap,
        };
        let busiest =
            (n - 1.0) * chunk.gap + chunk.latency.min(self.unshared_link().latency + chunk.gap);
        let cost = Cost::path(busiest.max(chunk.latency + (n - 1.0) * gap))
            .with_messages(n * (p - 1.0), c);
        (cost, chunk.children)
    }

    /// The whole vector, by chunks, up a tree and down again. The busiest rank
    /// takes `busy` times as long for a chunk as it does one way.
    pub fn tree_up_and_down(&self, shape: TreeShape, order: Order, busy: f64) -> Cost {
        let (p, m) = self.ranks_and_bytes();
        let (n, c) = self.chunks(m);
        let up = self.chunk_through_tree(shape, order, c, true);
        let down = self.chunk_through_tree(shape, order, c, false);
        let scratch = (up.children + 2.0) * c;
        let round_trip = up.latency + down.latency;
        // A link carries both ways at once, but the root's core does not.
        let root = match shape {
            TreeShape::Knomial(_) => {
                up.children * (self.processors().forward_time(c) + self.combine_time(c))
            }
            _ => 0.0,
        };
        let window = shape.window_up_and_down(self.layout.ranks());
        let window = self.window(window.holding(up.children as usize + 2), n);
        let (gap, turns) = ((busy * up.gap).max(root), (n / window).ceil());
        let waiting = turns * round_trip + (n - (turns - 1.0) * window - 1.0) * gap;
        Cost::path(waiting.max(round_trip + (n - 1.0) * gap))
            .with_messages(2.0 * n * (p - 1.0), c)
            .with_memory_work((p - 1.0) * m)
            .with_scratch(scratch)
    }

    /// A block from every rank up a k-nomial tree, or one for every rank down it.
    pub fn tree_gather_or_scatter(&self, block: f64) -> Cost {
        let (groups, p) = (self.layout.in_order(), self.layout.ranks() as f64);
        let level = |count, link: LinkModel, ranks_per_node: f64| {
            self.rounds(count).map(move |(peers, nodes)| {
                let bytes = nodes * ranks_per_node * block;
                let parents = p / (ranks_per_node * nodes * (peers + 1.0));
                let link = self.contended(link, bytes);
                let longest = self.longest(nodes * ranks_per_node, block);
                Cost::path((peers - 1.0) * link.send_time(bytes) + link.hop_time(longest))
                    .with_messages(parents * peers, bytes)
                    .with_scratch(bytes)
            })
        };
        let link = self.between_leaders(groups);
        let upper = level(groups.count(), link, p / groups.count() as f64);
        upper.chain(level(groups.largest(), self.within_host(), 1.0)).sum()
    }
}
