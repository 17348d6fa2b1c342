//! A rank's view of all slots of its host: writing its own publications, and reading the others'.
//!
//! Ranks here are places in the segment. Which slot and which part of the arena are free is for the
//! protocol to track.
#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::primitives::{SharedByte, as_bytes, as_bytes_mut};
use super::segment::{ARENA, Segment};
use super::sleep::Fenced;
use super::slot::{IN_SLOT, Label, Pair, WITH_KEY};
use crate::common::bits;
use crate::common::copy::{prepare_read, prepare_write_all};

/// The arena is handed out in this many bytes at a time, so that one word maps all of it.
pub(crate) const UNIT: usize = ARENA / 64;

/// Where readers find a publication, and how they know it.
#[derive(Clone, Copy)]
pub(crate) struct PublicationId {
    pub(crate) slot: usize,
    /// Never 0.
    pub(crate) key: u64,
}

/// The bytes of a publication: in its slot if they fit, and else in the arena from `unit` on.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) unit: usize,
    pub(crate) length: usize,
}

/// A publication that has been found.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub(crate) extent: Extent,
    /// The checksum that its writer gave.
    pub(crate) checksum: u32,
}

/// What a rank can wait for another to do.
#[derive(Clone, Copy)]
pub(crate) enum Awaited {
    Publication(PublicationId),
    /// Of this slot of the waiting rank's.
    Release(usize),
}

impl Segment {
    #[inline]
    fn pair(&self, writer: usize, reader: usize) -> Pair<'_> {
        Pair {
            taken: &self.region(writer).taken[reader],
            released: &self.region(reader).released[writer],
        }
    }

    #[inline]
    fn bytes_at(&self, writer: usize, slot: usize, extent: Extent) -> &[SharedByte] {
        let region = self.region(writer);
        match extent.length {
            length @ ..=IN_SLOT => &region.slots[slot].bytes[..length],
            length => &region.arena[extent.unit * UNIT..][..length],
        }
    }

    /// Takes a free slot for `readers`, one thread at a time. They can read `label` from now on.
    #[inline(always)]
    pub(crate) fn take_slot(
        &self,
        slot: usize,
        label: Label,
        readers: impl Iterator<Item = usize>,
    ) {
        self.region(self.own).labels[slot].set(label);
        for reader in readers {
            self.pair(self.own, reader).take(slot);
        }
    }

    /// Has `fill` write a publication. [`announce`](Self::announce) must follow.
    ///
    /// # Safety
    /// The caller must have taken the slot, and nothing else may use `extent` until its readers have
    /// all released it.
    #[inline(always)]
    pub(crate) unsafe fn publish(
        &self,
        id: PublicationId,
        Found { extent, checksum }: Found,
        fill: impl FnOnce(&mut [u8]),
    ) {
        // SAFETY: the caller has promised it.
        fill(unsafe { as_bytes_mut(self.bytes_at(self.own, id.slot, extent)) });
        let packed = (extent.unit << 24 | extent.length) as u32;
        self.region(self.own).slots[id.slot].publish(id.key, [packed, checksum]);
    }

    /// Wakes those of `readers` that sleep until this rank has published.
    #[inline(always)]
    pub(crate) fn announce(&self, readers: impl Iterator<Item = usize>) -> io::Result<()> {
        let fenced = Fenced::now();
        for reader in readers {
            self.wake(reader, self.own_progress, &fenced)?;
        }
        Ok(())
    }

    /// Says that this rank is likely to publish `length` bytes in `slot` next.
    #[inline]
    pub(crate) fn prepare_slot(&self, slot: usize, length: usize) {
        let slot = &self.region(self.own).slots[slot];
        prepare_write_all(&slot.key);
        prepare_write_all(slot.bytes.get(WITH_KEY..length).unwrap_or_default());
    }

    /// Says that this rank is about to read `length` bytes that `writer` publishes in `slot`.
    #[inline]
    pub(crate) fn expect(&self, writer: usize, slot: usize, length: usize) {
        let bytes = &self.region(writer).slots[slot].bytes;
        prepare_read(bytes.get(WITH_KEY..length).unwrap_or_default());
    }

    #[inline]
    pub(crate) fn find(&self, writer: usize, id: PublicationId) -> Option<Found> {
        let [packed, checksum] = self.region(writer).slots[id.slot].find(id.key)?;
        let extent = Extent { unit: packed as usize >> 24, length: packed as usize & 0xff_ffff };
        Some(Found { extent, checksum })
    }

    /// # Safety
    /// This rank must be a reader of the publication that it found there, and must not release it
    /// while the result lives.
    #[inline]
    pub(crate) unsafe fn published(&self, writer: usize, slot: usize, extent: Extent) -> &[u8] {
        // SAFETY: the writer leaves the bytes alone until all readers have released them.
        unsafe { as_bytes(self.bytes_at(writer, slot, extent)) }
    }

    /// # Safety
    /// This rank must be a reader of the publication in that slot, and release it only once.
    #[inline(always)]
    pub(crate) unsafe fn release(&self, writer: usize, slot: usize) -> io::Result<()> {
        self.pair(writer, self.own).release(slot);
        self.wake(writer, self.own_progress, &Fenced::after_update())
    }

    /// A bit for each of this rank's slots that `reader` has yet to release.
    #[inline]
    pub(crate) fn held_by(&self, reader: usize) -> u64 {
        self.pair(self.own, reader).unreleased()
    }

    /// The slots of `writer` that this rank has yet to release.
    pub(crate) fn unread(&self, writer: usize) -> impl Iterator<Item = (usize, Label)> {
        let pair = self.pair(writer, self.own);
        let labels = &self.region(writer).labels;
        bits(pair.unreleased())
            .filter_map(move |slot| Some((slot, labels[slot].of_unreleased(pair, slot)?)))
    }

    /// Tells `reader` that a publication for it comes as a message.
    pub(crate) fn announce_diversion(&self, reader: usize) {
        self.region(reader).diverted[self.own].fetch_add(1, Relaxed);
    }

    /// Takes back what `writer` announced, now that the message has come.
    pub(crate) fn end_diversion(&self, writer: usize) {
        self.region(self.own).diverted[writer].fetch_sub(1, Relaxed);
    }

    /// Tells whether a rank that polls a slot of `peer` should serve its links instead.
    #[inline]
    pub(crate) fn service_check(&self, peer: usize) -> impl Fn() -> bool {
        let region = self.region(self.own);
        let (is_ring_full, diverted) = (&region.signals.is_ring_full, &region.diverted[peer]);
        || is_ring_full.load(Relaxed) || diverted.load(Relaxed) != 0
    }

    /// Tells whether [`find`](Self::find) would, with the least work for each look.
    #[inline]
    pub(crate) fn finder(&self, writer: usize, id: PublicationId) -> impl Fn() -> bool {
        let slot = &self.region(writer).slots[id.slot];
        move || slot.find(id.key).is_some()
    }

    #[inline]
    pub(crate) fn has_happened(&self, peer: usize, awaited: Awaited) -> bool {
        match awaited {
            Awaited::Publication(id) => self.find(peer, id).is_some(),
            Awaited::Release(slot) => self.held_by(peer) >> slot & 1 == 0,
        }
    }

    /// The place and the job's number of each rank that this one talks to through the segment.
    pub(crate) fn peers(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = self.ranks.iter().copied().enumerate();
        all.filter(|&(place, rank)| place != self.own && self.place(rank).is_some())
    }
}
