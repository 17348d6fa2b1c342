//! The shared-memory transport, between the ranks of one host.
//!
//! Streams go through rings, and a long message may be pulled past them. Collectives also publish
//! bytes that many ranks read in place. `ring`, `loan`, `slot`, `sleep` and `writer_set` are the
//! lock-free parts, and `tests/loom.rs` checks them.

mod doorbell;
pub(crate) mod drain_requests;
pub(crate) mod handover;
pub(crate) mod lending;
mod loan;
mod primitives;
mod process;
pub(crate) mod publications;
mod ring;
pub(crate) mod segment;
mod sleep;
pub(crate) mod slot;
mod writer_set;

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use self::lending::{BY_PULL, BY_RING, Lender, Load};
use self::loan::{Loan, Stage};
use self::primitives::as_bytes;
use self::publications::Awaited;
use self::ring::{Reader, Writer};
use self::segment::Segment;
use self::sleep::{Fenced, NEW_BYTES, progress_of};
use super::waiter::Doorbell;
use super::{Event, Transport};
use crate::sys::read_process;

/// A full ring is written to again once this part of it is free. Shorter writes would cost a frame
/// and a wake-up each.
const RESUME_AT: usize = 4;

/// The looks at a ring in one short spin, each with a pause of some tens of nanoseconds.
const LOOKS: usize = 100;

/// A copy from this length on is timed, for the choice between ring and pull.
const TIMED_FROM: usize = 4096;

pub(crate) struct ShmTransport {
    segment: Arc<Segment>,
    /// By place in the segment, like the numbers in the lists below.
    links: Vec<RingLink>,
    /// Those that have written to this rank.
    writers: Vec<usize>,
    /// Those whose rings are full.
    blocked: Vec<usize>,
    /// Those that have an open loan from this rank.
    borrowers: Vec<usize>,
    watches: Vec<Watch>,
    is_asleep: bool,
    /// The doorbell is known to hold datagrams. The rank must not fall asleep then: a full socket
    /// refuses the next one, and tokio waits for that edge.
    is_ringing: bool,
}

#[derive(Default)]
struct RingLink {
    writer: Writer,
    reader: Reader,
    lender: Option<Box<Lender>>,
    /// The peer's, once this rank has been able to read its memory.
    process: Option<usize>,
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
        let (writers, blocked, borrowers, watches) = Default::default();
        segment.region(segment.own).signals.process.fill_in();
        ShmTransport {
            segment,
            links,
            writers,
            blocked,
            borrowers,
            watches,
            is_asleep: false,
            is_ringing: false,
        }
    }

    #[inline]
    fn place(&self, peer: usize) -> usize {
        self.segment.place(peer).expect("only ranks of this host use this transport")
    }

    /// Has `peer` poll the ring from this rank.
    #[cold]
    fn open(&mut self, peer: usize) {
        self.segment.writers_to(peer).insert(self.segment.own);
        self.links[peer].has_written = true;
    }

    #[inline]
    fn has_new_writers(&self) -> bool {
        self.segment.writers_to(self.segment.own).len() > self.writers.len()
    }

    fn all_writers(&self) -> impl Iterator<Item = usize> {
        let writers = self.segment.writers_to(self.segment.own);
        (0..self.links.len()).filter(move |&peer| writers.contains(peer))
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

    fn loan_to(&self, peer: usize) -> &Loan {
        &self.segment.lending(self.segment.own, peer).loan
    }

    fn open_loan_id(&self, peer: usize) -> Option<u32> {
        Some(self.links[peer].lender.as_ref()?.open?.id)
    }

    /// Says what this rank sleeps for, and withdraws the loans that nobody has claimed.
    /// False if there is an event already.
    fn set_sleep_flag(&mut self) -> bool {
        let awaited = self.blocked.iter().copied().chain(self.watches.iter().map(|one| one.peer));
        let awaited = awaited.chain(self.borrowers.iter().copied());
        let reasons = awaited.fold(0, |reasons, peer| reasons | progress_of(peer));
        // Such bytes then go to the ring, where they wait for no receive.
        for &peer in &self.borrowers {
            self.open_loan_id(peer).map(|id| self.loan_to(peer).withdraw(id));
        }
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
        if self.is_asleep && !self.set_sleep_flag() && !self.is_ringing {
            // This fails only for want of memory, and then the next event rings again.
            self.is_ringing =
                self.segment.doorbells.wake(self.segment.ranks[self.segment.own]).is_ok();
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
        let RingLink { writer, lender, .. } = &mut self.links[peer];
        let length = bytes.iter().map(|slice| slice.len()).sum();
        let lender =
            lender.as_mut().filter(|lender| length >= TIMED_FROM && lender.is_timing_ring());
        let timing = lender.map(|lender| (lender, Instant::now()));
        // SAFETY: only this rank writes to that ring, and only through this link.
        let written = unsafe { writer.write(ring, bytes) };
        if let Some((lender, start)) = timing {
            lender.add_write(written, start);
        }
        self.segment.wake(peer, NEW_BYTES, &Fenced::now())?;
        if written < length {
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
        let (reader, ring) = (&mut self.links[peer].reader, self.segment.ring(peer, own));
        let length = reader.peek(ring).1;
        let is_long = into[0].len() >= TIMED_FROM && (length == 0 || length >= TIMED_FROM);
        let start = (is_long && reader.has_bytes(ring)).then(Instant::now);
        // SAFETY: only this rank reads that ring, and only through this link.
        let read = unsafe { reader.read(ring, into) };
        if read == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        if let Some(start) = start {
            self.segment.lending(peer, own).add_read(BY_RING, read, start);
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

    fn spin_for_bytes(&self, peer: usize) -> bool {
        let peer = self.place(peer);
        let (reader, ring) = (&self.links[peer].reader, self.segment.ring(peer, self.segment.own));
        for _ in 0..LOOKS {
            if reader.has_bytes(ring) {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }

    fn lend(&mut self, peer: usize, id: u32, bytes: &[u8], load: Load) -> bool {
        let (peer, own) = (self.place(peer), self.segment.own);
        let lender = self.links[peer].lender.get_or_insert_default();
        let has_lent =
            !self.is_asleep && lender.lend(self.segment.lending(own, peer), id, bytes, load);
        if has_lent {
            self.borrowers.push(peer);
        }
        has_lent
    }

    fn await_loan(&mut self, peer: usize) -> bool {
        let peer = self.place(peer);
        self.borrowers.retain(|&other| other != peer);
        let loan = &self.segment.lending(self.segment.own, peer).loan;
        self.links[peer].lender.as_mut().is_some_and(|lender| lender.wait(loan))
    }

    fn recall(&mut self, peer: usize) -> bool {
        let peer = self.place(peer);
        self.borrowers.retain(|&other| other != peer);
        let open = self.links[peer].lender.as_mut().and_then(|lender| lender.open.take());
        open.is_some_and(|open| self.loan_to(peer).recall(open.id))
    }

    fn is_on_loan(&self, peer: usize, id: u32) -> bool {
        self.segment.lending(self.place(peer), self.segment.own).loan.is_offered(id)
    }

    fn pull(&mut self, peer: usize, id: u32, into: &mut [u8]) -> io::Result<bool> {
        let peer = self.place(peer);
        let shared = self.segment.lending(peer, self.segment.own);
        let Some(address) = shared.loan.claim(id) else { return Ok(false) };
        let process = &mut self.links[peer].process;
        *process = process.or_else(|| self.segment.region(peer).signals.process.verify());
        let start = Instant::now();
        let has_read = process.is_some_and(|own| read_process(own, address as usize, into).is_ok());
        if has_read {
            shared.add_read(BY_PULL, into.len(), start);
        }
        let has_lasted =
            shared.loan.finish(id, if has_read { Stage::Pulled } else { Stage::Refused });
        self.segment.wake(peer, self.segment.own_progress, &Fenced::now())?;
        Ok(has_read && has_lasted)
    }

    fn events(&mut self, into: &mut Vec<Event>) {
        for index in (0..self.borrowers.len()).rev() {
            let peer = self.borrowers[index];
            let loan = &self.segment.lending(self.segment.own, peer).loan;
            let lender = self.links[peer].lender.as_mut();
            if let Some(was_pulled) = lender.and_then(|lender| lender.poll(loan)) {
                self.borrowers.swap_remove(index);
                into.push(Event::LoanOver { peer: self.segment.ranks[peer], was_pulled });
            }
        }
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
        has_bytes || self.is_any_wait_over()
    }

    fn watch(&mut self, token: usize, peer: usize, awaited: Awaited) {
        self.unwatch(token);
        self.watches.push(Watch { token, peer: self.place(peer), awaited });
        self.update_sleep();
    }

    fn unwatch(&mut self, token: usize) {
        self.watches.retain(|watch| watch.token != token);
    }

    fn is_any_wait_over(&self) -> bool {
        self.watches.iter().any(|watch| self.is_watch_over(watch))
            || self.borrowers.iter().any(|&peer| !self.loan_to(peer).stage().is_open())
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
        self.set_sleep_flag() && !self.is_ringing
    }

    fn end_sleep(&mut self, do_others_sleep: bool) {
        self.is_ringing = !self.segment.doorbells.silence();
        self.is_asleep = do_others_sleep;
        if do_others_sleep {
            self.update_sleep();
        } else {
            self.segment.region(self.segment.own).sleep.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair() -> [ShmTransport; 2] {
        Segment::pair_for_test().map(|segment| ShmTransport::new(Arc::new(segment)))
    }

    fn datagrams(transport: &ShmTransport) -> usize {
        std::iter::from_fn(|| transport.segment.doorbells.own.recv(&mut []).ok()).count()
    }

    #[test]
    fn a_rank_does_not_fall_asleep_before_its_doorbell_is_empty() {
        let [mut own, _] = pair();
        assert!(own.begin_sleep());
        // Linux limits the length of the queue only for other senders.
        for _ in 0..200 {
            own.segment.doorbells.wake(0).unwrap();
        }
        own.end_sleep(false);
        while !own.begin_sleep() {
            own.end_sleep(false);
        }
        assert_eq!(datagrams(&own), 0);
    }

    #[test]
    fn a_sleeper_is_woken_once_for_many_waits_that_are_over() {
        let [mut own, _] = pair();
        assert!(own.begin_sleep());
        for token in 0..200 {
            own.watch(token, 1, Awaited::Release(0));
        }
        assert_eq!(datagrams(&own), 1);
    }
}
