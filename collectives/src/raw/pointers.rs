//! Memory that a caller lends by pointer. The caller picks the lifetime, so with `'static` a call
//! can be given to [`Comm::spawn`](superstep_runtime::Comm::spawn).
#![allow(unsafe_code)]

use std::ops::Range;

use super::blocks::{disjoint_order, input, packed_range, ranges, starts};
use super::{InputBlocks, OutputBlocks};
use crate::toolkit::OutputMemory;

/// The `len` bytes at `start`, which is ignored if `len` is 0.
///
/// # Safety
/// The bytes must lie in one allocation, be initialised, and be neither written nor freed until the
/// call that is given them has ended or its future has been dropped. Dropping the
/// [`Request`](superstep_runtime::Request) of a spawned call does neither. The slice must not be
/// used after that.
pub unsafe fn lend<'a>(start: *const u8, len: usize) -> &'a [u8] {
    if len == 0 {
        return &[];
    }
    // SAFETY: the caller has promised all that this needs.
    unsafe { std::slice::from_raw_parts(start, len) }
}

/// The `len` bytes at `start`, which is ignored if `len` is 0.
///
/// # Safety
/// As for [`lend`], and meanwhile nothing else may read the bytes, not even as the call's input.
pub unsafe fn lend_mut<'a>(start: *mut u8, len: usize) -> &'a mut [u8] {
    if len == 0 {
        return &mut [];
    }
    // SAFETY: the caller has promised all that this needs.
    unsafe { std::slice::from_raw_parts_mut(start, len) }
}

impl InputBlocks<'_> {
    /// Block i is the `counts[i]` bytes at `displacements[i]` bytes from `base`. The gaps between
    /// blocks are not borrowed, so they may be in use.
    ///
    /// # Safety
    /// Each block that is not empty must lie in the allocation of `base`, and meet the contract of
    /// [`lend`]. A null `base`, or an address that wraps around, only makes the call fail.
    pub unsafe fn lent(
        base: *const u8,
        counts: impl IntoIterator<Item = usize>,
        displacements: impl IntoIterator<Item = isize>,
    ) -> Self {
        let starts = starts(counts);
        // SAFETY: each range is a block, or blocks with no gap between them.
        let slice = |range: Range<usize>| unsafe { lend(base.with_addr(range.start), range.len()) };
        let memory = addresses(base, &starts, displacements).map(|ranges| input(ranges, slice));
        InputBlocks { starts, memory }
    }
}

impl OutputBlocks<'_> {
    /// Block i is the `counts[i]` bytes at `displacements[i]` bytes from `base`. The gaps between
    /// blocks are not borrowed, so they may be in use.
    ///
    /// # Safety
    /// Each block that is not empty must lie in the allocation of `base`, and meet the contract of
    /// [`lend_mut`]. A null `base`, an address that wraps around, or two of these blocks that
    /// overlap only make the call fail.
    pub unsafe fn lent(
        base: *mut u8,
        counts: impl IntoIterator<Item = usize>,
        displacements: impl IntoIterator<Item = isize>,
    ) -> Self {
        let starts = starts(counts);
        // SAFETY: each range is a block, or blocks with no gap between them, and no two overlap.
        let slice =
            |range: Range<usize>| unsafe { lend_mut(base.with_addr(range.start), range.len()) };
        let memory = addresses(base, &starts, displacements).and_then(|ranges| {
            if let Some(all) = packed_range(&ranges) {
                return Ok(OutputMemory::Packed(slice(all)));
            }
            disjoint_order(&ranges)?;
            Ok(OutputMemory::Separate(ranges.into_iter().map(slice).collect()))
        });
        OutputBlocks { starts, memory }
    }
}

fn addresses(
    base: *const u8,
    starts: &[usize],
    displacements: impl IntoIterator<Item = isize>,
) -> Result<Vec<Range<usize>>, String> {
    ranges(starts, displacements, |block, count, displacement| {
        if base.is_null() {
            return Err(format!("block {block} has {count} bytes, but the buffer is null"));
        }
        let start = base.addr().checked_add_signed(displacement).filter(|&start| start > 0);
        start.and_then(|start| Some(start..start.checked_add(count)?)).ok_or_else(|| {
            format!("block {block}, at displacement {displacement}, is outside the address space")
        })
    })
}
