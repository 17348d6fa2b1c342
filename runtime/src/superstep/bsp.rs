//! The typed, safe face of supersteps.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut, Range};
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::engine::{Supersteps, UNKNOWN_AREA};
use super::handles::{Area, AreaSet, Queue, Ticket};
use super::memory::OwnedMemory;
use super::queues::ValueQueues;
use crate::common::span::Span;
use crate::protocol::calls::FINISH;
use crate::team::transfer::Origin;
use crate::value::{self, BatchDecoder};
use crate::{Comm, Error, Result, Signature};

/// One rank's supersteps in a team: its areas and queues, and the puts and gets that wait for the
/// next [`sync`](Bsp::sync). It is also the team's [`Comm`].
///
/// Offsets and ranges count elements. A put or a get of no elements does nothing, whatever its other
/// arguments. Any other that names a missing rank, a removed area or elements outside the area on
/// the other rank is returned by the next `sync`, with its line, and fails the job.
///
/// ```
/// # use superstep_runtime as superstep;
/// superstep::run(async |bsp| {
///     // Each rank has a cell for every rank, and writes its square into its own cell everywhere.
///     let squares = bsp.register(vec![0; bsp.size()]);
///     let rank = bsp.rank();
///     for to in 0..bsp.size() {
///         bsp.put(to, squares, rank, &[(rank + 1) * (rank + 1)]);
///     }
///     let greetings = bsp.queue::<String>();
///     bsp.enqueue(bsp.next(), greetings, &format!("from {rank}"));
///
///     bsp.sync().await?;
///
///     assert_eq!(bsp[squares][0], 1);
///     let left = bsp.previous();
///     assert_eq!(bsp.messages(greetings)?, [(left, format!("from {left}"))]);
///     Ok(())
/// })?;
/// # Ok::<(), superstep::Error>(())
/// ```
pub struct Bsp {
    engine: Supersteps,
    queues: ValueQueues,
    queues_made: u32,
    /// The memory for the results of this superstep's gets.
    pending_gets: Vec<Option<OwnedMemory>>,
    /// The results of the last superstep's gets, until they are redeemed.
    finished_gets: Vec<Option<OwnedMemory>>,
}

impl Bsp {
    pub(crate) fn on(mut engine: Supersteps) -> Bsp {
        engine.message_volume = value::data_length;
        Bsp {
            engine,
            queues: ValueQueues::default(),
            queues_made: 0,
            pending_gets: Vec::new(),
            finished_gets: Vec::new(),
        }
    }

    /// Supersteps of their own on a [`duplicate`](Comm::duplicate) of `team`. They leave those of
    /// the caller alone, and need no `finish`.
    pub fn new(team: &Comm) -> Bsp {
        Bsp::on(Supersteps::new(team))
    }

    /// Waits for this rank's requests and for all ranks, and leaves the job that [`join`](Bsp::join)
    /// joined. Puts and messages since the last sync are not delivered.
    ///
    /// # Cancel safety
    /// Dropped part-way, the rank has not finished, and fails the job when it exits.
    #[track_caller]
    pub fn finish(self) -> impl Future<Output = Result<()>> + Send + use<> {
        self.engine.finish_as(Signature::new(FINISH))
    }

    pub(crate) fn into_supersteps(mut self) -> Supersteps {
        self.engine.message_volume = <[u8]>::len;
        self.engine
    }

    pub(crate) fn finish_on_return(self) -> impl Future<Output = Result<()>> {
        self.engine.finish_on_return()
    }

    /// The team. Clone it to use it while an area is borrowed.
    pub fn comm(&self) -> &Comm {
        &self.engine
    }

    /// The number of supersteps that have ended.
    pub fn superstep(&self) -> u64 {
        self.team.supersteps.load(Relaxed)
    }

    /// Makes `memory` an area that other ranks can put into and get from, at once. All ranks register
    /// their areas in the same order and supersteps. The lengths may differ.
    pub fn register<T: Pod + Send + Sync>(&mut self, memory: Vec<T>) -> Area<T> {
        const { assert!(size_of::<T>() > 0, "the elements of an area must have a size") };
        let slot = self.engine.register_owned(OwnedMemory::new(memory));
        self.engine.set_element(slot, type_name::<T>(), size_of::<T>());
        Area { slot, element: PhantomData }
    }

    /// Frees `area` at the end of the next sync. All ranks remove the same areas in a superstep.
    #[track_caller]
    pub fn deregister<T>(&mut self, area: Area<T>) {
        self.engine.deregister("deregister", area.slot);
    }

    /// Borrows several areas at once: `let (x, y) = bsp.areas_mut((x, y));`.
    ///
    /// # Panics
    /// If an area is named twice, or has been removed.
    #[track_caller]
    pub fn areas_mut<S: AreaSet>(&mut self, areas: S) -> S::Slices<'_> {
        areas.borrow_from(self)
    }

    /// Borrows `area` together with the means to put, so that a loop can update it and put from it.
    ///
    /// # Panics
    /// If the area has been removed.
    #[track_caller]
    pub fn edit<T: Pod>(&mut self, area: Area<T>) -> (&mut [T], Puts<'_>) {
        // SAFETY: `self` owns the area and stays borrowed, and `Puts` touches no area.
        let memory = unsafe { self.span(area).bytes_mut() };
        (bytemuck::cast_slice_mut(memory), Puts(&mut self.engine))
    }

    /// Copies `data` now, and at the next sync writes it into `area` on rank `to`, from `offset` on.
    #[track_caller]
    #[inline]
    pub fn put<T: Pod>(&mut self, to: usize, area: Area<T>, offset: usize, data: &[T]) {
        Puts(&mut self.engine).put(to, area, offset, data);
    }

    /// A [`put`](Bsp::put) that takes its data instead of copying it.
    #[track_caller]
    pub fn put_owned<T: Pod + Send + Sync>(
        &mut self,
        to: usize,
        area: Area<T>,
        offset: usize,
        data: Vec<T>,
    ) {
        self.engine.put_owned(
            Origin::here("put_owned"),
            to,
            area.slot,
            bytes::<T>(offset),
            OwnedMemory::new(data),
        );
    }

    /// A [`put`](Bsp::put) of `range` of this rank's `source`, which may be `area` itself.
    #[track_caller]
    pub fn put_from<T: Pod>(
        &mut self,
        to: usize,
        area: Area<T>,
        offset: usize,
        source: Area<T>,
        range: Range<usize>,
    ) {
        let origin = Origin::here("put_from");
        if let Some(source) = self.own_part(origin, source, range.start, range.len()) {
            // SAFETY: `self` owns the source, and a put writes to no area before the sync.
            let data = unsafe { source.bytes() };
            self.engine.put_copy(origin, to, area.slot, bytes::<T>(offset), data);
        }
    }

    /// Reads `range` of `area` on rank `from` at the next sync, before any put writes.
    #[track_caller]
    pub fn get<T: Pod + Send + Sync>(
        &mut self,
        from: usize,
        area: Area<T>,
        range: Range<usize>,
    ) -> Ticket<T> {
        let (origin, offset) = (Origin::here("get"), bytes::<T>(range.start));
        // Asked first, so that a range that is out of bounds allocates nothing.
        let is_valid = self
            .engine
            .check_access(origin, from, area.slot, offset, bytes::<T>(range.len()))
            .is_some();
        let result = bytemuck::try_zeroed_vec::<T>(if is_valid { range.len() } else { 0 })
            .unwrap_or_else(|()| {
                self.engine.refuse(
                    origin,
                    format_args!("there is no memory for {} elements", range.len()),
                );
                Vec::new()
            });
        let result = OwnedMemory::new(result);
        // SAFETY: `result` is kept, out of the program's reach, until a sync has succeeded.
        unsafe { self.engine.get_span(origin, from, area.slot, offset, result.span()) };
        self.pending_gets.push(Some(result));
        Ticket {
            team: self.channel().team,
            superstep: self.superstep(),
            index: self.pending_gets.len() - 1,
            element: PhantomData,
        }
    }

    /// What a [`get`](Bsp::get) of the last superstep has read. At any other time, [`Error::Invalid`].
    #[track_caller]
    pub fn redeem<T: Pod>(&mut self, ticket: Ticket<T>) -> Result<Vec<T>> {
        let is_due = ticket.team == self.channel().team && ticket.superstep + 1 == self.superstep();
        let result = self
            .finished_gets
            .get_mut(ticket.index)
            .filter(|_| is_due)
            .and_then(|result| result.take()?.into_vec());
        let Origin { name, site } = Origin::here("redeem");
        result.ok_or_else(|| {
            Error::Invalid(self.report(
                name,
                site,
                "a ticket is good only in its own team, in the superstep after its get",
            ))
        })
    }

    /// A [`get`](Bsp::get) that writes into this rank's `destination` from `offset` on, before any put.
    #[track_caller]
    pub fn get_into<T: Pod>(
        &mut self,
        from: usize,
        area: Area<T>,
        range: Range<usize>,
        destination: Area<T>,
        offset: usize,
    ) {
        let origin = Origin::here("get_into");
        if let Some(destination) = self.own_part(origin, destination, offset, range.len()) {
            let offset = bytes::<T>(range.start);
            // SAFETY: an area is freed only at the end of a sync that has succeeded.
            unsafe { self.engine.get_span(origin, from, area.slot, offset, destination) };
        }
    }

    /// Makes a queue of serde values, which arrive as JSON would deliver them. All ranks make their queues in the same order and supersteps.
    pub fn queue<T: Serialize + DeserializeOwned>(&mut self) -> Queue<T> {
        self.engine.note_new_queue();
        self.engine.new_types = self.engine.new_types.text(type_name::<Queue<T>>());
        self.queues_made = self.queues_made.wrapping_add(1);
        Queue { team: self.channel().team, number: self.queues_made, element: PhantomData }
    }

    /// Copies `message` now, and at the next sync delivers it to `queue` on rank `to`.
    #[track_caller]
    pub fn enqueue<T: Serialize>(&mut self, to: usize, queue: Queue<T>, message: &T) {
        let origin = Origin::here("enqueue");
        if queue.team != self.channel().team {
            return self.engine.refuse(origin, FOREIGN_QUEUE);
        }
        self.queues.push(&mut self.engine, origin, (to, queue.number), message);
    }

    /// What the last sync delivered to `queue`, each with its source: by source rank, then in the
    /// order of sending. The next sync drops them.
    #[track_caller]
    pub fn messages<T: DeserializeOwned>(&self, queue: Queue<T>) -> Result<Vec<(usize, T)>> {
        let Origin { name, site } = Origin::here("messages");
        if queue.team != self.channel().team {
            return Err(Error::Invalid(self.report(name, site, FOREIGN_QUEUE)));
        }
        let mut messages = Vec::new();
        for (source, batch) in self.queues.delivered(&self.engine, queue.number) {
            let mismatch = |error| {
                let cause = format_args!("in a message from rank {source}, {error}");
                Error::Mismatch(self.report(name, site, cause))
            };
            for message in BatchDecoder::new(batch).map_err(mismatch)?.values() {
                messages.push((source, message.map_err(mismatch)?));
            }
        }
        Ok(messages)
    }

    /// Ends the superstep, once all ranks of the team have called it.
    ///
    /// Every get reads, then gets write, then puts write, then removed areas go. Puts that overlap
    /// are written by source rank and then in the order of their calls, so timing never matters.
    ///
    /// # Cancel safety
    /// Dropping it poisons the team.
    #[track_caller]
    pub fn sync(&mut self) -> impl Future<Output = Result<()>> + Send + use<'_> {
        self.queues.before_sync(&mut self.engine);
        let (origin, call) = self.engine.begin_sync(Signature::new("sync"));
        async move {
            let result = self.engine.end_superstep(origin, &call, &[]).await;
            call.finish(result)?;
            self.queues.after_sync(&self.engine);
            std::mem::swap(&mut self.pending_gets, &mut self.finished_gets);
            self.pending_gets.clear();
            Ok(())
        }
    }

    #[track_caller]
    #[inline]
    pub(super) fn span<T>(&self, area: Area<T>) -> Span {
        self.engine.areas.get(area.slot).expect(UNKNOWN_AREA).span
    }

    /// `length` elements of `area` on this rank, unless they are none or not all there.
    fn own_part<T>(
        &mut self,
        origin: Origin,
        area: Area<T>,
        offset: usize,
        length: usize,
    ) -> Option<Span> {
        if length == 0 {
            return None;
        }
        let Some(whole) = self.engine.areas.get(area.slot).map(|entry| entry.span) else {
            self.engine.refuse(origin, UNKNOWN_AREA);
            return None;
        };
        let part = whole.part(bytes::<T>(offset), bytes::<T>(length));
        if part.is_none() {
            let (range, extent) =
                (offset..offset.saturating_add(length), whole.len() / size_of::<T>());
            self.engine.refuse(
                origin,
                format_args!(
                    "elements {range:?} are out of bounds: this rank's own area has {extent}"
                ),
            );
        }
        part
    }
}

const FOREIGN_QUEUE: &str = "the queue belongs to another team";

/// An overflow saturates, and so is out of bounds.
#[inline]
fn bytes<T>(elements: usize) -> usize {
    elements.saturating_mul(size_of::<T>())
}

/// The means to put while an area is borrowed, from [`Bsp::edit`].
pub struct Puts<'a>(&'a mut Supersteps);

impl Puts<'_> {
    /// The same as [`Bsp::put`].
    #[track_caller]
    #[inline]
    pub fn put<T: Pod>(&mut self, to: usize, area: Area<T>, offset: usize, data: &[T]) {
        let (offset, data): (usize, &[u8]) = (bytes::<T>(offset), bytemuck::cast_slice(data));
        let is_put = match *data {
            [a, b, c, d] => self.0.try_put(to, area.slot, offset, [a, b, c, d]),
            _ => data.try_into().is_ok_and(|word| self.0.try_put::<8>(to, area.slot, offset, word)),
        };
        if !is_put {
            self.0.put("put", to, area.slot, offset, data);
        }
    }
}

impl Deref for Bsp {
    type Target = Comm;

    #[inline]
    fn deref(&self) -> &Comm {
        &self.engine
    }
}

/// This rank's part of an area. Panics if the area has been removed.
impl<T: Pod> Index<Area<T>> for Bsp {
    type Output = [T];

    #[track_caller]
    #[inline]
    fn index(&self, area: Area<T>) -> &[T] {
        // SAFETY: `self` owns the area, and every write to it takes `&mut self`.
        bytemuck::cast_slice(unsafe { self.span(area).bytes() })
    }
}

impl<T: Pod> IndexMut<Area<T>> for Bsp {
    #[track_caller]
    #[inline]
    fn index_mut(&mut self, area: Area<T>) -> &mut [T] {
        // SAFETY: `self` owns the area and stays borrowed.
        bytemuck::cast_slice_mut(unsafe { self.span(area).bytes_mut() })
    }
}

impl fmt::Debug for Bsp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bsp")
            .field("team", self.comm())
            .field("superstep", &self.superstep())
            .finish_non_exhaustive()
    }
}
