//! The shared-memory transport, between the ranks of one host.
//!
//! Streams go through rings. Collectives also publish bytes that many ranks read in place. `ring`,
//! `slot` and `sleep` are the lock-free parts, and `tests/loom.rs` checks them.

mod doorbell;
pub(crate) mod drain_requests;
pub(crate) mod handover;
mod primitives;
pub(crate) mod publications;
mod ring;
pub(crate) mod segment;
mod sleep;
pub(crate) mod slot;

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use self::primitives::as_bytes;
use self::publications::Awaited;
use self::ring::{Reader, Writer};
use self::segment::Segment;
use self::sleep::{Fenced, NEW_BYTES, progress_of};
use super::waiter::Doorbell;
use super::{Event, Transport};

/// A full ring is written to again once this part of it is free. Shorter writes would cost a frame
/// and a wake-up each.
const RESUME_AT: usize = 4;

/// The looks at a ring in one short spin, each with a pause of some tens of nanoseconds.
const LOOKS: usize = 100;

pub(crate) struct ShmTransport {
    segment: Arc<Segment>,
    /// By place in the segment, like the numbers in the lists below.
    links: Vec<RingLink>,
    /// Those that have written to this rank.
    writers: Vec<usize>,
    /// Those whose rings are full.
    blocked: Vec<usize>,
    watches: Vec<Watch>,
    is_asleep: bool,
}

#[derive(Default)]
struct RingLink {
    writer: Writer,
    reader: Reader,
    has_written: bool,
    is_blocked: bool,
    is_closed: bool,
}

struct Watch {
    token: usize,
    peer: usize,
    awaited: Awaited,
}

impl ShmTransport {
    /// There must be no other transport on `segment`.
    pub(crate) fn new(segment: Arc<Segment>) -> ShmTransport {
        let links = segment.ranks.iter().map(|_| RingLink::default()).collect();
        let (writers, blocked, watches) = Default::default();
        ShmTransport { segment, links, writers, blocked, watches, is_asleep: false }
    }

    #[inline]
    fn place(&self, peer: usize) -> usize {
        self.segment.place(peer).expect("only ranks of this host use this transport")
    }

    /// Has `peer` poll the ring from this rank.
    #[cold]
    fn open(&mut self, peer: usize) {
        let (own, region) = (self.segment.own, self.segment.region(peer));
        region.writers[own / 64].fetch_or(1 << (own % 64), Relaxed);
        region.signals.writer_count.fetch_add(1, Release);
        self.links[peer].has_written = true;
    }

    #[inline]
    fn has_new_writers(&self) -> bool {
        let signals = &self.segment.region(self.segment.own).signals;
        signals.writer_count.load(Acquire) as usize > self.writers.len()
    }

    fn all_writers(&self) -> impl Iterator<Item = usize> {
        let bits = &self.segment.region(self.segment.own).writers;
        (0..self.links.len()).filter(|peer| bits[peer / 64].load(Relaxed) >> (peer % 64) & 1 == 1)
    }

    #[inline]
    fn has_bytes(&self, peer: usize) -> bool {
        let link = &self.links[peer];
        link.reader.has_bytes(self.segment.ring(peer, self.segment.own)) && !link.is_closed
    }

    fn can_resume(&mut self, peer: usize) -> bool {
        let ring = self.segment.ring(self.segment.own, peer);
        let wanted = ring.buffer.len() / RESUME_AT;
        self.links[peer].writer.room(ring, wanted) == wanted
    }

    /// After a read. The fence is slow, and no writer sleeps unless most of its ring is unread.
    #[inline]
    fn wake_writer(&mut self, peer: usize) -> io::Result<()> {
        if !self.links[peer].reader.has_made_room(self.segment.ring(peer, self.segment.own)) {
            return Ok(());
        }
        self.segment.wake(peer, self.segment.own_progress, &Fenced::now())
    }

    fn block(&mut self, peer: usize) {
        if !std::mem::replace(&mut self.links[peer].is_blocked, true) {
            self.blocked.push(peer);
            self.segment.region(peer).signals.is_ring_full.store(true, Relaxed);
            self.update_sleep();
        }
    }

    fn is_watch_over(&self, watch: &Watch) -> bool {
        self.segment.has_happened(watch.peer, watch.awaited)
    }

    /// Says what this rank sleeps for. False if there is an event already.
    fn set_sleep_flag(&mut self) -> bool {
        let awaited = self.blocked.iter().copied().chain(self.watches.iter().map(|one| one.peer));
        let reasons = awaited.fold(0, |reasons, peer| reasons | progress_of(peer));
        self.segment.region(self.segment.own).sleep.set(reasons);
        let any_room = (0..self.blocked.len()).any(|index| self.can_resume(self.blocked[index]));
        // A rank whose request fails reads its rings when it next waits.
        for &peer in self.blocked.iter().filter(|_| !any_room) {
            let _ = self.segment.request_drain(peer);
        }
        !any_room && !self.has_unread()
    }

    /// Keeps the flag right for a thread that sleeps while another uses the links.
    fn update_sleep(&mut self) {
        if self.is_asleep && !self.set_sleep_flag() {
            // This fails only for want of memory, and then the next event rings again.
            let _ = self.segment.doorbells.wake(self.segment.ranks[self.segment.own]);
        }
    }
}

impl Transport for ShmTransport {
    #[allow(unsafe_code)]
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        let peer = self.place(peer);
        if !self.links[peer].has_written {
            self.open(peer);
        }
        let ring = self.segment.ring(self.segment.own, peer);
        // SAFETY: only this rank writes to that ring, and only through this link.
        let written = unsafe { self.links[peer].writer.write(ring, bytes) };
        self.segment.wake(peer, NEW_BYTES, &Fenced::now())?;
        if written < bytes.iter().map(|slice| slice.len()).sum() {
            self.block(peer);
        }
        Ok(written)
    }

    fn room(&mut self, peer: usize, wanted: usize) -> usize {
        let peer = self.place(peer);
        let ring = self.segment.ring(self.segment.own, peer);
        let room = self.links[peer].writer.room(ring, wanted);
        if room < wanted.min(ring.buffer.len() / RESUME_AT) {
            self.block(peer);
            return 0;
        }
        room
    }

    #[allow(unsafe_code)]
    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let (peer, own) = (self.place(peer), self.segment.own);
        // SAFETY: only this rank reads that ring, and only through this link.
        let read = unsafe { self.links[peer].reader.read(self.segment.ring(peer, own), into) };
        if read == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.wake_writer(peer)?;
        Ok(read)
    }

    #[allow(unsafe_code)]
    fn peek(&self, peer: usize) -> (&[u8], usize) {
        let peer = self.place(peer);
        let (head, length) =
            self.links[peer].reader.peek(self.segment.ring(peer, self.segment.own));
        // SAFETY: the writer leaves a piece alone until it is consumed, which takes `&mut self`.
        (unsafe { as_bytes(head) }, length)
    }

    #[allow(unsafe_code)]
    fn take(&mut self, peer: usize, skipped: usize, into: &mut [u8]) -> io::Result<()> {
        let (peer, own) = (self.place(peer), self.segment.own);
        // SAFETY: as in `read`.
        unsafe { self.links[peer].reader.take(self.segment.ring(peer, own), skipped, into) };
        self.wake_writer(peer)
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn spin_for_bytes(&self, peer: usize, length: usize) -> bool {
        let peer = self.place(peer);
        let (reader, ring) = (&self.links[peer].reader, self.segment.ring(peer, self.segment.own));
        for _ in 0..LOOKS {
            if crate::sys::X.load(Relaxed) & 4 != 0 {
                crate::common::copy::prepare_read(reader.likely_next(ring, length));
            }
            if reader.has_bytes(ring) {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }

    fn events(&mut self, into: &mut Vec<Event>) {
        if self.has_new_writers() {
            self.writers = self.all_writers().collect();
        }
        let is_ring_full = &self.segment.region(self.segment.own).signals.is_ring_full;
        if is_ring_full.load(Relaxed) {
            is_ring_full.store(false, Relaxed);
        }
        for &peer in &self.writers {
            if self.has_bytes(peer) {
                into.push(Event::Readable(self.segment.ranks[peer]));
            }
        }
        for index in (0..self.blocked.len()).rev() {
            if self.can_resume(self.blocked[index]) {
                let peer = self.blocked.swap_remove(index);
                self.links[peer].is_blocked = false;
                into.push(Event::Writable(self.segment.ranks[peer]));
            }
        }
        for index in (0..self.watches.len()).rev() {
            if self.is_watch_over(&self.watches[index]) {
                into.push(Event::WatchOver(self.watches.swap_remove(index).token));
            }
        }
    }

    fn has_unread(&self) -> bool {
        let has_bytes = if self.has_new_writers() {
            self.all_writers().any(|peer| self.has_bytes(peer))
        } else {
            self.writers.iter().any(|&peer| self.has_bytes(peer))
        };
        has_bytes || self.is_any_watch_over()
    }

    fn watch(&mut self, token: usize, peer: usize, awaited: Awaited) {
        self.unwatch(token);
        self.watches.push(Watch { token, peer: self.place(peer), awaited });
        self.update_sleep();
    }

    fn unwatch(&mut self, token: usize) {
        self.watches.retain(|watch| watch.token != token);
    }

    fn is_any_watch_over(&self) -> bool {
        self.watches.iter().any(|watch| self.is_watch_over(watch))
    }

    fn close(&mut self, peer: usize) {
        let peer = self.place(peer);
        self.links[peer].is_closed = true;
    }

    fn doorbell(&self) -> Option<Doorbell> {
        Some(self.segment.doorbells.own.clone())
    }

    fn begin_sleep(&mut self) -> bool {
        self.is_asleep = true;
        self.set_sleep_flag()
    }

    fn end_sleep(&mut self, do_others_sleep: bool) {
        self.segment.doorbells.silence();
        self.is_asleep = do_others_sleep;
        if do_others_sleep {
            self.update_sleep();
        } else {
            self.segment.region(self.segment.own).sleep.clear();
        }
    }
}
