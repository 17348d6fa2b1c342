//! The superstep engine, on bytes. [`Bsp`](crate::Bsp) and the other faces are thin layers on it.
//!
//! It keeps spans, which have no lifetimes, under one invariant: every span in `areas` and `buffers`
//! is valid during each sync that uses it. Either the engine owns the memory, or the caller of an
//! `unsafe` function has promised so.

use std::fmt::Display;
use std::ops::{Deref, Range};

use bytes::Bytes;

use super::agreement::AgreedValue;
use super::areas::{Areas, Slot};
use super::memory::OwnedMemory;
use super::messages::{Cursor, Inbox, MessageVolume};
use super::records::{LONG, MAX_EXTENT};
use super::routing::Router;
use super::send_buffers::{PutSource, SendBuffer, SendBuffers, UncheckedAccess};
use crate::common::copy::append;
use crate::common::digest::Digest;
use crate::common::span::Span;
use crate::team::transfer::Origin;
use crate::{Comm, Error};

pub(super) const UNKNOWN_AREA: &str = "the area has been removed, or belongs to another team";

/// One rank's supersteps in one team, on bytes. It is for Superstep's own faces, such as C's
/// `bsp.h`, and is not promised to anyone else.
///
/// The rules are those of [`Bsp`](crate::Bsp), with offsets and lengths in bytes.
///
/// | For | Calls |
/// |---|---|
/// | Areas | [`register`](Self::register), [`deregister_now`](Self::deregister_now) |
/// | Remote memory | [`put`](Self::put), [`try_put`](Self::try_put), [`put_unbuffered`](Self::put_unbuffered), [`get`](Self::get) |
/// | Messages | [`enqueue`](Self::enqueue), [`try_enqueue`](Self::try_enqueue), [`next_message`](Self::next_message), [`rest_of_run`](Self::rest_of_run) |
/// | Bytes for all ranks | [`announce`](Self::announce), [`announced_by`](Self::announced_by) |
/// | Ending a superstep, and the last one | [`sync_as`](Self::sync_as), [`finish_as`](Self::finish_as) |
///
/// The face names its calls: `operation`, or that of a [`Signature`](crate::Signature), is what an
/// error, a deadlock report or a profile shows.
///
/// A call with bad arguments does nothing. The first such error fails the job at the next sync,
/// unless the face has taken it with [`take_error`](Self::take_error).
pub struct Supersteps {
    comm: Comm,
    pub(super) areas: Areas,
    pub(super) buffers: SendBuffers,
    pub(super) inbox: Inbox,
    pub(super) message_volume: MessageVolume,
    /// What this rank announces at the next sync.
    pub(super) announcement: Vec<u8>,
    /// What was announced at the last sync, by rank; or just once, if all ranks announced the same.
    pub(super) announced: Vec<Bytes>,
    pub(super) router: Option<Router>,
    /// Those of the current sync. It is kept for its allocation.
    pub(super) agreed: Vec<AgreedValue>,
    /// Of the types of the areas and queues made in this superstep.
    pub(super) new_types: Digest,
    pub(super) new_queues: u64,
    pub(super) first_error: Option<Error>,
    /// Still set at the next sync if the last one was abandoned part-way.
    pub(super) is_syncing: bool,
}

impl Supersteps {
    pub(crate) fn on(comm: Comm) -> Supersteps {
        Supersteps {
            areas: Areas::new(comm.channel().team),
            buffers: SendBuffers::new(comm.size()),
            inbox: Inbox::default(),
            message_volume: <[u8]>::len,
            announcement: Vec::new(),
            announced: Vec::new(),
            router: None,
            agreed: Vec::new(),
            new_types: Digest::default(),
            new_queues: 0,
            first_error: None,
            is_syncing: false,
            comm,
        }
    }

    /// Supersteps on a duplicate of `team`.
    pub fn new(team: &Comm) -> Supersteps {
        Supersteps::on(team.duplicate())
    }

    /// Registers memory that the engine does not own. It can be named at once. All ranks register
    /// in the same order and supersteps, and their lengths may differ.
    ///
    /// # Safety
    /// Whatever part of it a put or a get names must be valid during that sync, and used by nothing
    /// else then.
    pub unsafe fn register(&mut self, start: *mut u8, length: usize) -> Slot {
        self.areas.add(Span::new(start, length), None)
    }

    pub(super) fn register_owned(&mut self, memory: OwnedMemory) -> Slot {
        self.areas.add(memory.span(), Some(memory))
    }

    /// Gives a new area's type, on which all ranks must agree. Errors then count in elements.
    pub fn set_element(&mut self, slot: Slot, name: &str, size: usize) {
        self.new_types = self.new_types.text(name);
        if let Some(area) = self.areas.get_mut(slot) {
            area.element_size = Some(size.max(1));
        }
    }

    /// Removes an area that came from [`register`](Self::register). All ranks must do so in the
    /// same order, straight after a sync.
    pub fn deregister_now(&mut self, slot: Slot) {
        self.areas.remove(slot);
    }

    /// Counts a queue, of which all ranks must make as many in a superstep.
    pub fn note_new_queue(&mut self) {
        self.new_queues += 1;
    }

    /// Removes an area at the end of the next sync.
    #[track_caller]
    pub fn deregister(&mut self, operation: &'static str, slot: Slot) {
        if !self.areas.mark_for_removal(slot) {
            self.refuse(Origin::here(operation), UNKNOWN_AREA);
        }
    }

    /// A put that copies `data` now.
    #[track_caller]
    #[inline]
    pub fn put(
        &mut self,
        operation: &'static str,
        to: usize,
        slot: Slot,
        offset: usize,
        data: &[u8],
    ) {
        self.put_copy(Origin::here(operation), to, slot, offset, data);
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
        let start = self.buffers.copies.len();
        let area = self.areas.get(slot).filter(|_| to < self.comm.size());
        let extent =
            area.and_then(|area| area.extent_at(to)).filter(|&extent| extent as u64 <= MAX_EXTENT);
        let Some(buffer) = self.check_access(origin, to, slot, offset, data.len()) else { return };
        if data.len() < LONG {
            buffer.checked_area = (slot.serial, extent.unwrap_or(0));
            return buffer.puts.push_data(slot.index, offset, data);
        }
        let source = PutSource::Copied(start..start + data.len());
        buffer.push_long_put(slot.index, offset, data.len(), source);
        append(&mut self.buffers.copies, data);
    }

    /// A put that reads a long source during the next sync, and a short one now.
    ///
    /// # Safety
    /// The source must be valid, and written by no other thread, from now until a sync has succeeded
    /// or this `Supersteps` is dropped.
    #[track_caller]
    #[inline]
    pub unsafe fn put_unbuffered(
        &mut self,
        operation: &'static str,
        to: usize,
        slot: Slot,
        offset: usize,
        source: *const u8,
        length: usize,
    ) {
        let source = Span::new(source.cast_mut(), length);
        // SAFETY: the promises are the same.
        unsafe { self.put_span(Origin::here(operation), to, slot, offset, source) }
    }

    /// # Safety
    /// As for [`put_unbuffered`](Self::put_unbuffered); a short source only during the call.
    #[inline]
    unsafe fn put_span(
        &mut self,
        origin: Origin,
        to: usize,
        slot: Slot,
        offset: usize,
        source: Span,
    ) {
        if source.len() < LONG {
            // SAFETY: the caller has promised it.
            return self.put_copy(origin, to, slot, offset, unsafe { source.bytes() });
        }
        if let Some(buffer) = self.check_access(origin, to, slot, offset, source.len()) {
            buffer.push_long_put(slot.index, offset, source.len(), PutSource::InPlace(source));
        }
    }

    pub(super) fn put_owned(
        &mut self,
        origin: Origin,
        to: usize,
        slot: Slot,
        offset: usize,
        memory: OwnedMemory,
    ) {
        // SAFETY: long memory is kept for as long as the buffers that name it.
        unsafe { self.put_span(origin, to, slot, offset, memory.span()) };
        if memory.span().len() >= LONG {
            self.buffers.owned.push(memory);
        }
    }

    /// A get into memory that need not be registered.
    ///
    /// # Safety
    /// Until a sync has succeeded or this `Supersteps` is dropped, the destination must be valid
    /// during each sync, and used by nothing else then.
    #[track_caller]
    #[inline]
    pub unsafe fn get(
        &mut self,
        operation: &'static str,
        from: usize,
        slot: Slot,
        offset: usize,
        destination: *mut u8,
        length: usize,
    ) {
        let destination = Span::new(destination, length);
        // SAFETY: the promises are the same.
        unsafe { self.get_span(Origin::here(operation), from, slot, offset, destination) }
    }

    /// # Safety
    /// As for [`get`](Self::get).
    #[inline]
    pub(super) unsafe fn get_span(
        &mut self,
        origin: Origin,
        from: usize,
        slot: Slot,
        offset: usize,
        destination: Span,
    ) {
        if let Some(buffer) = self.check_access(origin, from, slot, offset, destination.len()) {
            buffer.requests.push_get(slot.index, offset, destination.len());
            buffer.destinations.push(destination);
        }
    }

    /// The send buffer for a put or a get, unless that is empty or known to be wrong.
    #[inline]
    pub(super) fn check_access(
        &mut self,
        origin: Origin,
        rank: usize,
        slot: Slot,
        offset: usize,
        length: usize,
    ) -> Option<&mut SendBuffer> {
        if length == 0 {
            return None;
        }
        let bytes = offset..offset.saturating_add(length);
        let area = self.areas.get(slot).filter(|_| rank < self.comm.size());
        match area.map(|area| area.extent_at(rank)) {
            Some(Some(extent)) if bytes.end <= extent && bytes.end as u64 <= MAX_EXTENT => {
                Some(self.buffers.to(rank))
            }
            Some(None) if bytes.end as u64 <= MAX_EXTENT => {
                let buffer = self.buffers.to(rank);
                buffer.check_later(UncheckedAccess { slot, bytes, origin });
                Some(buffer)
            }
            _ => {
                self.refuse(origin, self.describe_bad_access(rank, slot, bytes));
                None
            }
        }
    }

    #[cold]
    pub(super) fn describe_bad_access(
        &self,
        rank: usize,
        slot: Slot,
        bytes: Range<usize>,
    ) -> String {
        let Some(area) = self.areas.get(slot) else { return UNKNOWN_AREA.to_owned() };
        if rank >= self.size() {
            return self.no_such_rank(rank);
        }
        let (unit, size) = area.element_size.map_or(("bytes", 1), |size| ("elements", size));
        let range = bytes.start / size..bytes.end / size;
        match area.extent_at(rank).filter(|&extent| extent < bytes.end).map(|extent| extent / size)
        {
            Some(extent) => format!(
                "{unit} {range:?} are out of bounds: the area has {extent} {unit} on rank {rank}"
            ),
            None => {
                format!("{unit} {range:?} are out of bounds: no put or get reaches past 64 TiB")
            }
        }
    }

    /// Keeps the error of a bad call for the next sync, unless there is an earlier one.
    #[cold]
    pub(super) fn refuse(&mut self, origin: Origin, cause: impl Display) {
        if self.first_error.is_none() {
            self.first_error = Some(Error::Invalid(self.report(origin.name, origin.site, cause)));
        }
    }

    /// The error of this superstep's first bad call, for a face that does not wait for the sync.
    #[inline]
    pub fn take_error(&mut self) -> Option<Error> {
        // The test spares the usual case a store.
        if self.first_error.is_some() { self.first_error.take() } else { None }
    }

    /// Queues a message made of `parts`, which must be below 4 GiB in all.
    #[track_caller]
    #[inline]
    pub fn enqueue(&mut self, operation: &'static str, to: usize, queue: u32, parts: &[&[u8]]) {
        self.enqueue_from(Origin::here(operation), to, queue, parts);
    }

    #[inline]
    pub(super) fn enqueue_from(&mut self, origin: Origin, to: usize, queue: u32, parts: &[&[u8]]) {
        if to >= self.size() {
            return self.refuse(origin, self.no_such_rank(to));
        }
        let length: usize = parts.iter().map(|part| part.len()).sum();
        match u32::try_from(length) {
            Ok(length) => self.buffers.to(to).messages.push(queue, length, parts),
            Err(_) => self.refuse(
                origin,
                format_args!("the message has {length} bytes, and must be below 4 GiB"),
            ),
        }
    }

    /// The source, queue and payload of the next message that the last sync delivered: by source
    /// rank, then in the order of sending. The payload stays where it is until the next sync.
    #[inline]
    pub fn next_message(&self, cursor: &mut Cursor) -> Option<(usize, u32, &[u8])> {
        self.inbox.next(cursor)
    }

    /// The payloads, end to end, of some of the messages that follow `cursor` and have the last
    /// one's source, queue and length. [`Cursor::skip`] moves past them.
    pub fn rest_of_run(&self, cursor: &Cursor) -> &[u8] {
        self.inbox.rest_of_run(cursor)
    }

    /// Appends `bytes` to what all ranks, this one included, learn from this rank at the next sync.
    ///
    /// Unlike a message to each rank, it needs no connection but those of the sync plan. If all
    /// ranks announce the same, it costs no traffic; if not, the sync takes twice the rounds.
    pub fn announce(&mut self, bytes: &[u8]) {
        self.announcement.extend_from_slice(bytes);
    }

    /// All that `rank`, which must be in the team, announced in the last superstep.
    pub fn announced_by(&self, rank: usize) -> &[u8] {
        match &self.announced[..] {
            [] => &[],
            [by_all] => by_all,
            by_rank => &by_rank[rank],
        }
    }
}

impl Deref for Supersteps {
    type Target = Comm;

    #[inline]
    fn deref(&self) -> &Comm {
        &self.comm
    }
}
