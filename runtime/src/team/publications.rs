//! Within a call, bytes that one rank writes once and others read in place.
//!
//! Where memory cannot be used, they go as a message to each reader. That is so in a team that
//! spans hosts, on a simulated network, from a paced rank, and when other calls fill the writer's slots.
#![allow(unsafe_code)]

use std::future::poll_fn;
use std::io;
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, ready};

use super::comm::Comm;
use super::shared::Members;
use super::transfer::Origin;
use crate::protocol::matching::Address;
use crate::protocol::publishing::Room;
use crate::protocol::request::{Memory, Outcome, RequestId};
use crate::transport::shm::publications::{Awaited, Found, PublicationId};
use crate::transport::shm::segment::Segment;
use crate::{Error, Result};

/// The bytes that another rank has published. Their memory is free again once all views are dropped.
pub struct View<'a> {
    comm: &'a Comm,
    source: Source<'a>,
}

enum Source<'a> {
    Memory { bytes: &'a [u8], segment: &'a Segment, writer: usize, slot: usize },
    Message(Vec<u8>),
}

impl Deref for View<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.source {
            Source::Memory { bytes, .. } => bytes,
            Source::Message(bytes) => bytes,
        }
    }
}

impl Drop for View<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Source::Memory { segment, writer, slot, .. } = self.source
            // SAFETY: `view` was promised that this rank is a reader, and has this one view.
            && let Err(error) = unsafe { segment.release(writer, slot) }
        {
            self.comm.cannot_wake(&error);
        }
    }
}

/// Has `fill` write `length` bytes, and gives them to those of `readers` that are not this rank.
/// `fill` must write all of them, and is not called if there is no reader.
///
/// A rank uses a tag once in a call, for a publication or for messages. It may have to wait until
/// its earlier publications of this call have been viewed and dropped. The call must [`flush`]
/// before it ends.
///
/// # Panics
/// If `call` is not a [`Call`](crate::Call), or `readers` go past its team.
#[inline]
pub fn publish(
    call: &Comm,
    tag: u32,
    readers: Range<usize>,
    length: usize,
    fill: impl FnOnce(&mut [u8]) + Send,
) -> impl Future<Output = Result<()>> + Send {
    publish_parts(call, tag, readers, length, fill, move |_| 0..length)
}

/// The same where a reader uses only `part(reader)`, which it gets by [`view_part`].
///
/// # Panics
/// As [`publish`] does.
#[inline]
pub async fn publish_parts(
    call: &Comm,
    tag: u32,
    readers: Range<usize>,
    length: usize,
    fill: impl FnOnce(&mut [u8]) + Send,
    part: impl Fn(usize) -> Range<usize> + Send + Sync,
) -> Result<()> {
    let (publication, mut fill) =
        (Publication { call, tag, readers, length, part: &part }, Some(fill));
    let mut fill = |bytes: &mut [u8]| fill.take().expect("a publication is written once")(bytes);
    if tag == 0 && call.record().has_published_ahead.load(Relaxed) {
        return Ok(());
    }
    match publication.try_in_memory(&mut fill)? {
        Room::Taken(_) => Ok(()),
        obstacle => Box::pin(publication.overcome(obstacle, &mut fill)).await,
    }
}

/// Keeps this rank from running far ahead of its readers in `call`, so that its long publications
/// use little memory, which stays in a cache.
///
/// # Panics
/// If `call` is not a [`Call`](crate::Call).
#[inline]
pub fn shorten_lead(call: &Comm) {
    call.record().has_short_lead.store(true, Relaxed);
}

/// Waits until those publications of `call` that go as messages have been sent.
///
/// # Panics
/// If `call` is not a [`Call`](crate::Call).
#[inline]
pub fn flush(call: &Comm) -> impl Future<Output = Result<()>> + Send {
    poll_fn(|cx| {
        if !call.record().has_diverted.load(Relaxed) {
            return Poll::Ready(Ok(()));
        }
        call.poll_engine(cx, |engine| engine.poll_diversion(call.channel(), cx.waker()))
    })
}

/// Waits for what rank `from` has published with `tag`.
///
/// # Safety
/// This rank must be one of its readers, and must ask for it only once.
///
/// # Panics
/// If `call` is not a [`Call`](crate::Call), or `from` is not in its team.
#[inline]
pub unsafe fn view(
    call: &Comm,
    from: usize,
    tag: u32,
) -> impl Future<Output = Result<View<'_>>> + Send {
    // SAFETY: the caller has promised it.
    unsafe { view_part(call, from, tag, 0..usize::MAX) }
}

/// The same for the `part` that [`publish_parts`] has listed for this rank.
///
/// # Safety
/// As for [`view`].
#[inline]
pub async unsafe fn view_part(
    call: &Comm,
    from: usize,
    tag: u32,
    part: Range<usize>,
) -> Result<View<'_>> {
    match call.view_soon(from, tag, part.clone()) {
        Some(view) => Ok(view),
        None => Box::pin(call.wait_for_view(from, tag, part)).await,
    }
}

struct Publication<'a> {
    call: &'a Comm,
    tag: u32,
    readers: Range<usize>,
    length: usize,
    part: &'a (dyn Fn(usize) -> Range<usize> + Sync),
}

impl Publication<'_> {
    fn readers(&self) -> impl Iterator<Item = usize> + Send {
        self.readers.clone().filter(|&reader| reader != self.call.rank())
    }

    /// Publishes if there is room, and else says what is in the way.
    fn try_in_memory(&self, fill: &mut dyn FnMut(&mut [u8])) -> Result<Room> {
        let comm = self.call;
        assert!(self.readers.end <= comm.size(), "a reader is outside the team");
        comm.check_poison(ORIGIN.name, ORIGIN.site)?;
        let Some((segment, places)) = comm.segment() else { return Ok(Room::None) };
        let (call, places) = (comm.record(), &places[self.readers.clone()]);
        if self.readers().next().is_none() {
            return Ok(Room::None);
        }
        let (id, readers) = (call.publication(self.tag), || others(segment, places));
        // `fill` may be long, or run the program's operator, so it is left until the lock is free.
        let room = comm.with_engine(|engine| {
            engine.take_room(segment, call, id, self.length, readers(), drop)
        })?;
        let Room::Taken(extent) = room else { return Ok(room) };
        // SAFETY: the engine has taken the slot and the extent.
        unsafe { segment.publish(id, Found { extent, checksum: call.history }, fill) };
        segment.announce(readers()).map_err(|error| comm.cannot_wake(&error))?;
        if comm.team.rank.observer().is_some() {
            for reader in self.readers() {
                comm.profile_message(comm.job_rank(reader), (self.part)(reader).len(), 0);
            }
        }
        Ok(room)
    }

    async fn overcome(
        &self,
        mut obstacle: Room,
        fill: &mut (dyn FnMut(&mut [u8]) + Send),
    ) -> Result<()> {
        let (comm, rank) = (self.call, &self.call.team.rank);
        while let Room::Held { reader, slot, is_this_calls } = obstacle {
            let (segment, place) = comm.locate(reader).expect("it holds a slot");
            let is_released = || segment.has_happened(place, Awaited::Release(slot));
            rank.wait_briefly(|| is_released() || segment.service_check(place)());
            if is_this_calls {
                comm.wait_for_release(reader, slot, is_released).await?;
            } else if !is_released() {
                rank.engine().give_up_on_slot(slot);
                break;
            }
            obstacle = self.try_in_memory(fill)?;
        }
        if matches!(obstacle, Room::Taken(_)) || self.readers().next().is_none() {
            return Ok(());
        }
        flush(comm).await?;
        let mut bytes = vec![0; self.length];
        fill(&mut bytes);
        let parts = Vec::from_iter(self.readers().map(|reader| (reader, (self.part)(reader))));
        for (reader, part) in &parts {
            comm.profile_message(comm.job_rank(*reader), part.len(), 0);
            if let Some((segment, place)) = comm.locate(comm.job_rank(*reader)) {
                segment.announce_diversion(place);
            }
        }
        comm.record().has_diverted.store(true, Relaxed);
        comm.with_engine(|engine| {
            engine.divert(comm.channel(), bytes, parts, |engine, reader, bytes| {
                comm.start_send_in(engine, ORIGIN, (reader, self.tag), bytes, Default::default())
            });
        })
    }
}

#[cold]
fn find_places<'a>(segment: &Segment, members: &'a Members) -> &'a Option<Box<[u16]>> {
    let place = |&rank: &usize| segment.place(rank).map(|place| place as u16);
    members.places.get_or_init(|| members.job_ranks.iter().map(place).collect())
}

/// Those of `places` that are not this rank's.
#[inline(always)]
pub(super) fn others(segment: &Segment, places: &[u16]) -> impl Iterator<Item = usize> {
    let own = segment.own;
    places.iter().map(|&place| place.into()).filter(move |&place| place != own)
}

/// Reports give the name and the line of the call instead.
const ORIGIN: Origin = Origin { name: "publish", site: std::panic::Location::caller() };

/// A request that is also woken by what a rank of the job does in memory.
struct Watched<'a> {
    comm: &'a Comm,
    peer: usize,
    request: Option<RequestId>,
}

impl Drop for Watched<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.request {
            let rank = &self.comm.team.rank;
            let mut engine = rank.engine();
            engine.links.unwatch(request, self.peer);
            engine.abandon(request, rank.number);
        }
    }
}

impl Comm {
    /// The segment, and each rank's place in it, if it holds all ranks of this handle.
    #[inline(always)]
    pub(super) fn segment(&self) -> Option<(&Segment, &[u16])> {
        let segment = self.team.rank.segment.as_deref()?;
        let Some(members) = &self.members else { return Some((segment, segment.whole_job()?)) };
        let places = members.places.get().unwrap_or_else(|| find_places(segment, members));
        Some((segment, places.as_deref()?))
    }

    /// The same with the place of one rank of the job.
    fn locate(&self, peer: usize) -> Option<(&Segment, usize)> {
        let (segment, _) = self.segment()?;
        Some((segment, segment.place(peer)?))
    }

    /// For a call that ends without having run to its end.
    #[cold]
    pub(super) fn abandon_publications(&self) {
        if self.record().has_diverted.load(Relaxed) {
            let culprit = self.culprit_of_drop();
            self.team.rank.engine().abandon_diversion(self.channel(), culprit);
        }
        self.team.rank.engine().stop_reading(self.channel());
    }

    /// The view, if it comes through memory in a moment. Errors are left for the slower way to find.
    fn view_soon(&self, from: usize, tag: u32, part: Range<usize>) -> Option<View<'_>> {
        let (segment, places) = self.segment()?;
        let (writer, id) = (places[from].into(), self.record().publication(tag));
        if self.team.poison.get().is_some() || self.team.rank.has_failed() {
            return None;
        }
        let found = segment.find(writer, id);
        let found = found.or_else(|| self.wait_briefly_for(segment, writer, id))?;
        self.accept(segment, (from, writer), id, found, part)
    }

    #[inline(never)]
    pub(super) fn wait_briefly_for(
        &self,
        segment: &Segment,
        writer: usize,
        id: PublicationId,
    ) -> Option<Found> {
        let (is_there, links_need_service) =
            (segment.finder(writer, id), segment.service_check(writer));
        self.team.rank.wait_briefly(|| is_there() || links_need_service());
        segment.find(writer, id)
    }

    /// `None` if an earlier call was mismatched, for which the job is about to fail.
    #[inline(always)]
    fn accept<'a>(
        &'a self,
        segment: &'a Segment,
        (from, writer): (usize, usize),
        id: PublicationId,
        found: Found,
        part: Range<usize>,
    ) -> Option<View<'a>> {
        if found.checksum != self.record().history
            && self.team.rank.engine().check_publications(segment)
        {
            return None;
        }
        // SAFETY: `view` was promised that this rank is a reader, and the view releases the bytes.
        let bytes = unsafe { segment.published(writer, id.slot, found.extent) };
        let bytes = &bytes[part.start..part.end.min(bytes.len())];
        if self.team.rank.observer().is_some() {
            self.profile_message(self.job_rank(from), 0, bytes.len());
        }
        Some(View { comm: self, source: Source::Memory { bytes, segment, writer, slot: id.slot } })
    }

    /// Waits for a publication in memory or as a message, whichever way it comes.
    async fn wait_for_view(&self, from: usize, tag: u32, part: Range<usize>) -> Result<View<'_>> {
        let pattern = self.pattern(ORIGIN, Some(from), Some(tag))?;
        let (peer, id) = (self.job_rank(from), self.record().publication(tag));
        let mut watched = Watched { comm: self, peer, request: None };
        poll_fn(|cx| {
            let location = self.locate(peer).filter(|_| !self.team.rank.has_failed());
            let found = location.and_then(|(segment, place)| segment.find(place, id));
            if let Some(((segment, place), found)) = location.zip(found)
                && let Some(view) = self.accept(segment, (from, place), id, found, part.clone())
            {
                return Poll::Ready(Ok(view));
            }
            let outcome = ready!(self.poll_engine(cx, |engine| {
                let start = || engine.start_receive(self.purpose(ORIGIN, pattern), Memory::Owned);
                let request = *watched.request.get_or_insert_with(start);
                let polled = engine.poll_receive(request, None, cx.waker());
                if polled.is_ready() {
                    engine.links.unwatch(request, peer);
                    watched.request = None;
                } else if location.is_some() && found.is_none() {
                    engine.watch(request, peer, Awaited::Publication(id), cx.waker());
                }
                polled
            }))?;
            let bytes = match outcome {
                Outcome::Received(_, bytes) => bytes,
                Outcome::Abandoned { culprit } => {
                    return Poll::Ready(Err(self.abandoned_by(ORIGIN, culprit)));
                }
                Outcome::Sent | Outcome::Cancelled => unreachable!("it is never cancelled"),
            };
            if let Some((segment, place)) = location {
                segment.end_diversion(place);
                // The writer may lack room only because of calls that this rank has abandoned.
                let released = self.team.rank.engine().release_abandoned(segment, place);
                released.map_err(|error| self.cannot_wake(&error))?;
            }
            self.profile_message(peer, 0, bytes.len());
            Poll::Ready(Ok(View { comm: self, source: Source::Message(bytes) }))
        })
        .await
    }

    /// `reader` is a rank of the job.
    async fn wait_for_release(
        &self,
        reader: usize,
        slot: usize,
        is_released: impl Fn() -> bool,
    ) -> Result<()> {
        let to = Address { channel: self.channel(), peer: reader, tag: 0 };
        let mut watched = Watched { comm: self, peer: reader, request: None };
        let mut has_waited = false;
        poll_fn(|cx| {
            // After any wake the caller looks again: the slot may be free, and taken once more.
            if std::mem::replace(&mut has_waited, true) || is_released() {
                return Poll::Ready(Ok(()));
            }
            self.poll_engine(cx, |engine| {
                watched.request =
                    engine.start_wait_for_reader(self.purpose(ORIGIN, to.into()), slot);
                let Some(request) = watched.request else { return Poll::Ready(()) };
                engine.watch(request, reader, Awaited::Release(slot), cx.waker());
                Poll::Pending
            })
        })
        .await
    }

    #[cold]
    pub(super) fn cannot_wake(&self, error: &io::Error) -> Error {
        let cause = format!("cannot wake a rank of this host: {error}");
        self.team.rank.raise(Error::Lost(self.report(ORIGIN.name, ORIGIN.site, cause)))
    }
}
