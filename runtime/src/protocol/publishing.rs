//! Which of a rank's slots and which parts of its arena are in use, and checking publications
//! against calls.
//!
//! A publication that finds no room goes as ordinary messages (`diverting`), so calls that share the
//! slots can never hold one another up.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::calls::CallRecord;
use super::engine::Engine;
use super::matching::{Address, Channel};
use super::request::{Memory, Purpose, RequestId, State};
use super::sending::Outbound;
use crate::common::bits;
use crate::common::digest::Digest;
use crate::common::span::Span;
use crate::transport::shm::publications::{Awaited, Extent, PublicationId, UNIT};
use crate::transport::shm::segment::{ARENA, Segment};
use crate::transport::shm::slot::{IN_SLOT, SLOTS};

/// The most bytes that are published in memory. It leaves room to write one while another is read.
pub const LONGEST_PUBLICATION: usize = ARENA / 2;
/// Looking for released slots costs a cache miss a reader, so it waits until this many units are in
/// use. More would spread short publications over more memory.
const RECLAIM_FROM_UNITS: u32 = 8;
/// What a call with a short lead may have unread: a small part of a core's cache.
const SHORT_LEAD_UNITS: u32 = 8;
/// From the first slot of a call to that of the team's next. It is odd, so that all slots get a turn.
const SLOTS_APART: usize = 21;
/// How many abandoned calls are remembered.
const ABANDONED: usize = 1024;
/// The tag of an empty message whose only use is that its receiver checks the call.
const CHECK_TAG: u32 = u32::MAX;

/// The answer to a request for room.
pub(crate) enum Room {
    Taken(Extent),
    /// A reader holds `slot`. It is sure to release it only if this call has published it.
    Held {
        reader: usize,
        slot: usize,
        is_this_calls: bool,
    },
    None,
}

pub(super) struct Publications {
    /// Bits for the slots and the units that are not known to be free.
    slots: u64,
    units: u64,
    /// Bits for the slots that have been waited for in vain.
    overdue: u64,
    occupants: [Option<Occupant>; SLOTS],
    /// Counts the publications that were made, so that a survey sees a rank move.
    pub(super) count: u64,
    /// The requests that wait for a reader.
    pub(super) waiting: Vec<RequestId>,
    has_asked_for_check: bool,
    /// The latest calls that have ended before they had read all that was due to them.
    abandoned: VecDeque<Channel>,
}

struct Occupant {
    call: Arc<CallRecord>,
    units: u64,
    number: u64,
}

impl Default for Publications {
    fn default() -> Publications {
        let occupants = [const { None }; SLOTS];
        Publications {
            slots: 0,
            units: 0,
            overdue: 0,
            occupants,
            count: 0,
            waiting: Vec::new(),
            has_asked_for_check: false,
            abandoned: VecDeque::new(),
        }
    }
}

impl CallRecord {
    /// Alike on all ranks whose calls match. Successive calls and tags get different slots.
    #[inline]
    pub(crate) fn publication(&self, tag: u32) -> PublicationId {
        let first = self.channel.team.wrapping_add(self.serial.wrapping_mul(SLOTS_APART as u64));
        let key = Digest::resume(self.hash ^ self.channel.team)
            .number(self.serial ^ u64::from(tag) << 40);
        PublicationId {
            slot: (first as usize).wrapping_add(tag as usize) % SLOTS,
            key: key.value() | 1,
        }
    }
}

impl PublicationId {
    /// The slot that the team's next call has for the same tag.
    #[inline]
    pub(crate) fn next_slot(self) -> usize {
        (self.slot + SLOTS_APART) % SLOTS
    }
}

impl Publications {
    fn in_use(&self) -> impl Iterator<Item = &Occupant> {
        bits(self.slots).filter_map(|slot| self.occupants[slot].as_ref())
    }

    /// The call in `channel`, if a publication of it may still be unread.
    pub(super) fn call_in(&self, channel: Channel) -> Option<&Arc<CallRecord>> {
        self.in_use().map(|occupant| &occupant.call).find(|call| call.channel == channel)
    }

    #[inline(never)]
    fn reclaim(&mut self, segment: &Segment) {
        let held = segment.peers().fold(0, |held, (reader, _)| held | segment.held_by(reader));
        for slot in bits(self.slots & !held) {
            self.units &= !self.occupants[slot].as_ref().map_or(0, |occupant| occupant.units);
        }
        self.slots = held;
        self.overdue &= held;
    }

    /// How many units the publications of `call` hold.
    fn lead_of(&self, call: &Arc<CallRecord>) -> u32 {
        let own = self.in_use().filter(|one| Arc::ptr_eq(&one.call, call));
        own.map(|one| one.units.count_ones()).sum()
    }

    /// The first of the lowest `count` adjacent units that are free.
    #[inline]
    fn find_units(&self, count: usize) -> Option<usize> {
        let starts = (1..count).fold(!self.units, |starts, _| starts & starts >> 1);
        (starts != 0 || count == 0).then_some(starts.trailing_zeros() as usize % 64)
    }

    #[cold]
    fn obstacle(&self, segment: &Segment, call: &Arc<CallRecord>, wanted: usize) -> Room {
        let occupant = |slot: usize| self.occupants[slot].as_ref().expect("the slot is in use");
        let is_this_calls = |slot| Arc::ptr_eq(&occupant(slot).call, call);
        let in_the_way = match self.slots >> wanted & 1 {
            1 => 1 << wanted,
            _ => bits(self.slots)
                .filter(|&slot| occupant(slot).units != 0)
                .map(|slot| 1 << slot)
                .sum(),
        };
        let slot = bits(in_the_way)
            .filter(|&slot| is_this_calls(slot) || self.overdue >> slot & 1 == 0)
            .min_by_key(|&slot| (!is_this_calls(slot), occupant(slot).number));
        let Some(slot) = slot else { return Room::None };
        // If all have released it by now, a wait for any of them ends at once.
        let reader = segment.peers().max_by_key(|&(place, _)| segment.held_by(place) >> slot & 1);
        let (_, reader) = reader.expect("a slot has readers");
        Room::Held { reader, slot, is_this_calls: is_this_calls(slot) }
    }
}

impl Engine {
    /// Takes the slot of `id` and room for `length` bytes, for the `readers` at these places of `segment`.
    /// `write` gets the room as soon as it can be used, ahead of the bookkeeping.
    #[inline(always)]
    pub(crate) fn take_room(
        &mut self,
        segment: &Segment,
        call: &Arc<CallRecord>,
        PublicationId { slot, key }: PublicationId,
        length: usize,
        readers: impl Iterator<Item = usize>,
        write: impl FnOnce(Extent),
    ) -> Room {
        if length > LONGEST_PUBLICATION || self.links.is_paced() {
            return Room::None;
        }
        let state = &mut self.publications;
        let count = if length <= IN_SLOT { 0 } else { length.div_ceil(UNIT) };
        let is_filling = count > 0 && state.units.count_ones() + count as u32 > RECLAIM_FROM_UNITS;
        let has_short_lead = count > 0 && call.has_short_lead.load(Relaxed);
        if state.slots >> slot & 1 == 1 || is_filling || has_short_lead {
            state.reclaim(segment);
        }
        // One publication can always be written while another is read.
        if has_short_lead && state.lead_of(call) >= SHORT_LEAD_UNITS.max(2 * count as u32) {
            return state.obstacle(segment, call, slot);
        }
        let Some(unit) = state.find_units(count).filter(|_| state.slots >> slot & 1 == 0) else {
            return state.obstacle(segment, call, slot);
        };
        segment.take_slot(
            slot,
            [call.channel.team, call.channel.call.into(), call.hash, key],
            readers,
        );
        write(Extent { unit, length });
        let units = ((1 << count) - 1) << unit;
        state.slots |= 1 << slot;
        state.units |= units;
        state.count += 1;
        state.occupants[slot] = Some(Occupant { call: call.clone(), units, number: state.count });
        // One of them may wait for this very slot, and would now miss that it was free.
        if !state.waiting.is_empty() {
            self.wake_writers();
        }
        Room::Taken(Extent { unit, length })
    }

    #[cold]
    fn wake_writers(&mut self) {
        for index in 0..self.publications.waiting.len() {
            self.wake(self.publications.waiting[index]);
        }
    }

    /// Notes that the call in `channel` will read nothing more.
    pub(crate) fn stop_reading(&mut self, channel: Channel) {
        let abandoned = &mut self.publications.abandoned;
        if abandoned.len() == ABANDONED {
            abandoned.pop_front();
        }
        abandoned.push_back(channel);
    }

    /// Releases what the rank at `writer` has published for such calls, and would else keep for good.
    #[allow(unsafe_code)]
    pub(crate) fn release_abandoned(&self, segment: &Segment, writer: usize) -> io::Result<()> {
        let abandoned = &self.publications.abandoned;
        if abandoned.is_empty() {
            return Ok(());
        }
        for (slot, [team, call, _, key]) in segment.unread(writer) {
            if abandoned.contains(&Channel { team, call: call as u32 })
                && segment.find(writer, PublicationId { slot, key }).is_some()
            {
                // SAFETY: it is unread, and its call has ended with all its views.
                unsafe { segment.release(writer, slot) }?;
            }
        }
        Ok(())
    }

    /// Nobody waits for `slot` again until it has been released.
    pub(crate) fn give_up_on_slot(&mut self, slot: usize) {
        self.publications.overdue |= 1 << slot;
    }

    /// A request that stands for the wait for a reader of `slot`, unless another call has that by
    /// now. Its owner ends it with `abandon`.
    pub(crate) fn start_wait_for_reader(
        &mut self,
        purpose: Purpose,
        slot: usize,
    ) -> Option<RequestId> {
        let occupant = self.publications.occupants[slot].as_ref()?;
        if occupant.call.channel != purpose.pattern.channel {
            return None;
        }
        let request = self.add_request(purpose, State::AwaitingReader, Memory::Owned);
        self.publications.waiting.push(request);
        Some(request)
    }

    /// Has `waker` woken when `peer` has done what is `awaited`, or `request` has moved.
    pub(crate) fn watch(
        &mut self,
        request: RequestId,
        peer: usize,
        awaited: Awaited,
        waker: &Waker,
    ) {
        let _ = self.suspend::<()>(request, waker);
        // Reading the peer's link alone would miss it.
        self.last_awaited = None;
        self.links.watch(request, peer, awaited);
    }

    pub(crate) fn publication_count(&self) -> u64 {
        self.publications.count
    }

    /// Whether a publication for this rank belongs to another call than this rank made. If so, its
    /// writer is sent a message of this rank's call, and then fails the job with both descriptions.
    pub(crate) fn check_publications(&mut self, segment: &Segment) -> bool {
        let differing = |(place, writer): (usize, usize)| {
            segment.unread(place).find_map(|(_, [team, call, hash, _])| {
                let ours = self.calls.find(Channel { team, call: call as u32 })?;
                (ours.hash != hash).then(|| (writer, ours.clone()))
            })
        };
        let Some((writer, ours)) = segment.peers().find_map(differing) else { return false };
        if !std::mem::replace(&mut self.publications.has_asked_for_check, true) {
            self.send_check(writer, &ours);
        }
        true
    }

    /// Once every rank has begun the job's `last` call, an unread publication of another is a
    /// mismatch. Its reader is sent a message of that call, which it finds as a stray.
    pub(crate) fn report_unread_publications(&mut self, segment: &Segment, last: Channel) {
        for (place, reader) in segment.peers() {
            let mut unread = bits(segment.held_by(place))
                .filter_map(|slot| self.publications.occupants[slot].as_ref())
                .filter(|occupant| occupant.call.channel != last);
            if let Some(call) = unread.next().map(|occupant| occupant.call.clone()) {
                self.send_check(reader, &call);
            }
        }
    }

    #[allow(unsafe_code)]
    fn send_check(&mut self, peer: usize, call: &Arc<CallRecord>) {
        let to = Address { channel: call.channel, peer, tag: CHECK_TAG };
        let purpose = || Purpose {
            pattern: to.into(),
            call: Some(call.clone()),
            name: call.signature.operation,
            site: call.site,
            superstep: call.superstep,
            since: Default::default(),
            is_background: true,
        };
        let message = Outbound {
            to,
            call: Some(call),
            bytes: &[],
            is_rendezvous: false,
            element: Default::default(),
        };
        if let Some(request) = self.start_send(message, purpose) {
            // SAFETY: the message has no bytes.
            unsafe { self.attach(request, Span::from(&[][..])) };
            self.detach(request);
        }
    }
}
