//! A call's input and output, where each rank's block may lie anywhere in memory.

use super::{Blocks, Buffers, split_ranges};
use crate::toolkit::CopyFrom;

/// The caller's buffers, for an algorithm that sends and receives each block on its own.
pub(crate) struct BlockBuffers<'a> {
    pub input: InputMemory<'a>,
    pub output: OutputMemory<'a>,
}

pub(crate) enum InputMemory<'a> {
    /// It is in the output.
    InPlace,
    /// One vector, or blocks that follow one another in rank order.
    Packed(&'a [u8]),
    /// A slice for each rank.
    Separate(Vec<&'a [u8]>),
}

pub(crate) enum OutputMemory<'a> {
    Packed(&'a mut [u8]),
    Separate(Vec<&'a mut [u8]>),
}

impl<'a> InputMemory<'a> {
    #[inline]
    pub fn new(input: Option<&'a [u8]>) -> InputMemory<'a> {
        input.map_or(InputMemory::InPlace, InputMemory::Packed)
    }

    /// The input, if it is one slice.
    #[inline]
    pub fn packed(&self) -> Option<&'a [u8]> {
        match *self {
            InputMemory::Packed(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// The block for `rank`, in a call that does not work in place.
    #[inline]
    pub fn block(&self, blocks: Blocks<'_>, rank: usize) -> &'a [u8] {
        match self {
            InputMemory::InPlace => {
                unreachable!("an input that is in place has no blocks of its own")
            }
            InputMemory::Packed(bytes) => &bytes[blocks.get(rank)],
            InputMemory::Separate(slices) => slices[rank],
        }
    }
}

impl<'a> OutputMemory<'a> {
    /// An output that is one block or one vector.
    #[inline]
    pub fn into_packed(self) -> &'a mut [u8] {
        match self {
            OutputMemory::Packed(bytes) => bytes,
            OutputMemory::Separate(_) => {
                unreachable!("only an output of several blocks can have gaps")
            }
        }
    }

    /// The block from `rank`.
    #[inline]
    pub fn block(&mut self, blocks: Blocks<'_>, rank: usize) -> &mut [u8] {
        match self {
            OutputMemory::Packed(bytes) => &mut bytes[blocks.get(rank)],
            OutputMemory::Separate(slices) => slices[rank],
        }
    }

    /// The block from each rank.
    pub fn into_blocks(self, blocks: Blocks<'_>) -> Vec<&'a mut [u8]> {
        match self {
            OutputMemory::Packed(bytes) => split_ranges(bytes, blocks.iter()).collect(),
            OutputMemory::Separate(slices) => slices,
        }
    }
}

impl<'a> BlockBuffers<'a> {
    /// Without an input, the call works in place.
    #[inline]
    pub fn packed(input: Option<&'a [u8]>, output: &'a mut [u8]) -> BlockBuffers<'a> {
        BlockBuffers { input: InputMemory::new(input), output: OutputMemory::Packed(output) }
    }
}

impl<'a> From<Buffers<'a>> for BlockBuffers<'a> {
    fn from(buffers: Buffers<'a>) -> BlockBuffers<'a> {
        BlockBuffers::packed(buffers.input, buffers.output)
    }
}

/// In an allgather, gives the rank's own block and where to copy it, which is empty in place.
pub(crate) fn take_own_block<'a>(
    input: &InputMemory<'a>,
    in_output: &mut &'a mut [u8],
) -> (&'a [u8], &'a mut [u8]) {
    let in_output = std::mem::take(in_output);
    match input.packed() {
        Some(own) => (own, in_output),
        None => (in_output, &mut []),
    }
}

/// Copies a rank's own block. A rank that works in place has an empty `destination`.
pub(crate) fn copy_unless_in_place(destination: &mut [u8], block: &[u8]) {
    if !destination.is_empty() {
        destination.copy_from(block);
    }
}
