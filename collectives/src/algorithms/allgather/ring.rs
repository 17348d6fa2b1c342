//! Pipelined ring: each rank passes on the chunks that it has received. For long blocks.
//!
//! Blocks first go round their own host. They then visit the other hosts in turn, so none comes back
//! over the link by which it left.
//! Cost: (p − l)(α + βm/p), for l ranks a host.

use std::collections::VecDeque;

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("ring", blockwise).chunked(Chunked::Blocks);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let (rank, rings) = (cx.comm.rank(), &HostRings::new(cx.layout.by_host(), cx.comm.rank()));
    let mut blocks = data.output.into_blocks(cx.blocks);
    let (own, destination) = take_own_block(&data.input, &mut blocks[rank]);
    blocks[rank] = destination;
    let pipelines =
        own.chunks(cx.chunk).chain(std::iter::repeat(&[][..])).take(cx.blocks.chunks(cx.chunk));
    let pipelines = (0..).zip(pipelines).map(|(tag, own)| {
        let buffers = blocks.iter_mut().map(|block| take_front(block, cx.chunk)).collect();
        gather_chunks(cx, rings, tag, own, buffers)
    });
    cx.pipeline(Window::ring(cx.blocks.skew()), pipelines).await
}

/// Fills `buffers`, which has a chunk of each rank's block.
async fn gather_chunks<'a>(
    cx: &Context<'_>,
    rings: &HostRings<'_>,
    tag: u32,
    own: &'a [u8],
    mut buffers: Vec<&'a mut [u8]>,
) -> Result<()> {
    let mut to_pass_on = VecDeque::from([own]);
    let (next, previous) = rings.local_neighbours();
    for owner in rings.local_ranks_behind() {
        let buffer = std::mem::take(&mut buffers[owner]);
        cx.send_recv(tag, (next, to_pass_on[to_pass_on.len() - 1]), (previous, buffer)).await?;
        to_pass_on.push_back(buffer);
    }
    if !rings.is_last() || rings.hosts() == 1 {
        to_pass_on.clear();
    }
    let (next, previous) = rings.neighbours();
    for distance in 1..rings.hosts() {
        for &owner in rings.host_behind(distance).iter().rev() {
            let buffer = std::mem::take(&mut buffers[owner]);
            match to_pass_on.pop_front() {
                Some(chunk) => cx.send_recv(tag, (next, chunk), (previous, buffer)).await?,
                None => cx.comm.recv_into(previous, tag, buffer).await?,
            }
            if !rings.is_last() || distance + 1 < rings.hosts() {
                to_pass_on.push_back(buffer);
            }
        }
    }
    for chunk in to_pass_on {
        cx.comm.send(next, tag, chunk).await?;
    }
    copy_unless_in_place(buffers[cx.comm.rank()], own);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let block = model.block(model.layout.ranks());
    model.host_ring_steps(block, 0.0) + Cost::path(model.combine_time(block))
}
