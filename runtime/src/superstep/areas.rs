//! The table of registered areas. All ranks register and remove the same ones, so their tables agree.

use super::memory::OwnedMemory;
use crate::common::digest::Digest;
use crate::common::span::Span;

/// The name of a registered area, equal on all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    pub(super) index: usize,
    /// Tells this area from earlier ones at its index, and from those of other teams.
    pub(super) serial: u64,
}

/// An area's length in bytes on each rank.
pub(super) enum Extents {
    /// Until the sync that follows the registration.
    Unknown,
    AllEqual,
    ByRank(Box<[usize]>),
}

pub(super) struct RegisteredArea {
    serial: u64,
    pub(super) span: Span,
    pub(super) extents: Extents,
    /// `None` if the program counts in bytes.
    pub(super) element_size: Option<usize>,
    is_marked_for_removal: bool,
    _owner: Option<OwnedMemory>,
}

impl RegisteredArea {
    #[inline]
    pub(super) fn extent_at(&self, rank: usize) -> Option<usize> {
        match &self.extents {
            Extents::Unknown => None,
            Extents::AllEqual => Some(self.span.len()),
            Extents::ByRank(extents) => Some(extents[rank]),
        }
    }
}

pub(super) struct Areas {
    entries: Vec<Option<RegisteredArea>>,
    vacant: Vec<usize>,
    serials: Digest,
    /// Registered in this superstep.
    pub(super) registered: Vec<Slot>,
    /// To be removed at the end of this superstep.
    pub(super) to_remove: Vec<Slot>,
}

impl Areas {
    pub(super) fn new(team: u64) -> Areas {
        Areas {
            entries: Vec::new(),
            vacant: Vec::new(),
            serials: Digest::of(team),
            registered: Vec::new(),
            to_remove: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, span: Span, owner: Option<OwnedMemory>) -> Slot {
        self.serials = self.serials.number(1);
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() - 1
        });
        let slot = Slot { index, serial: self.serials.value() };
        self.entries[index] = Some(RegisteredArea {
            serial: slot.serial,
            span,
            extents: Extents::Unknown,
            element_size: None,
            is_marked_for_removal: false,
            _owner: owner,
        });
        self.registered.push(slot);
        slot
    }

    #[inline]
    pub(super) fn get(&self, slot: Slot) -> Option<&RegisteredArea> {
        self.entries.get(slot.index)?.as_ref().filter(|entry| entry.serial == slot.serial)
    }

    pub(super) fn get_mut(&mut self, slot: Slot) -> Option<&mut RegisteredArea> {
        self.entries.get_mut(slot.index)?.as_mut().filter(|entry| entry.serial == slot.serial)
    }

    /// The memory of the area that another rank names by its index.
    #[inline]
    pub(super) fn span_at(&self, index: usize) -> Option<Span> {
        Some(self.entries.get(index)?.as_ref()?.span)
    }

    /// Has the next sync remove the area. Returns `false` if there is none, or it is marked already.
    pub(super) fn mark_for_removal(&mut self, slot: Slot) -> bool {
        let Some(entry) = self.get_mut(slot).filter(|entry| !entry.is_marked_for_removal) else {
            return false;
        };
        entry.is_marked_for_removal = true;
        self.to_remove.push(slot);
        true
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        if self.get(slot).is_some() {
            self.entries[slot.index] = None;
            self.vacant.push(slot.index);
        }
    }

    /// The lengths of the newly registered areas on this rank.
    pub(super) fn registered_lengths(&self) -> impl Iterator<Item = u64> {
        self.registered
            .iter()
            .map(|&slot| self.get(slot).map_or(0, |entry| entry.span.len() as u64))
    }
}
