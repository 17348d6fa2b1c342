//! Pipelined ring: each of p blocks goes round once to be combined, and once more to be copied. For
//! long vectors. A rank sends only as fast as it receives, so no queue builds up in the network.
//!
//! Needs an operator that commutes.
//! Cost: (p − 1)(2α + (2β + γ)m/p).

use crate::algorithms::prelude::*;

pub(super) const ENTRY: TableEntry = entry!("ring").chunked(Chunked::Blocks);

async fn run(cx: &Context<'_>, data: Buffers<'_>) -> Result<()> {
    let ring = cx.comm.among(cx.layout.by_host().ranks());
    let cx = &Context { comm: &ring, ..*cx };
    let segments = data.chunks(cx.chunk.saturating_mul(ring.size()));
    let segments = segments.map(|(tag, mut part)| async move { segment(cx, tag, &mut part).await });
    cx.pipeline(Window::ring(1).holding(1), segments).await
}

pub(super) async fn segment(cx: &Context<'_>, tag: u32, data: &mut Buffers<'_>) -> Result<()> {
    let (p, next, previous) = (cx.comm.size(), cx.comm.next(), cx.comm.previous());
    let ranges = Blocks::even(data.len(), cx.element, p);
    let mut rest = data.lend_output();
    let mut blocks: Vec<_> = ranges.iter().map(|block| rest.split_off(block.len())).collect();
    for step in 0..2 * (p - 1) {
        let pair = [cx.behind(step % p), cx.behind((step + 1) % p)];
        let [outgoing, incoming] = blocks.get_disjoint_mut(pair).expect("neighbours differ");
        if step < p - 1 {
            send_while_receiving(
                cx.comm.send(next, tag, outgoing.value()),
                incoming.recv_and_prepend(cx, previous, tag),
            )
            .await?;
        } else {
            cx.send_recv(tag, (next, outgoing.value()), (previous, incoming.overwrite())).await?;
        }
    }
    blocks[0].copy_to_output();
    Ok(())
}

fn cost(model: &Model<'_>) -> Cost {
    cost_among(model, model.layout.ranks())
}

pub(super) fn cost_among(model: &Model<'_>, count: usize) -> Cost {
    let (steps, block) = (count as f64 - 1.0, model.block(count));
    model.ring_steps(count, 2.0 * steps, block, 0.5).with_scratch(model.chunks(block).1)
}
