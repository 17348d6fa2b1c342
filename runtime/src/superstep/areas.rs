//! The table of registered areas. All ranks register and remove alike, so their tables agree.

use super::memory::{Block, Span};
use crate::common::digest::Digest;

/// The name of a registered area, equal on all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    pub(super) index: usize,
    /// Tells this area from earlier ones at its index, and from those of other teams.
    pub(super) serial: u64,
}

impl Slot {
    /// Its place in the table, which a later area may take over.
    pub fn index(self) -> usize {
        self.index
    }
}

/// An area's length in bytes on each rank.
pub(super) enum Extents {
    /// Not before the first sync.
    Unknown,
    AllAlike,
    ByRank(Box<[usize]>),
}

pub(super) struct Entry {
    serial: u64,
    pub(super) span: Span,
    pub(super) extents: Extents,
    pub(super) is_leaving: bool,
    _owner: Option<Block>,
}

impl Entry {
    #[inline]
    pub(super) fn extent_at(&self, rank: usize) -> Option<usize> {
        match &self.extents {
            Extents::Unknown => None,
            Extents::AllAlike => Some(self.span.len()),
            Extents::ByRank(extents) => Some(extents[rank]),
        }
    }
}

pub(super) struct Areas {
    entries: Vec<Option<Entry>>,
    vacant: Vec<usize>,
    serials: Digest,
    /// Registered in this superstep.
    pub(super) fresh: Vec<Slot>,
    /// To be removed at the end of this superstep.
    pub(super) leaving: Vec<Slot>,
}

impl Areas {
    pub(super) fn new(team: u64) -> Areas {
        Areas {
            entries: Vec::new(),
            vacant: Vec::new(),
            serials: Digest::of(team),
            fresh: Vec::new(),
            leaving: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, span: Span, owner: Option<Block>) -> Slot {
        self.serials = self.serials.number(1);
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        let slot = Slot { index, serial: self.serials.value() };
        self.entries[index] = Some(Entry {
            serial: slot.serial,
            span,
            extents: Extents::Unknown,
            is_leaving: false,
            _owner: owner,
        });
        self.fresh.push(slot);
        slot
    }

    #[inline]
    pub(super) fn get(&self, slot: Slot) -> Option<&Entry> {
        self.entries.get(slot.index)?.as_ref().filter(|entry| entry.serial == slot.serial)
    }

    pub(super) fn get_mut(&mut self, slot: Slot) -> Option<&mut Entry> {
        self.entries.get_mut(slot.index)?.as_mut().filter(|entry| entry.serial == slot.serial)
    }

    /// The memory of the area that another rank names by its index.
    #[inline]
    pub(super) fn span_at(&self, index: usize) -> Option<Span> {
        Some(self.entries.get(index)?.as_ref()?.span)
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        if self.get(slot).is_some() {
            self.entries[slot.index] = None;
            self.vacant.push(slot.index);
        }
    }

    /// The lengths of the fresh areas on this rank.
    pub(super) fn fresh_lengths(&self) -> impl Iterator<Item = u64> {
        self.fresh.iter().map(|&slot| self.get(slot).map_or(0, |entry| entry.span.len() as u64))
    }
}
