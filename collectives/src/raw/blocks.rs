//! Counts and displacements: where in the caller's memory each rank's block lies.
//!
//! The constructors do not fail. The call that is given bad blocks does, so that its error names it.

use std::ops::Range;

use superstep_runtime::raw::sorting;

use crate::call::total;
use crate::toolkit::{InputMemory, OutputMemory, split_ranges};

/// A block of bytes to send to each rank. They may overlap, since they are only read.
pub struct InputBlocks<'a> {
    /// Where each block would start were they packed, and then their total.
    pub(super) starts: Vec<usize>,
    pub(super) memory: Result<InputMemory<'a>, String>,
}

/// A block of bytes to receive from each rank. No two may overlap, and the gaps are left alone.
pub struct OutputBlocks<'a> {
    pub(super) starts: Vec<usize>,
    pub(super) memory: Result<OutputMemory<'a>, String>,
}

impl<'a> InputBlocks<'a> {
    /// Blocks of `counts` bytes that follow one another and fill `buffer`.
    pub fn packed(buffer: &'a [u8], counts: impl IntoIterator<Item = usize>) -> Self {
        InputBlocks { starts: starts(counts), memory: Ok(InputMemory::Packed(buffer)) }
    }

    /// Block i is the `counts[i]` bytes from `buffer[displacements[i]]` on. The displacement of an
    /// empty block is ignored.
    pub fn displaced(
        buffer: &'a [u8],
        counts: impl IntoIterator<Item = usize>,
        displacements: impl IntoIterator<Item = usize>,
    ) -> Self {
        let starts = starts(counts);
        let ranges = ranges_within(buffer.len(), &starts, displacements);
        InputBlocks { starts, memory: ranges.map(|ranges| input(ranges, |range| &buffer[range])) }
    }
}

impl<'a> OutputBlocks<'a> {
    /// Blocks that lie anywhere.
    pub fn separate(blocks: Vec<&'a mut [u8]>) -> Self {
        let starts = starts(blocks.iter().map(|block| block.len()));
        OutputBlocks { starts, memory: Ok(OutputMemory::Separate(blocks)) }
    }

    /// Blocks of `counts` bytes that follow one another and fill `buffer`.
    pub fn packed(buffer: &'a mut [u8], counts: impl IntoIterator<Item = usize>) -> Self {
        OutputBlocks { starts: starts(counts), memory: Ok(OutputMemory::Packed(buffer)) }
    }

    /// Block i is the `counts[i]` bytes from `buffer[displacements[i]]` on. The displacement of an
    /// empty block is ignored.
    pub fn displaced(
        buffer: &'a mut [u8],
        counts: impl IntoIterator<Item = usize>,
        displacements: impl IntoIterator<Item = usize>,
    ) -> Self {
        let starts = starts(counts);
        let memory = ranges_within(buffer.len(), &starts, displacements).and_then(|ranges| {
            if let Some(all) = packed_range(&ranges) {
                return Ok(OutputMemory::Packed(&mut buffer[all]));
            }
            let order = disjoint_order(&ranges)?;
            let mut slices: Vec<&mut [u8]> = ranges.iter().map(|_| Default::default()).collect();
            let ascending = split_ranges(buffer, order.iter().map(|&block| ranges[block].clone()));
            for (&block, slice) in order.iter().zip(ascending) {
                slices[block] = slice;
            }
            Ok(OutputMemory::Separate(slices))
        });
        OutputBlocks { starts, memory }
    }
}

/// Where blocks of these lengths would start were they packed, and then their total.
pub(super) fn starts(counts: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let ends = counts.into_iter().scan(0usize, |end, count| {
        *end = end.saturating_add(count);
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

fn ranges_within(
    len: usize,
    starts: &[usize],
    displacements: impl IntoIterator<Item = usize>,
) -> Result<Vec<Range<usize>>, String> {
    ranges(starts, displacements, |block, count, start| match start.checked_add(count) {
        Some(end) if end <= len => Ok(start..end),
        _ => Err(format!(
            "block {block} has {count} bytes at displacement {start}, but the buffer has only {len}"
        )),
    })
}

/// The range of each block: `0..0` if it is empty, else `locate(block, count, displacement)`.
pub(super) fn ranges<D>(
    starts: &[usize],
    displacements: impl IntoIterator<Item = D>,
    locate: impl Fn(usize, usize, D) -> Result<Range<usize>, String>,
) -> Result<Vec<Range<usize>>, String> {
    if isize::try_from(total(starts)).is_err() {
        return Err("the blocks add up to more than memory can hold".into());
    }
    let counts = starts.len() - 1;
    let mut displacements = displacements.into_iter();
    let mut ranges = Vec::with_capacity(counts);
    for (block, displacement) in (0..counts).zip(&mut displacements) {
        let count = starts[block + 1] - starts[block];
        ranges.push(if count == 0 { 0..0 } else { locate(block, count, displacement)? });
    }
    if ranges.len() < counts {
        return Err(format!("there are {} displacements for {counts} counts", ranges.len()));
    }
    if displacements.next().is_some() {
        return Err(format!("there are more displacements than the {counts} counts"));
    }
    Ok(ranges)
}

/// The input whose blocks are at `ranges`.
pub(super) fn input<'a>(
    ranges: Vec<Range<usize>>,
    slice: impl Fn(Range<usize>) -> &'a [u8],
) -> InputMemory<'a> {
    match packed_range(&ranges) {
        Some(all) => InputMemory::Packed(slice(all)),
        None => InputMemory::Separate(ranges.into_iter().map(slice).collect()),
    }
}

/// The range that the blocks fill, if they follow one another in rank order.
pub(super) fn packed_range(ranges: &[Range<usize>]) -> Option<Range<usize>> {
    let mut blocks = ranges.iter().filter(|range| !range.is_empty());
    let first = blocks.next().cloned().unwrap_or(0..0);
    blocks.try_fold(first, |all, next| (all.end == next.start).then_some(all.start..next.end))
}

/// The blocks that are not empty, by address, unless two of them overlap.
pub(super) fn disjoint_order(ranges: &[Range<usize>]) -> Result<Vec<usize>, String> {
    let mut order: Vec<_> = (0..ranges.len()).filter(|&block| !ranges[block].is_empty()).collect();
    sorting::sort_by_key(&mut order, |&block| ranges[block].start);
    match order.windows(2).find(|pair| ranges[pair[0]].end > ranges[pair[1]].start) {
        Some(pair) => Err(format!("blocks {} and {} overlap", pair[0], pair[1])),
        None => Ok(order),
    }
}
