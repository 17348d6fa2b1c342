//! Memory that all ranks share, in which long frames wait while they travel. The simulator sees only
//! their lengths, so a frame is copied twice.
//!
//! Blocks come in powers of two. The first words hold a list of the free blocks of each size, and how
//! much has ever been used. Only the rank whose turn it is may allocate or free.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::sys::Mapping;

/// What does not fit travels through the simulator, as short frames do.
pub(super) const SIZE: usize = 256 << 20;
const SMALLEST: usize = 4096;
/// No list has this place, since no block is of one byte.
const USED: usize = 0;

pub(super) struct Arena(Mapping);

impl Arena {
    pub(super) fn map(file: BorrowedFd<'_>) -> io::Result<Arena> {
        Mapping::shared(file, SIZE).map(Arena)
    }

    fn pointer(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset.checked_add(length).is_some_and(|end| end <= SIZE), "it is in the arena");
        self.0.start().cast_mut().wrapping_add(offset)
    }

    fn word(&self, offset: usize) -> &AtomicUsize {
        assert!(offset.is_multiple_of(size_of::<usize>()), "a word is aligned");
        // SAFETY: it is aligned, and lies in the mapping.
        unsafe { AtomicUsize::from_ptr(self.pointer(offset, size_of::<usize>()).cast()) }
    }

    fn free_list(&self, length: usize) -> &AtomicUsize {
        self.word(length.next_power_of_two().ilog2() as usize * size_of::<usize>())
    }

    /// The offset of a block for `length` bytes, unless they are few or there is no room.
    pub(super) fn allocate(&self, length: usize) -> Option<usize> {
        if length < SMALLEST {
            return None;
        }
        let (list, used) = (self.free_list(length), self.word(USED));
        let free = list.load(Relaxed);
        if free != 0 {
            list.store(self.word(free).load(Relaxed), Relaxed);
            return Some(free);
        }
        let start = used.load(Relaxed).max(SMALLEST);
        let end = Some(start + length.next_power_of_two()).filter(|&end| end <= SIZE)?;
        used.store(end, Relaxed);
        Some(start)
    }

    pub(super) fn free(&self, offset: usize, length: usize) {
        self.word(offset).store(self.free_list(length).swap(offset, Relaxed), Relaxed);
    }

    pub(super) fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the range lies in the mapping, and its block is the caller's until it is sent.
        unsafe {
            self.pointer(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    pub(super) fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: the range lies in the mapping, and its block is the caller's until it is freed.
        unsafe {
            self.pointer(offset, into.len()).copy_to_nonoverlapping(into.as_mut_ptr(), into.len())
        };
    }
}
