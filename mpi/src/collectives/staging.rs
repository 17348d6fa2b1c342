//! Buffers as the core's collectives take them. One that is a run of bytes is lent as it is, and any
//! other is packed.

use superstep_collectives::raw::{InputBlocks, OutputBlocks, lend_mut};
use superstep_runtime::raw::Scattered;

use crate::arguments::Address;
use crate::datatypes::buffer::Buffer;

/// Owns the packed copies of one call. What it lends must not be used once it is gone.
#[derive(Default)]
pub struct Staging(Vec<Packed>);

struct Packed {
    bytes: Vec<u8>,
    /// Where they go when the call has ended, one after the other.
    targets: Vec<Buffer>,
}

impl Staging {
    #[inline(always)]
    pub fn input(&mut self, buffer: &Buffer) -> &'static [u8] {
        buffer.lend().unwrap_or_else(|| self.scratch_copy(buffer))
    }

    /// An input for a call that also writes `output`. Only the gaps of the two may overlap, but a
    /// program that breaks this rule still gets what it meant.
    #[inline(always)]
    pub fn input_beside(&mut self, buffer: &Buffer, output: &[u8]) -> &'static [u8] {
        let (input, written) = (self.input(buffer), output.as_ptr_range());
        let read = input.as_ptr_range();
        if read.start < written.end && written.start < read.end {
            self.scratch_copy(buffer)
        } else {
            input
        }
    }

    /// The same beside blocks.
    pub fn input_among(&mut self, buffer: &Buffer, outputs: &[Buffer]) -> &'static [u8] {
        if may_overlap(std::slice::from_ref(buffer), outputs) {
            self.scratch_copy(buffer)
        } else {
            self.input(buffer)
        }
    }

    /// What the root of a broadcast passes, which the core takes as mutable but only reads.
    #[inline(always)]
    pub fn source(&mut self, buffer: &Buffer) -> &'static mut [u8] {
        buffer.lend_mut().unwrap_or_else(|| self.scratch_copy(buffer))
    }

    /// A copy that the call may overwrite.
    pub fn scratch_copy(&mut self, buffer: &Buffer) -> &'static mut [u8] {
        self.stage(std::slice::from_ref(buffer), true, false)
    }

    /// With `is_read`, it begins with the buffer's bytes.
    #[inline(always)]
    pub fn output(&mut self, buffer: &Buffer, is_read: bool) -> &'static mut [u8] {
        buffer.lend_mut().unwrap_or_else(|| self.stage(std::slice::from_ref(buffer), is_read, true))
    }

    pub fn input_blocks(&mut self, blocks: &[Buffer], outputs: &[Buffer]) -> InputBlocks<'static> {
        let lengths = blocks.iter().map(|block| block.length);
        match offsets(blocks).filter(|_| !may_overlap(blocks, outputs)) {
            // SAFETY: see `Buffer`.
            Some((base, offsets)) => unsafe { InputBlocks::lent(base.pointer(), lengths, offsets) },
            None => InputBlocks::packed(self.stage(blocks, true, false), lengths),
        }
    }

    pub fn output_blocks(&mut self, blocks: &[Buffer], is_read: bool) -> OutputBlocks<'static> {
        let lengths = blocks.iter().map(|block| block.length);
        match offsets(blocks) {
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
        self.0
            .push(Packed { bytes, targets: if is_written { blocks.to_vec() } else { Vec::new() } });
        lent
    }

    #[inline(always)]
    pub fn finish(self) {
        if !self.0.is_empty() {
            self.unpack();
        }
    }

    #[inline(never)]
    fn unpack(self) {
        for Packed { bytes, targets } in self.0 {
            let mut rest = &bytes[..];
            for mut target in targets {
                target.unpack(0, rest.split_off(..target.length).expect("it holds them all"));
            }
        }
    }
}

fn may_overlap(inputs: &[Buffer], outputs: &[Buffer]) -> bool {
    let hull = |blocks: &[Buffer]| {
        let hulls = blocks.iter().filter(|block| block.length > 0).map(Buffer::hull);
        hulls.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))
    };
    hull(inputs)
        .zip(hull(outputs))
        .is_some_and(|(read, written)| read.start < written.end && written.start < read.end)
}

/// The start of the first block that has bytes, and how far each is from it, if each is one run.
fn offsets(blocks: &[Buffer]) -> Option<(Address, Vec<isize>)> {
    let base =
        blocks.iter().find(|block| block.length > 0).map_or(Some(Address::NULL), Buffer::start)?;
    let offset = |block: &Buffer| Some(block.start()?.0.wrapping_sub(base.0));
    Some((base, blocks.iter().map(offset).collect::<Option<_>>()?))
}
