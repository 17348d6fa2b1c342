//! A call of one step, made with no future: a rank publishes, waits a moment for the others, and
//! reads. For short calls, futures take longer than the bytes do.
//!
//! It uses the publications with tag 0, so a rank for which it does not work out goes on with
//! [`publish`](super::publications::publish) and [`view`](super::publications::view). Neither the
//! other ranks nor those calls can tell.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::comm::Comm;
use super::publications::others;
use crate::common::copy::copy;
use crate::protocol::publishing::Room;
use crate::transport::shm::publications::{Found, PublicationId};
use crate::transport::shm::segment::Segment;

/// The publications with tag 0 of one call. Errors are left for the slower way to find.
pub struct Step<'a> {
    call: &'a Comm,
    segment: &'a Segment,
    places: &'a [u16],
    id: PublicationId,
    each: usize,
}

/// Publications that have all been made, and that this rank has yet to release.
#[must_use = "they must be released, or viewed one by one"]
pub struct Arrivals<'a> {
    step: &'a Step<'a>,
    writers: Range<usize>,
}

impl<'a> Step<'a> {
    /// `None` unless the team is sound and all its ranks share memory. A reader uses `each` bytes
    /// of a publication.
    ///
    /// # Panics
    /// If `call` is not a [`Call`](crate::Call).
    #[inline(always)]
    pub fn of(call: &'a Comm, each: usize) -> Option<Step<'a>> {
        let (segment, places) = call.segment()?;
        if call.team.poison.get().is_some() || call.team.rank.has_failed() {
            return None;
        }
        Some(Step { call, segment, places, id: call.record().publication(0), each })
    }

    /// Gives `parts`, side by side, to those of `readers` that are not this rank. Says whether it has.
    #[inline(always)]
    pub fn publish(&self, readers: Range<usize>, [first, second]: [&[u8]; 2]) -> bool {
        let Step { call: comm, segment, places, id, .. } = *self;
        let (call, places) = (comm.record(), &places[readers.clone()]);
        let length = first.len() + second.len();
        let fill = |room: &mut [u8]| {
            let room = room.split_at_mut(first.len());
            copy(room.0, first);
            copy(room.1, second);
        };
        // SAFETY: the engine has taken the slot and the extent.
        let write =
            |extent| unsafe { segment.publish(id, Found { extent, checksum: call.history }, fill) };
        let room = comm.team.rank.with_engine(
            #[inline(always)]
            |engine| engine.take_room(segment, call, id, length, others(segment, places), write),
        );
        if !matches!(room, Room::Taken(_)) {
            return false;
        }
        call.has_published_ahead.store(true, Relaxed);
        if let Err(error) = segment.announce(others(segment, places)) {
            comm.cannot_wake(&error);
        }
        // The team's next call is likely to be alike, and its slot is in the last readers' caches.
        segment.prepare_slot(id.next_slot(), length);
        if comm.team.rank.observer().is_some() {
            self.profile(readers, self.each, 0);
        }
        true
    }

    #[cold]
    fn profile(&self, ranks: Range<usize>, sent: usize, received: usize) {
        for rank in ranks.filter(|&rank| rank != self.call.rank()) {
            self.call.profile_message(self.call.job_rank(rank), sent, received);
        }
    }

    /// The publications of those of `writers` that are not this rank, if all come in a moment.
    ///
    /// # Safety
    /// This rank must be a reader of each, and must not have released or viewed any.
    #[inline(always)]
    pub unsafe fn wait(&self, writers: Range<usize>) -> Option<Arrivals<'_>> {
        let Step { call, segment, places, id, .. } = *self;
        let (history, length) = (call.record().history, self.each);
        for writer in others(segment, &places[writers.clone()]) {
            segment.expect(writer, id.slot, length);
            let found = match segment.find(writer, id) {
                Some(found) => found,
                None => call.wait_briefly_for(segment, writer, id)?,
            };
            if found.checksum != history {
                return None;
            }
        }
        Some(Arrivals { step: self, writers })
    }
}

impl Arrivals<'_> {
    /// # Panics
    /// If `writer` is not one of those waited for.
    #[inline(always)]
    pub fn of(&self, writer: usize) -> &[u8] {
        let Step { segment, places, id, .. } = *self.step;
        assert!(self.writers.contains(&writer));
        let place = places[writer].into();
        let found = segment.find(place, id).filter(|_| place != segment.own);
        let extent = found.expect("it has been waited for").extent;
        // SAFETY: `wait` was promised that this rank is a reader, and only `release` releases it.
        unsafe { segment.published(place, id.slot, extent) }
    }

    /// Lets the writers use their memory again.
    #[inline(always)]
    pub fn release(self) {
        let Step { call, segment, places, id, .. } = *self.step;
        if call.team.rank.observer().is_some() {
            self.step.profile(self.writers.clone(), 0, self.step.each);
        }
        for writer in others(segment, &places[self.writers]) {
            // SAFETY: as in `of`, and this takes `self`.
            if let Err(error) = unsafe { segment.release(writer, id.slot) } {
                call.cannot_wake(&error);
            }
        }
    }
}
