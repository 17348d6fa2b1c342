//! The superstep engine, on bytes. [`Bsp`](crate::Bsp) and the C interface are thin layers on it.

use std::fmt::Display;
use std::ops::{Deref, Range};

use super::areas::{Areas, Slot};
use super::drafts::{Blob, Draft, Drafts, Reach};
use super::mail::{Cursor, Inbox};
use super::memory::{Block, Span};
use super::records::{LONG, MAX_EXTENT};
use super::routing::Router;
use super::terms::Term;
use crate::Comm;
use crate::Error;
use crate::Result;
use crate::common::digest::Digest;
use crate::team::transfer::Origin;

pub(super) const UNKNOWN_AREA: &str = "the area has been removed, or belongs to another team";

/// One rank's supersteps in one team. A bad call is kept, and returned by the next sync.
pub struct Supersteps {
    comm: Comm,
    pub(super) areas: Areas,
    pub(super) drafts: Drafts,
    pub(super) inbox: Inbox,
    pub(super) router: Option<Router>,
    /// Those of the current sync. It is kept for its allocation.
    pub(super) terms: Vec<Term>,
    /// Of the types of the areas and queues made in this superstep.
    pub(super) fresh_types: Digest,
    pub(super) fresh_queues: u64,
    pub(super) fault: Option<Error>,
    /// Still set at the next sync if the last one was forgotten part-way.
    pub(super) is_syncing: bool,
}

impl Supersteps {
    pub(crate) fn on(comm: Comm) -> Supersteps {
        Supersteps {
            areas: Areas::new(comm.channel().team),
            drafts: Drafts::new(comm.size()),
            inbox: Inbox::default(),
            router: None,
            terms: Vec::new(),
            fresh_types: Digest::default(),
            fresh_queues: 0,
            fault: None,
            is_syncing: false,
            comm,
        }
    }

    /// Supersteps on a duplicate of `team`.
    pub fn new(team: &Comm) -> Supersteps {
        Supersteps::on(team.duplicate())
    }

    pub(super) fn add_area(&mut self, span: Span, owner: Option<Block>, element: &str) -> Slot {
        self.fresh_types = self.fresh_types.text(element);
        self.areas.add(span, owner)
    }

    /// Removes an area at once. All ranks must do so in the same order, straight after a sync.
    pub fn forget(&mut self, slot: Slot) {
        self.areas.remove(slot);
    }

    pub(super) fn remove_at_sync(&mut self, origin: Origin, slot: Slot) {
        match self.areas.get_mut(slot).map(|entry| std::mem::replace(&mut entry.is_leaving, true)) {
            Some(false) => self.areas.leaving.push(slot),
            _ => self.refuse(origin, UNKNOWN_AREA),
        }
    }

    /// A put that copies `data` now.
    #[track_caller]
    #[inline]
    pub fn put(&mut self, to: usize, slot: Slot, offset: usize, data: &[u8]) {
        self.put_copy(Origin::here("put"), to, slot, offset, data);
    }

    #[inline]
    pub(super) fn put_copy(
        &mut self,
        origin: Origin,
        to: usize,
        slot: Slot,
        offset: usize,
        data: &[u8],
    ) {
        let start = self.drafts.copies.len();
        let entry = self.areas.get(slot).filter(|_| to < self.comm.size());
        let extent = entry
            .and_then(|entry| entry.extent_at(to))
            .filter(|&extent| extent as u64 <= MAX_EXTENT);
        let Some(draft) = self.admit(origin, to, slot, offset, data.len()) else { return };
        if data.len() < LONG {
            draft.checked_area = (slot.serial, extent.unwrap_or(0));
            return draft.puts.push_data(slot.index, offset, data);
        }
        draft.push_long_put(
            slot.index,
            offset,
            data.len(),
            Blob::Copied(start..start + data.len()),
        );
        self.drafts.copies.extend_from_slice(data);
    }

    /// A put that reads `source` as late as the sync, if it is long.
    #[inline]
    pub(super) fn put_span(
        &mut self,
        origin: Origin,
        to: usize,
        slot: Slot,
        offset: usize,
        source: Span,
    ) {
        if source.len() < LONG {
            return self.put_copy(origin, to, slot, offset, source.bytes());
        }
        let Some(draft) = self.admit(origin, to, slot, offset, source.len()) else { return };
        draft.push_long_put(slot.index, offset, source.len(), Blob::Lent(source));
    }

    pub(super) fn put_block(
        &mut self,
        origin: Origin,
        to: usize,
        slot: Slot,
        offset: usize,
        block: Block,
    ) {
        self.put_span(origin, to, slot, offset, block.span());
        if block.span().len() >= LONG {
            self.drafts.handed_over.push(block);
        }
    }

    #[inline]
    pub(super) fn get_span(
        &mut self,
        origin: Origin,
        from: usize,
        slot: Slot,
        offset: usize,
        destination: Span,
    ) {
        let Some(draft) = self.admit(origin, from, slot, offset, destination.len()) else { return };
        draft.requests.push_get(slot.index, offset, destination.len());
        draft.destinations.push(destination);
    }

    /// The draft for a put or a get, unless that is empty or known to be wrong.
    #[inline]
    pub(super) fn admit(
        &mut self,
        origin: Origin,
        rank: usize,
        slot: Slot,
        offset: usize,
        length: usize,
    ) -> Option<&mut Draft> {
        if length == 0 {
            return None;
        }
        let bytes = offset..offset.saturating_add(length);
        match self
            .areas
            .get(slot)
            .filter(|_| rank < self.comm.size())
            .map(|entry| entry.extent_at(rank))
        {
            Some(Some(extent)) if bytes.end <= extent && bytes.end as u64 <= MAX_EXTENT => {
                Some(self.drafts.to(rank))
            }
            Some(None) if bytes.end as u64 <= MAX_EXTENT => {
                let draft = self.drafts.to(rank);
                draft.check_later(Reach { slot, bytes, origin });
                Some(draft)
            }
            _ => {
                self.refuse(origin, self.why_not(rank, slot, bytes));
                None
            }
        }
    }

    #[cold]
    pub(super) fn why_not(&self, rank: usize, slot: Slot, bytes: Range<usize>) -> String {
        let Some(entry) = self.areas.get(slot) else { return UNKNOWN_AREA.to_owned() };
        if rank >= self.size() {
            return self.no_such_rank(rank);
        }
        match entry.extent_at(rank).filter(|&extent| extent < bytes.end) {
            Some(extent) => format!(
                "bytes {bytes:?} are out of bounds: the area has {extent} bytes on rank {rank}"
            ),
            None => format!("bytes {bytes:?} are out of bounds: no put or get reaches past 64 TiB"),
        }
    }

    #[cold]
    pub(super) fn refuse(&mut self, origin: Origin, cause: impl Display) {
        if self.fault.is_none() {
            self.fault = Some(Error::Invalid(self.report(origin.name, origin.site, cause)));
        }
    }

    /// The first bad call of this superstep, for a caller that would not wait for the sync.
    #[inline]
    pub fn take_fault(&mut self) -> Option<Error> {
        if self.fault.is_some() { self.fault.take() } else { None }
    }

    /// Queues a message made of `parts`.
    #[track_caller]
    #[inline]
    pub fn enqueue(&mut self, to: usize, queue: u32, parts: &[&[u8]]) {
        self.enqueue_with(Origin::here("send"), to, queue, |mail| {
            parts.iter().for_each(|part| mail.extend_from_slice(part))
        });
    }

    #[inline]
    pub(super) fn enqueue_with(
        &mut self,
        origin: Origin,
        to: usize,
        queue: u32,
        write: impl FnOnce(&mut Vec<u8>),
    ) {
        if to >= self.size() {
            return self.refuse(origin, self.no_such_rank(to));
        }
        if let Err(length) = self.drafts.to(to).mail.push(queue, write) {
            self.refuse(
                origin,
                format_args!("the message has {length} bytes, and must be below 4 GiB"),
            );
        }
    }

    /// The source, queue and payload of the next message that the last sync delivered. The payload
    /// stays where it is until the next sync.
    #[inline]
    pub fn next_message(&self, cursor: &mut Cursor) -> Option<(usize, u32, &[u8])> {
        self.inbox.next(cursor)
    }
}

impl Deref for Supersteps {
    type Target = Comm;

    #[inline]
    fn deref(&self) -> &Comm {
        &self.comm
    }
}
