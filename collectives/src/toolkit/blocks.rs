//! Splitting a vector into consecutive blocks.

use std::ops::Range;

/// Where the blocks of a vector begin and end.
#[derive(Clone, Copy)]
pub(crate) enum Blocks<'a> {
    /// `count` blocks of `least` bytes, some of which have one of the `spare` elements as well.
    Even { count: usize, least: usize, spare: usize, element: usize },
    /// The start of each block, then the end of the last.
    Listed(&'a [usize]),
}

impl Blocks<'_> {
    /// Splits `len` bytes into `count` blocks, between elements.
    #[inline]
    pub fn even(len: usize, element: usize, count: usize) -> Blocks<'static> {
        let elements = len / element;
        Blocks::Even { count, least: elements / count * element, spare: elements % count, element }
    }

    /// `count` blocks of `len` bytes each.
    pub fn equal(len: usize, count: usize) -> Blocks<'static> {
        Blocks::Even { count, least: len, spare: 0, element: len }
    }

    #[inline]
    pub fn count(&self) -> usize {
        match *self {
            Blocks::Even { count, .. } => count,
            Blocks::Listed(starts) => starts.len() - 1,
        }
    }

    #[inline]
    fn start(&self, block: usize) -> usize {
        match *self {
            Blocks::Even { least, spare: 0, .. } => least * block,
            Blocks::Even { count, least, spare, element } => {
                least * block + (spare * block).div_ceil(count) * element
            }
            Blocks::Listed(starts) => starts[block],
        }
    }

    #[inline]
    pub fn get(&self, block: usize) -> Range<usize> {
        self.span(block..block + 1)
    }

    /// The bytes of several blocks.
    #[inline]
    pub fn span(&self, blocks: Range<usize>) -> Range<usize> {
        self.start(blocks.start)..self.start(blocks.end)
    }

    pub fn iter(self) -> impl Iterator<Item = Range<usize>> + Send {
        (0..self.count()).map(move |block| self.get(block))
    }

    /// The bytes of the longest block.
    #[inline]
    pub fn longest(&self) -> usize {
        match *self {
            Blocks::Even { .. } => self.start(1),
            Blocks::Listed(_) => self.iter().map(|block| block.len()).max().unwrap_or(0),
        }
    }

    /// How many times as long as the mean the longest block is, to the nearest power of two.
    pub fn skew(&self) -> usize {
        let Blocks::Listed(_) = self else { return 1 };
        let mean = self.span(0..self.count()).len() as f64 / self.count() as f64;
        1 << (self.longest() as f64 / mean.max(1.0)).log2().round() as u32
    }

    /// How many chunks the longest block has. An empty one has one.
    pub fn chunks(&self, chunk: usize) -> usize {
        self.longest().div_ceil(chunk).max(1)
    }

    /// One of a block's chunks, which is empty past the block's end.
    pub fn chunk(&self, block: usize, index: usize, chunk: usize) -> Range<usize> {
        let Range { start, end } = self.get(block);
        let start = end.min(start + index * chunk);
        start..end.min(start.saturating_add(chunk))
    }
}

/// A range of ranks in nearly equal parts.
pub(crate) struct Partition {
    start: usize,
    parts: Blocks<'static>,
    /// The part that holds the given rank.
    pub own: usize,
}

impl Partition {
    /// Splits `ranks` into `degree` parts, then the part that holds `rank`, until it stands alone.
    pub fn nested(
        ranks: Range<usize>,
        rank: usize,
        degree: usize,
    ) -> impl Iterator<Item = Partition> {
        let split = move |ranks: Range<usize>| {
            let (start, len, count) = (ranks.start, ranks.len(), degree.min(ranks.len()));
            (len > 1).then(|| Partition {
                start,
                parts: Blocks::even(len, 1, count),
                own: (rank - start) * count / len,
            })
        };
        std::iter::successors(split(ranks), move |outer| split(outer.part(outer.own)))
    }

    pub fn count(&self) -> usize {
        self.parts.count()
    }

    pub fn part(&self, index: usize) -> Range<usize> {
        let part = self.parts.get(index);
        self.start + part.start..self.start + part.end
    }
}

/// Takes away the first `len` bytes, or as many as there are.
pub(crate) fn take_front<'a>(bytes: &mut &'a mut [u8], len: usize) -> &'a mut [u8] {
    bytes.split_off_mut(..len.min(bytes.len())).unwrap_or_default()
}

/// Borrows ascending, disjoint ranges of `bytes` all at once.
pub(crate) fn split_ranges(
    mut bytes: &mut [u8],
    ranges: impl Iterator<Item = Range<usize>> + Send,
) -> impl Iterator<Item = &mut [u8]> + Send {
    let mut passed = 0;
    ranges.map(move |range| {
        let (slice, rest) =
            std::mem::take(&mut bytes)[range.start - passed..].split_at_mut(range.len());
        bytes = rest;
        passed = range.end;
        slice
    })
}

/// Splits `bytes` into `count` equal parts, even if they are empty.
pub(crate) fn split_equally(
    bytes: &mut [u8],
    count: usize,
) -> impl Iterator<Item = &mut [u8]> + Send {
    let len = bytes.len() / count.max(1);
    split_ranges(bytes, (0..count).map(move |part| part * len..(part + 1) * len))
}
