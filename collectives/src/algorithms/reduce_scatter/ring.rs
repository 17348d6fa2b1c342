//! Pipelined ring: each block gains a rank's share at every step. For long vectors.
//!
//! A block starts on the host after its owner's and visits the other hosts in turn. Only then does
//! it go round its owner's host, so it crosses that host's link once.
//! Needs an operator that commutes.
//! Cost: (p − l)(α + βm/p) + (p − 1)γm/p, for l ranks a host.

use std::collections::VecDeque;

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("ring").chunked(Chunked::Blocks);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let (input, mut output) = data.into_input_and_output();
    let rings = &HostRings::new(cx.layout.by_host(), cx.comm.rank());
    let pipelines = (0..cx.blocks.chunks(cx.chunk)).map(|index| {
        let (result, tag) = (take_front(&mut output, cx.chunk), index as u32);
        let share = move |owner| &input[cx.blocks.chunk(owner, index, cx.chunk)];
        async move {
            let sums = between_hosts(cx, rings, tag, share).await?;
            let sum = |owner| sums.get(cx.layout.by_host().index_of(owner));
            let share = |owner| sum(owner).map_or(share(owner), |sum| &sum[..]);
            within_host(cx, rings, tag, share, result).await
        }
    });
    cx.pipeline(Window::ring(cx.blocks.skew()).holding(chunks_held(cx.layout)), pipelines).await
}

/// A host's first rank gets the sums for its host's ranks, of the other hosts' shares and its own.
async fn between_hosts<'a, 'b>(
    cx: &Context<'a>,
    rings: &HostRings<'_>,
    tag: u32,
    share: impl Fn(usize) -> &'b [u8] + Send + Sync,
) -> Result<VecDeque<Scratch<'a>>> {
    let ((next, previous), first) = (rings.neighbours(), usize::from(rings.is_first()));
    let mut to_start = if rings.is_first() { rings.host_behind(1) } else { &[] }.iter();
    let mut to_receive = (1 + first..rings.hosts() + first).flat_map(|far| rings.host_behind(far));
    let (mut sums, mut sends_left) = (VecDeque::new(), cx.comm.size() - rings.host_behind(0).len());
    loop {
        let started = to_start.next().filter(|_| sends_left > 0).map(|&owner| share(owner));
        let passed_on = if started.is_none() && sends_left > 0 { sums.pop_front() } else { None };
        let outgoing = started.or(passed_on.as_deref());
        sends_left -= usize::from(outgoing.is_some());
        let Some(&owner) = to_receive.next() else {
            let Some(outgoing) = outgoing else { return Ok(sums) };
            cx.comm.send(next, tag, outgoing).await?;
            continue;
        };
        let mut sum = cx.pool.take(share(owner).len());
        match outgoing {
            Some(outgoing) => cx.send_recv(tag, (next, outgoing), (previous, &mut sum)).await?,
            None => cx.comm.recv_into(previous, tag, &mut sum).await?,
        }
        cx.operator.append(&mut sum, share(owner));
        sums.push_back(sum);
    }
}

async fn within_host<'a>(
    cx: &Context<'_>,
    rings: &HostRings<'_>,
    tag: u32,
    share: impl Fn(usize) -> &'a [u8] + Send + Sync,
    result: &mut [u8],
) -> Result<()> {
    let (rank, (next, previous)) = (cx.comm.rank(), rings.local_neighbours());
    if previous == rank {
        result.copy_from(share(rank));
        return Ok(());
    }
    let mut last: Option<Scratch<'_>> = None;
    for owner in rings.local_ranks_behind().skip(1) {
        let (outgoing, mut sum) =
            (last.as_deref().unwrap_or(share(previous)), cx.pool.take(share(owner).len()));
        cx.send_recv(tag, (next, outgoing), (previous, &mut sum)).await?;
        cx.operator.append(&mut sum, share(owner));
        last = Some(sum);
    }
    let outgoing = last.as_deref().unwrap_or(share(previous));
    cx.send_recv(tag, (next, outgoing), (previous, result)).await?;
    cx.operator.append(result, share(rank));
    Ok(())
}

/// The most sums that one pipeline has at a time.
fn chunks_held(layout: &crate::model::Layout) -> usize {
    match (layout.hosts(), layout.most_per_host()) {
        (1, _) | (_, 1) => 2,
        (_, ranks) => ranks + 2,
    }
}

fn cost(model: &Model<'_>) -> Cost {
    let block = model.block(model.layout.ranks());
    let scratch = chunks_held(model.layout) as f64 * model.chunks(block).1;
    model.host_ring_steps(block, 1.0).with_scratch(scratch)
}
