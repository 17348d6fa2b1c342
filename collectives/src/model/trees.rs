//! The cost of moving data up and down a [`Tree`](crate::toolkit::Tree).

use superstep_runtime::raw::credit_window;

use super::{Cost, LinkModel, MOST_COPIES, Model, Order};
use crate::toolkit::{TreeShape, window};

/// The unreceived messages that a rank may hold before they count as temporary memory.
const UNRECEIVED: f64 = (8 << 20) as f64;

/// One chunk's way through a pipeline.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChunkTimes {
    /// The seconds from start to end.
    pub latency: f64,
    /// The seconds that it occupies the busiest rank, by which the next chunk follows it.
    pub gap: f64,
    /// The most children of a rank.
    pub children: f64,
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
        let link = if let TreeShape::Chain = shape { link } else { link.congested() };
        let combine = if combining { self.combine_time(bytes) } else { 0.0 };
        let (hop, forward) = (link.hop_time(bytes) + combine, link.forward_time(bytes) + combine);
        let send = link.send_time(bytes) + combine;
        match shape {
            _ if count == 1 => ChunkTimes::default(),
            TreeShape::Knomial(_) => {
                let peers = || self.rounds(count).map(|(peers, _)| peers);
                let children: f64 = peers().sum();
                let messages: f64 = peers().map(|peers| link.fan_out_time(peers, bytes)).sum();
                ChunkTimes {
                    latency: messages + children * combine,
                    gap: children * send,
                    children,
                }
            }
            _ if count == 2 => ChunkTimes { latency: hop, gap: send, children: 1.0 },
            TreeShape::Chain => {
                ChunkTimes { latency: (count - 1) as f64 * hop, gap: forward, children: 1.0 }
            }
            TreeShape::Binary { .. } => {
                let depth = f64::from(((count - 1) & !1).ilog2());
                // The root has one child, and so does an odd node that sits above both trees.
                let single_children = (1 + (count - 1) % 2) as f64;
                let fork = link.fan_out_time(2.0, bytes) + 2.0 * combine;
                let latency = single_children * hop + depth * fork;
                ChunkTimes { latency, gap: forward, children: 2.0 }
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
        let copies = if let TreeShape::Chain = shape { 1.0 } else { MOST_COPIES };
        let level = |count, link| self.chunk_through_level(shape, count, link, bytes, combining);
        let upper = level(groups.count(), self.between_leaders(groups, copies));
        let lower = level(groups.largest(), self.within_host());
        ChunkTimes {
            latency: upper.latency + lower.latency,
            gap: upper.gap.max(lower.gap),
            children: upper.children + lower.children,
        }
    }

    /// The temporary memory for what `children` send ahead when nothing but credit holds them back.
    pub fn unreceived_bytes(&self, children: f64) -> f64 {
        let each = self.case.bytes.min(credit_window(self.layout.ranks()));
        (children * each as f64 - UNRECEIVED).max(0.0)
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
        let cost =
            Cost::path(chunk.latency + (n - 1.0) * chunk.gap).with_messages(n * (p - 1.0), c);
        (cost, chunk.children)
    }

    /// The whole vector, by chunks, up a tree and down again, `wanted` chunks at a time. The
    /// busiest rank takes `busy` times as long for a chunk as it does one way.
    pub fn tree_up_and_down(
        &self,
        shape: TreeShape,
        order: Order,
        wanted: usize,
        busy: f64,
    ) -> Cost {
        let (p, m) = self.ranks_and_bytes();
        let (n, c) = self.chunks(m);
        let up = self.chunk_through_tree(shape, order, c, true);
        let down = self.chunk_through_tree(shape, order, c, false);
        let scratch = (up.children + 2.0) * c;
        let round_trip = up.latency + down.latency;
        // A link carries both ways at once, but the root's core does not.
        let root = match shape {
            TreeShape::Knomial(_) => {
                up.children * (self.within_host().forward_time(c) + self.combine_time(c))
            }
            _ => 0.0,
        };
        let gap =
            (busy * up.gap).max(root).max(round_trip / window(wanted, scratch as usize) as f64);
        Cost::path(round_trip + (n - 1.0) * gap)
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
                Cost::path(link.fan_out_time(peers, bytes))
                    .with_messages(parents * peers, bytes)
                    .with_scratch(bytes)
            })
        };
        let link = self.between_leaders(groups, MOST_COPIES).congested();
        let upper = level(groups.count(), link, p / groups.count() as f64);
        upper.chain(level(groups.largest(), self.within_host(), 1.0)).sum()
    }
}
