//! Pairwise: in step i, send to the rank i ahead and receive from the rank i behind, k − 1 chunks at a
//! time. Each link then carries one flow each way, and no queue builds up. For long blocks.
//!
//! Cost: (p − 1)(α + βm/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry =
    entry!("pairwise", blockwise).with_degree().chunked(Chunked::Blocks);

async fn run(cx: &Context<'_>, data: BlockBuffers<'_>) -> Result<()> {
    let ((rank, p), input) = (cx.rank_and_size(), &data.input);
    let mut buffers = data.output.into_blocks(cx.received);
    // Uneven blocks go whole, so that a pair that disagrees on a length finds out.
    let chunk = if let Blocks::Listed(_) = cx.blocks { isize::MAX as usize } else { cx.chunk };
    let chunks = cx.blocks.chunks(chunk);
    let exchanges = (chunks..p * chunks).map(|step| {
        let (to, from, index) = (cx.ahead(step / chunks), cx.behind(step / chunks), step % chunks);
        let outgoing = input.block(cx.blocks, to).chunks(chunk).nth(index).unwrap_or_default();
        cx.send_recv(0, (to, outgoing), (from, take_front(&mut buffers[from], chunk)))
    });
    join_window(cx.degree - 1, exchanges).await?;
    buffers[rank].copy_from(input.block(cx.blocks, rank));
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    let p = model.layout.ranks();
    model.all_pairs_exchange(p, model.all_pairs_link(), model.block(p))
        + Cost::path(model.combine_time(model.block(p)))
}
