//! Pairwise: in step i, send to the rank i ahead and receive from the rank i behind, k − 1 chunks at a
//! time. Each link then carries one flow each way, and no queue builds up. For long blocks.
//!
//! Cost: (p − 1)(α + βm/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: Entry = entry!("pairwise", blockwise).with_degree().cutting(Cuts::Blocks);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let ((rank, p), input) = (cx.place(), &data.input);
    let mut rooms = data.output.into_blocks(cx.received);
    // Uneven blocks go whole, so that a pair that disagrees on a length finds out.
    let chunk = if let Blocks::Listed(_) = cx.blocks { isize::MAX as usize } else { cx.chunk };
    let chunks = cx.blocks.chunks(chunk);
    let swaps = (chunks..p * chunks).map(|step| {
        let (to, from, index) = (cx.ahead(step / chunks), cx.behind(step / chunks), step % chunks);
        let outgoing = input.block(cx.blocks, to).chunks(chunk).nth(index).unwrap_or_default();
        cx.swap(0, (to, outgoing), (from, take_front(&mut rooms[from], chunk)))
    });
    join_window(cx.degree - 1, swaps).await?;
    rooms[rank].copy_from_slice(input.block(cx.blocks, rank));
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let p = model.layout.ranks();
    model.all_pairs_exchange(p, model.all_pairs_link(), model.block(p))
        + Cost::path(model.combine_time(model.block(p)))
}
