//! Buffers as the core's collectives take them. One that is a run of bytes is lent as it is, and any
//! other is packed.

use std::collections::BTreeSet;

use superstep_collectives::raw::{InputBlocks, OutputBlocks, lend_mut};
use superstep_runtime::raw::Scattered;

use crate::arguments::Address;
use crate::communicators::Communicator;
use crate::datatypes::buffer::{Buffer, Given};
use crate::errors::handlers::Scope;
use crate::failure::{Result, ensure};
use crate::handles::Ref;

/// Owns the packed copies of one call. What it lends must not be used once it is gone.
#[derive(Default)]
pub struct Staging {
    packed: Vec<Packed>,
    /// An input is known to lie in an output.
    is_aliased: bool,
}

struct Packed {
    bytes: Vec<u8>,
    /// Where they go when the call has ended, one after the other.
    targets: Vec<Buffer>,
}

impl Staging {
    pub fn input(&mut self, buffer: &Buffer) -> &'static [u8] {
        buffer.lend().unwrap_or_else(|| self.scratch_copy(buffer))
    }

    /// `blocks` of an input, for a call that also writes `output`. It is copied if the two overlap.
    #[inline(always)]
    pub fn input_beside(
        &mut self,
        given: Given,
        blocks: usize,
        output: &[u8],
    ) -> Result<&'static [u8]> {
        match given.lend_basic(blocks) {
            Some(input) if !overlap(input, output) => Ok(input),
            _ => self.any_input_beside(given, blocks, output),
        }
    }

    /// The same, or `None` in place.
    #[inline(always)]
    pub fn optional_input(
        &mut self,
        given: Option<Given>,
        blocks: usize,
        output: &[u8],
    ) -> Result<Option<&'static [u8]>> {
        let Some(given) = given else { return Ok(None) };
        Ok(Some(self.input_beside(given, blocks, output)?))
    }

    #[inline(never)]
    fn any_input_beside(
        &mut self,
        given: Given,
        blocks: usize,
        output: &[u8],
    ) -> Result<&'static [u8]> {
        let buffer = given.check(blocks)?;
        let input = self.input(&buffer);
        self.is_aliased |= overlap(input, output);
        Ok(if overlap(input, output) { self.scratch_copy(&buffer) } else { input })
    }

    /// The same beside blocks.
    pub fn input_among(&mut self, buffer: &Buffer, outputs: &[Buffer]) -> &'static [u8] {
        match self.may_overlap(std::slice::from_ref(buffer), outputs) {
            true => self.scratch_copy(buffer),
            false => self.input(buffer),
        }
    }

    fn may_overlap(&mut self, inputs: &[Buffer], outputs: &[Buffer]) -> bool {
        let hulls =
            |blocks| <[Buffer]>::iter(blocks).filter(|block| block.length > 0).map(Buffer::hull);
        let hull = |blocks| {
            hulls(blocks).reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
        };
        let Some((read, written)) = hull(inputs).zip(hull(outputs)) else { return false };
        let may_overlap = read.start < written.end && written.start < read.end;
        if may_overlap {
            let starts = BTreeSet::from_iter(hulls(outputs).map(|hull| hull.start));
            self.is_aliased |= hulls(inputs).any(|hull| starts.contains(&hull.start));
        }
        may_overlap
    }

    /// The standard forbids an input within an output, but what it means is plain. So the call goes
    /// ahead on a copy rather than end the job, and only a program that handles errors is told.
    #[inline(always)]
    pub fn check_aliases(&self, comm: &Ref<Communicator>) -> Result {
        ensure!(
            !self.is_aliased || Scope::from(comm.handle()).is_fatal(),
            ERR_BUFFER,
            "the send buffer lies in the receive buffer: pass MPI_IN_PLACE"
        );
        Ok(())
    }

    /// What the root of a broadcast passes, which the core takes as mutable but only reads.
    #[inline(always)]
    pub fn source(&mut self, given: Given) -> Result<&'static mut [u8]> {
        given.lend_basic_mut(1).map_or_else(|| self.any_mutable(given, 1, true, false), Ok)
    }

    /// A copy that the call may overwrite.
    pub fn scratch_copy(&mut self, buffer: &Buffer) -> &'static mut [u8] {
        self.stage(std::slice::from_ref(buffer), true, false)
    }

    /// `blocks` of an output. With `is_read`, it begins with the buffer's bytes.
    #[inline(always)]
    pub fn output(
        &mut self,
        given: Given,
        blocks: usize,
        is_read: bool,
    ) -> Result<&'static mut [u8]> {
        given
            .lend_basic_mut(blocks)
            .map_or_else(|| self.any_mutable(given, blocks, is_read, true), Ok)
    }

    #[inline(never)]
    fn any_mutable(
        &mut self,
        given: Given,
        blocks: usize,
        is_read: bool,
        is_written: bool,
    ) -> Result<&'static mut [u8]> {
        let buffer = given.check(blocks)?;
        Ok(buffer.lend_mut().unwrap_or_else(|| self.stage(&[buffer], is_read, is_written)))
    }

    pub fn input_blocks(&mut self, blocks: &[Buffer], outputs: &[Buffer]) -> InputBlocks<'static> {
        let lengths = blocks.iter().map(|block| block.length);
        match offsets(blocks).filter(|_| !self.may_overlap(blocks, outputs)) {
            // SAFETY: see `Buffer`.
            Some((base, offsets)) => unsafe { InputBlocks::lent(base.pointer(), lengths, offsets) },
            None => InputBlocks::packed(self.stage(blocks, true, false), lengths),
        }
    }

    pub fn output_blocks(&mut self, blocks: &[Buffer], is_read: bool) -> OutputBlocks<'static> {
        let lengths = blocks.iter().map(|block| block.length);
        match offsets(blocks).filter(|(_, offsets)| are_disjoint(blocks, offsets)) {
            // SAFETY: see `Buffer`.
            Some((base, offsets)) => unsafe {
                OutputBlocks::lent(base.pointer(), lengths, offsets)
            },
            None => OutputBlocks::packed(self.stage(blocks, is_read, true), lengths),
        }
    }

    /// The same `buffer` as the block of each rank for which `is_sent` holds.
    pub fn repeated_input(
        &mut self,
        buffer: &Buffer,
        is_sent: impl ExactSizeIterator<Item = bool>,
    ) -> InputBlocks<'static> {
        let offsets = std::iter::repeat_n(0, is_sent.len());
        let lengths = is_sent.map(|is_sent| if is_sent { buffer.length } else { 0 });
        InputBlocks::displaced(self.input(buffer), lengths, offsets)
    }

    #[inline(never)]
    fn stage(&mut self, blocks: &[Buffer], is_read: bool, is_written: bool) -> &'static mut [u8] {
        let mut bytes = vec![0; blocks.iter().map(|block| block.length).sum()];
        let mut rest = &mut bytes[..];
        for block in blocks.iter().filter(|_| is_read) {
            block.pack(0, rest.split_off_mut(..block.length).expect("it has room for all"));
        }
        // SAFETY: see `Staging`. Moving a vector leaves its bytes where they are.
        let lent = unsafe { lend_mut(bytes.as_mut_ptr(), bytes.len()) };
        self.packed
            .push(Packed { bytes, targets: if is_written { blocks.to_vec() } else { Vec::new() } });
        lent
    }

    #[inline(always)]
    pub fn finish(&mut self) {
        if !self.packed.is_empty() {
            self.unpack();
        }
    }

    #[inline(never)]
    fn unpack(&mut self) {
        for Packed { bytes, targets } in self.packed.drain(..) {
            let mut rest = &bytes[..];
            for mut target in targets {
                target.unpack(0, rest.split_off(..target.length).expect("it holds them all"));
            }
        }
    }
}

#[inline(always)]
fn overlap(one: &[u8], other: &[u8]) -> bool {
    let (one, other) = (one.as_ptr_range(), other.as_ptr_range());
    one.start.max(other.start) < one.end.min(other.end)
}

/// The standard forbids the opposite, but other MPIs let the last block win, and programs rely on it.
fn are_disjoint(blocks: &[Buffer], offsets: &[isize]) -> bool {
    let runs = offsets.iter().zip(blocks).map(|(&start, block)| (start, block.length));
    let mut runs = Vec::from_iter(runs.filter(|&(_, length)| length > 0));
    runs.sort_unstable();
    runs.windows(2).all(|pair| pair[1].0.abs_diff(pair[0].0) >= pair[0].1)
}

/// The start of the first block that has bytes, and how far each is from it, if each is one run.
fn offsets(blocks: &[Buffer]) -> Option<(Address, Vec<isize>)> {
    let base =
        blocks.iter().find(|block| block.length > 0).map_or(Some(Address::NULL), Buffer::start)?;
    let offset = |block: &Buffer| Some(block.start()?.0.wrapping_sub(base.0));
    Some((base, blocks.iter().map(offset).collect::<Option<_>>()?))
}
