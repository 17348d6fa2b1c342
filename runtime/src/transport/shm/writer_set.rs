//! Which ranks have written to a reader, so that it never touches the pages of the others' rings.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::primitives::{AtomicU32, AtomicU64};

#[derive(Clone, Copy)]
pub(super) struct WriterSet<'a> {
    /// Lets the reader look at one word until the set grows.
    pub(super) count: &'a AtomicU32,
    pub(super) bits: &'a [AtomicU64],
}

impl WriterSet<'_> {
    /// For a writer, once.
    pub(super) fn insert(self, writer: usize) {
        self.bits[writer / 64].fetch_or(1 << (writer % 64), Relaxed);
        self.count.fetch_add(1, Release);
    }

    /// After this, `contains` holds for at least so many.
    #[inline]
    pub(super) fn len(self) -> usize {
        self.count.load(Acquire) as usize
    }

    pub(super) fn contains(self, writer: usize) -> bool {
        self.bits[writer / 64].load(Relaxed) >> (writer % 64) & 1 == 1
    }
}
