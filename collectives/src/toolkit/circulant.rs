//! Träff's circulant graph: reduce-scatter and allgather in ⌈log₂ p⌉ rounds, for any p.
//!
//! A rank counts blocks from its own. Each round of a reduce-scatter sends the upper half of the
//! blocks that it still holds to the rank that owns the first of them. An allgather does the reverse.

use std::ops::Range;

use superstep_runtime::Result;

use super::{Blocks, Context, join_all, send_while_receiving};

/// The blocks that each round of a reduce-scatter sends away: from ⌈p/2⌉..p down to 1..2.
pub(crate) fn skips(p: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + Send {
    let held = move |round: u32| p.div_ceil(1 << round);
    (0..p.next_power_of_two().ilog2()).map(move |round| held(round + 1)..held(round))
}

/// Leaves this rank's block of `vector` combined over all ranks, and the others unspecified.
pub(crate) async fn reduce_scatter(
    cx: &Context<'_>,
    blocks: Blocks<'_>,
    vector: &mut [u8],
) -> Result<()> {
    for skip in skips(cx.comm.size()) {
        let (sent, kept) = (wrapped(cx, blocks, skip.clone()), wrapped(cx, blocks, 0..skip.len()));
        let mut received = [cx.pool.take(kept.0[0].len()), cx.pool.take(kept.0[1].len())];
        let (to, from, outgoing) = (cx.ahead(skip.start), cx.behind(skip.start), &*vector);
        send_while_receiving(
            join_all(
                sent.0.into_iter().take(sent.1).map(|range| cx.comm.send(to, 0, &outgoing[range])),
            ),
            join_all(
                received.iter_mut().take(kept.1).map(|buffer| cx.comm.recv_into(from, 0, buffer)),
            ),
        )
        .await?;
        for (range, value) in kept.0.into_iter().zip(&received) {
            cx.operator.append(&mut vector[range], value);
        }
    }
    Ok(())
}

/// Fills in every other rank's block of `vector`.
pub(crate) async fn allgather(
    cx: &Context<'_>,
    blocks: Blocks<'_>,
    vector: &mut [u8],
) -> Result<()> {
    for skip in skips(cx.comm.size()).rev() {
        let ([known, more_known], sends) = wrapped(cx, blocks, 0..skip.len());
        let ([new, more_new], receives) = wrapped(cx, blocks, skip.clone());
        let [known, more_known, new, more_new] = vector
            .get_disjoint_mut([known, more_known, new, more_new])
            .expect("blocks do not overlap");
        let (to, from) = (cx.behind(skip.start), cx.ahead(skip.start));
        send_while_receiving(
            join_all(
                [known, more_known].into_iter().take(sends).map(|bytes| cx.comm.send(to, 0, bytes)),
            ),
            join_all(
                [new, more_new]
                    .into_iter()
                    .take(receives)
                    .map(|buffer| cx.comm.recv_into(from, 0, buffer)),
            ),
        )
        .await?;
    }
    Ok(())
}

/// The bytes of blocks counted from this rank's: up to the vector's end, and from its start. Also
/// whether that makes one message or two.
fn wrapped(
    cx: &Context<'_>,
    blocks: Blocks<'_>,
    counted: Range<usize>,
) -> ([Range<usize>; 2], usize) {
    let (p, start) = (cx.comm.size(), cx.ahead(counted.start));
    let end = start + counted.len();
    (
        [blocks.span(start..end.min(p)), blocks.span(0..end.saturating_sub(p))],
        1 + usize::from(end > p),
    )
}
