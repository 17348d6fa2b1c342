//! Bytes that one rank publishes and many read in place, with no lock.
//!
//! A publication takes one of its writer's slots. Readers know which, and poll it for a key. For
//! each pair of ranks there are two words with a bit for each slot: the writer flips the bit in one
//! when it takes the slot, and the reader flips it in the other when it has finished. Each word has
//! one owner, so no reader contends with another, and a slot is free when all its bits are equal.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::primitives::{AtomicU32, AtomicU64, SharedByte};

/// How many publications a rank can have unread.
pub(crate) const SLOTS: usize = 64;
/// The bytes of a slot that share the cache line of its key.
pub(super) const WITH_KEY: usize = 48;
/// A publication up to this long follows its key, where readers can fetch both at once.
pub(crate) const IN_SLOT: usize = WITH_KEY + 512;

#[repr(C, align(64))]
pub(super) struct Slot {
    pub(super) key: AtomicU64,
    pub(super) notes: [AtomicU32; 2],
    pub(super) bytes: [SharedByte; IN_SLOT],
}

impl Slot {
    /// Hands over all that was written before. `key` is never 0, and is never used again.
    #[inline]
    pub(super) fn publish(&self, key: u64, notes: [u32; 2]) {
        self.notes[0].store(notes[0], Relaxed);
        self.notes[1].store(notes[1], Relaxed);
        self.key.store(key, Release);
    }

    /// The notes of the publication with `key`, if it is there.
    #[inline]
    pub(super) fn find(&self, key: u64) -> Option<[u32; 2]> {
        let notes = || [self.notes[0].load(Relaxed), self.notes[1].load(Relaxed)];
        (self.key.load(Acquire) == key).then(notes)
    }
}

/// Whose a slot is: the team, the number and the hash of the call, and the publication's key.
pub(crate) type Label = [u64; 4];

/// Loom checks one of fewer words.
#[repr(transparent)]
pub(super) struct SharedLabel<const N: usize = 4>(pub(super) [AtomicU64; N]);

impl<const N: usize> SharedLabel<N> {
    /// For the writer, before it takes the slot.
    #[inline(always)]
    pub(super) fn set(&self, label: [u64; N]) {
        for (field, value) in self.0.iter().zip(label) {
            field.store(value, Release);
        }
    }

    /// The label of `slot`, if the reader of `pair` has yet to release that. Another of its threads
    /// may do so meanwhile, and the label is then written again.
    pub(super) fn of_unreleased(&self, pair: Pair<'_>, slot: usize) -> Option<[u64; N]> {
        let is_unreleased = || pair.unreleased() >> slot & 1 == 1;
        let read = || self.0.each_ref().map(|field| field.load(Acquire));
        is_unreleased().then(read).filter(|label| is_unreleased() && read() == *label)
    }
}

/// The two words of one writer and one reader.
#[derive(Clone, Copy)]
pub(super) struct Pair<'a> {
    pub(super) taken: &'a AtomicU64,
    pub(super) released: &'a AtomicU64,
}

impl Pair<'_> {
    /// For the writer, one thread at a time.
    #[inline]
    pub(super) fn take(self, slot: usize) {
        self.taken.store(self.taken.load(Relaxed) ^ 1 << slot, Release);
    }

    /// For the reader, once it will not look at the bytes again.
    #[inline]
    pub(super) fn release(self, slot: usize) {
        self.released.fetch_xor(1 << slot, Release);
    }

    /// A bit for each slot that the reader has yet to release.
    #[inline]
    pub(super) fn unreleased(self) -> u64 {
        self.released.load(Acquire) ^ self.taken.load(Acquire)
    }
}
