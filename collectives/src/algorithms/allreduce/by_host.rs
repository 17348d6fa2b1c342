//! By host: reduce to one leader a host, run another allreduce among the leaders, and broadcast within
//! each host, segment by segment. A link carries no more than it would with one rank a host.
//!
//! An operator that does not commute has a leader for each run of consecutive ranks on a host.
//! Cost: T(h) + ⌈log_k l⌉ (2α′ + (k − 1)(2β′ + γ)m), for h hosts of l ranks. T is the cost of the
//! other algorithm, and α′ and β′ are those within a host.

use crate::algorithms::prelude::*;

use super::{direct, doubling, ring};
use crate::model::{Case, Layout};

pub(super) const DOUBLING: TableEntry = entry!("hosts-doubling", by_doubling, doubling_cost)
    .with_degree()
    .chunked(Chunked::Vector)
    .keeping(Order::Rank)
    .needing(TWO_LEVELS, has_two_levels);
pub(super) const RING: TableEntry = entry!("hosts-ring", by_ring, ring_cost)
    .chunked(Chunked::HostBlocks)
    .needing(TWO_LEVELS, has_two_levels);
pub(super) const DIRECT: TableEntry = entry!("hosts-direct", by_direct, direct_cost)
    .with_degree()
    .chunked(Chunked::HostBlocks)
    .keeping(Order::Rank)
    .needing(TWO_LEVELS, has_two_levels);

const TWO_LEVELS: &str = "needs several hosts, and ranks that can combine within one";

fn has_two_levels(case: &Case, layout: &Layout) -> bool {
    (2..layout.ranks()).contains(&layout.groups(case.order).count())
}

#[derive(Clone, Copy)]
enum LeaderAlgorithm {
    Doubling,
    Ring,
    Direct,
}

async fn by_doubling(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    run(cx, data, LeaderAlgorithm::Doubling).await
}

async fn by_ring(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    run(cx, data, LeaderAlgorithm::Ring).await
}

async fn by_direct(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    run(cx, data, LeaderAlgorithm::Direct).await
}

async fn run(cx: &Context<'_>, data: Buffers<'_>, algorithm: LeaderAlgorithm) -> Result<()> {
    let hosts = cx.layout.groups(cx.order);
    let tree = &Tree::within(hosts, TreeShape::Knomial(cx.degree), cx.comm.rank());
    let leaders = tree.parent.is_none().then(|| cx.comm.among(&hosts.leaders()));
    let leaders = &leaders.as_ref().map(|comm| Context { comm, ..*cx });
    let size = if let LeaderAlgorithm::Doubling = algorithm {
        cx.chunk
    } else {
        cx.chunk.saturating_mul(hosts.count())
    };
    let segments = data.chunks(size).map(|(tag, mut part)| async move {
        tree.reduce(cx, tag, &mut part).await?;
        match (leaders, algorithm) {
            (Some(cx), LeaderAlgorithm::Doubling) => doubling::segment(cx, tag, &mut part).await?,
            (Some(cx), LeaderAlgorithm::Ring) => ring::segment(cx, tag, &mut part).await?,
            (Some(cx), LeaderAlgorithm::Direct) => direct::segment(cx, tag, &mut part).await?,
            (None, _) => {}
        }
        tree.bcast(cx, tag, part.output).await
    });
    let held = (size / cx.chunk).saturating_mul(tree.children.len().max(cx.degree));
    cx.pipeline(Window::ring(1).holding(held), segments).await
}

fn doubling_cost(model: &Model<'_>) -> Cost {
    let (hosts, (n, c)) = (model.layout.groups(model.case.order), model.chunks(model.bytes()));
    doubling::cost_among(model, hosts.count(), model.between_leaders(hosts), c).times(n)
        + within_hosts(model, n)
}

fn ring_cost(model: &Model<'_>) -> Cost {
    let hosts = model.layout.hosts();
    ring::cost_among(model, hosts) + within_hosts(model, model.chunks(model.block(hosts)).0)
}

fn direct_cost(model: &Model<'_>) -> Cost {
    let hosts = model.layout.groups(model.case.order);
    let segments = model.chunks(model.block(hosts.count())).0;
    direct::cost_among(model, hosts.count(), model.between_leaders(hosts))
        + within_hosts(model, segments)
}

/// The cost of all segments going up and down the tree within each host.
fn within_hosts(model: &Model<'_>, segments: f64) -> Cost {
    let (hosts, (p, m)) = (model.layout.groups(model.case.order), model.ranks_and_bytes());
    let (bytes, followers) = (m / segments, p - hosts.count() as f64);
    let chunk = model.chunk_through_level(
        TreeShape::Knomial(model.degree),
        hosts.largest(),
        model.within_host(),
        bytes,
        true,
    );
    Cost::path(2.0 * (chunk.latency + (segments - 1.0) * chunk.gap))
        .with_messages(2.0 * segments * followers, bytes)
        .with_memory_work(followers * m)
        .with_scratch(chunk.children * bytes)
}
