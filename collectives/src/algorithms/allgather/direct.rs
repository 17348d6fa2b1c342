//! Each rank sends its block straight to every other, to k − 1 at a time. For few ranks.
//!
//! Cost: α(p − 1)/(k − 1) + βm(p − 1)/p.

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("direct", blockwise).with_degree();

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
    // A send ends when the kernel has the block, so flows meet at a port even with one peer at a
    // time. The formula counts that only for several.
    let link = model.all_pairs_link();
    let link = if model.degree == 2 { model.contended(link, longest) } else { link };
    model.all_pairs_exchange(p, link, longest) + Cost::path(model.combine_time(model.block(p)))
}
