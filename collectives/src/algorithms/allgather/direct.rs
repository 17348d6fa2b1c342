//! Each rank sends its block straight to every other, to k − 1 at a time. For few ranks.
//!
//! Cost: α(p − 1)/(k − 1) + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("direct", blockwise).with_degree();

/// About the least that a switch queues for a port. A send ends when the kernel has its bytes, so several
/// senders' blocks meet at one port, and longer ones may be lost there. A tie then goes to the ring.
const QUEUED: f64 = 256.0 * 1024.0;

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let mut blocks = data.output.into_blocks(cx.blocks);
    let (own, destination) = take_own_block(&data.input, &mut blocks[cx.comm.rank()]);
    cx.exchange_with_all(0, |_| own, blocks.into_iter()).await?;
    copy_unless_in_place(destination, own);
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let p = model.layout.ranks();
    let longest = model.longest(1.0, model.block(p));
    let may_overflow = model.layout.hosts() > 2 && longest > QUEUED;
    let handicap = if may_overflow { 1.02 } else { 1.0 };
    model.all_pairs_exchange(p, model.all_pairs_link(), longest).times(handicap)
        + Cost::path(model.combine_time(model.block(p)))
}
