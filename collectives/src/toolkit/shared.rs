//! What the algorithms for shared memory are written with: publishing chunks, and folding them.
//!
//! A rank may have to wait until its earlier publications of the call have been read. So in each
//! step it reads all that is due to it before it publishes again, and it holds no view of a rank
//! that may in turn wait for it.

use crate::toolkit::CopyFrom;
use std::ops::Range;

use superstep_runtime::Result;
use superstep_runtime::raw::{self, LONGEST_PUBLICATION, View};

use super::{Blocks, Buffers, Context};

/// The ranks whose arenas, of a mebibyte each, fit in a core's share of a common last-level cache.
const ARENAS_IN_CACHE: f64 = 3.0;

/// `chunk`, or less if `parts` of them would not fit in one publication.
pub(crate) fn chunk_that_fits(chunk: usize, element: usize, parts: usize) -> usize {
    if chunk.saturating_mul(parts) <= LONGEST_PUBLICATION {
        return chunk;
    }
    (LONGEST_PUBLICATION / parts / element).max(1) * element
}

impl<'a> Context<'a> {
    /// The chunk for publications that hold `parts` of them.
    #[inline]
    pub fn shared_chunk(&self, parts: usize) -> usize {
        chunk_that_fits(self.chunk, self.element, parts)
    }

    /// For a chain. Where many ranks share a core, each would else write all that it can in its
    /// turn, and its bytes would leave the cache before they are read.
    pub fn keep_in_step(&self) {
        if self.layout.ranks_per_core() > ARENAS_IN_CACHE {
            raw::shorten_lead(self.comm);
        }
    }

    /// All ranks of the team.
    #[inline]
    pub fn all(&self) -> Range<usize> {
        0..self.comm.size()
    }

    /// The other ranks, from the next one on, so that they do not all read one rank at once.
    #[inline]
    pub fn others(&self) -> impl Iterator<Item = usize> + Send + use<> {
        let (rank, p) = self.rank_and_size();
        (rank + 1..p).chain(0..rank)
    }

    /// Gives `bytes` to those of `readers` that are not this rank.
    #[inline]
    pub fn publish<'b>(
        &'b self,
        tag: u32,
        readers: Range<usize>,
        bytes: &'b [u8],
    ) -> impl Future<Output = Result<()>> + Send + 'b {
        raw::publish(self.comm, tag, readers, bytes.len(), |room| room.copy_for_readers(bytes))
    }

    /// The same for `left ⊕ right`, which is written nowhere else.
    pub fn publish_combined<'b>(
        &'b self,
        tag: u32,
        reader: usize,
        (left, right): (&'b [u8], &'b [u8]),
    ) -> impl Future<Output = Result<()>> + Send + 'b {
        let fill = move |room: &mut [u8]| self.operator.combine(room, left, right);
        raw::publish(self.comm, tag, reader..reader + 1, left.len(), fill)
    }

    /// Publishes a [`Row`] of `block(rank)` for each other rank.
    #[inline]
    pub fn publish_row<'b, 'c>(
        &'b self,
        tag: u32,
        row: &'b Row<'_>,
        block: impl Fn(usize) -> &'c [u8] + Send + 'b,
    ) -> impl Future<Output = Result<()>> + Send + 'b {
        let fill = move |mut room: &mut [u8]| {
            for rank in self.all().filter(|&rank| rank != row.rank) {
                let part = row.part_of(block(rank));
                super::take_front(&mut room, part.len()).copy_for_readers(part);
            }
        };
        let part = |reader| Row::new(row.blocks, row.chunk.clone(), reader).own_in(row.rank);
        raw::publish_parts(self.comm, tag, self.all(), row.total - row.own.len(), fill, part)
    }

    /// What `from` has published with `tag`. An algorithm asks once, and only if it is a reader.
    #[inline]
    #[allow(unsafe_code)]
    pub fn view(
        &self,
        from: usize,
        tag: u32,
    ) -> impl Future<Output = Result<View<'a>>> + Send + use<'a> {
        // SAFETY: the algorithms keep that rule, and only calls with equal hashes meet.
        unsafe { raw::view(self.comm, from, tag) }
    }

    /// The same for this rank's `part` of a row, or for the whole of any other publication.
    #[inline]
    #[allow(unsafe_code)]
    pub fn view_part(
        &self,
        from: usize,
        tag: u32,
        part: Range<usize>,
    ) -> impl Future<Output = Result<View<'a>>> + Send + use<'a> {
        // SAFETY: as in `view`.
        unsafe { raw::view_part(self.comm, from, tag, part) }
    }

    /// Sets `total` to the combination of what the lower ranks have published, in their order.
    /// `part` says where in a rank's publication its operand is. There must be a lower rank.
    pub async fn fold_lower(
        &self,
        tag: u32,
        total: &mut [u8],
        part: &(impl Fn(usize) -> Range<usize> + Sync),
    ) -> Result<()> {
        let first = self.view_part(0, tag, part(0)).await?;
        if self.comm.rank() == 1 {
            total.copy_from(&first);
            return Ok(());
        }
        let second = self.view_part(1, tag, part(1)).await?;
        self.operator.combine(total, &first, &second);
        drop((first, second));
        for from in 2..self.comm.rank() {
            let view = self.view_part(from, tag, part(from)).await?;
            self.operator.append(total, &view);
        }
        Ok(())
    }

    /// Combines this rank's `value` with what the others below `end` have published, in rank order.
    #[inline]
    pub async fn fold(
        &self,
        tag: u32,
        value: &mut Buffers<'_>,
        end: usize,
        part: impl Fn(usize) -> Range<usize> + Send + Sync,
    ) -> Result<()> {
        let rank = self.comm.rank();
        match (rank, value.input) {
            (0, _) => {}
            (1, _) => {
                let view = self.view_part(0, tag, part(0)).await?;
                value.prepend(self.operator, &view);
            }
            (_, Some(input)) => {
                self.fold_lower(tag, value.overwrite(), &part).await?;
                value.append(self.operator, input);
            }
            (_, None) => {
                let mut lower = self.pool.take(value.len());
                self.fold_lower(tag, &mut lower, &part).await?;
                value.prepend(self.operator, &lower);
            }
        }
        for from in rank + 1..end {
            let view = self.view_part(from, tag, part(from)).await?;
            value.append(self.operator, &view);
        }
        value.copy_to_output();
        Ok(())
    }
}

/// One chunk of each rank's block, side by side. A writer leaves out its own.
pub(crate) struct Row<'a> {
    blocks: Blocks<'a>,
    /// The chunk's place in a block that is long enough.
    chunk: Range<usize>,
    rank: usize,
    /// This rank's chunk, in a row that leaves out none.
    own: Range<usize>,
    total: usize,
}

impl<'a> Row<'a> {
    /// The rows of `blocks` as `rank` sees them, each with a tag. There is at least one.
    #[inline]
    pub fn all(
        blocks: Blocks<'a>,
        chunk: usize,
        rank: usize,
    ) -> impl Iterator<Item = (u32, Row<'a>)> + Send {
        chunks_of(blocks.longest(), chunk)
            .map(move |(tag, chunk)| (tag, Row::new(blocks, chunk, rank)))
    }

    #[inline]
    pub fn new(blocks: Blocks<'a>, chunk: Range<usize>, rank: usize) -> Row<'a> {
        let mut row = Row { blocks, chunk, rank, own: 0..0, total: 0 };
        for other in 0..blocks.count() {
            let end = row.total + row.len_of(other);
            if other == rank {
                row.own = row.total..end;
            }
            row.total = end;
        }
        row
    }

    #[inline]
    fn len_of(&self, rank: usize) -> usize {
        clipped(&self.chunk, self.blocks.get(rank).len()).len()
    }

    /// This row's part of a whole block.
    #[inline]
    pub fn part_of<'b>(&self, block: &'b [u8]) -> &'b [u8] {
        &block[clipped(&self.chunk, block.len())]
    }

    #[inline]
    pub fn part_of_mut<'b>(&self, block: &'b mut [u8]) -> &'b mut [u8] {
        let part = clipped(&self.chunk, block.len());
        &mut block[part]
    }

    /// Where this rank's chunk is in the row that `writer` has published.
    #[inline]
    pub fn own_in(&self, writer: usize) -> Range<usize> {
        let missing = if writer < self.rank { self.len_of(writer) } else { 0 };
        self.own.start - missing..self.own.end - missing
    }
}

/// The chunks of `len` bytes, each with a tag. No bytes are one chunk.
#[inline]
pub(crate) fn chunks_of(
    len: usize,
    chunk: usize,
) -> impl Iterator<Item = (u32, Range<usize>)> + Send {
    let starts = std::iter::successors(Some(0usize), move |start| {
        Some(start + chunk).filter(|&next| next < len)
    });
    (0..).zip(starts.map(move |start| start..len.min(start + chunk)))
}

/// What `range` has in common with the first `len` bytes.
#[inline]
pub(crate) fn clipped(range: &Range<usize>, len: usize) -> Range<usize> {
    range.start.min(len)..range.end.min(len)
}
