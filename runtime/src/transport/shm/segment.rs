//! The memory that the ranks of a host share, and what lies where in it.
//!
//! Each rank has a region: its flags and slots, the arena for its long publications, and a ring
//! from every other rank. A page costs nothing until it is first used.
#![allow(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use super::doorbell::Doorbells;
use super::lending::SharedLending;
use super::primitives::SharedByte;
use super::process::ProcessCard;
use super::ring::{LINE, Ring};
use super::sleep::{DrainFlag, Fenced, SleepFlag, progress_of};
use super::slot::{SLOTS, SharedLabel, Slot};
use super::writer_set::WriterSet;
use crate::sys::Mapping;

/// The most shared memory that a rank uses: just under 4 MB, in whole pages of any size.
pub(super) const REGION: usize = 61 << 16;
/// With more ranks, a ring would be too short to be of use.
pub(crate) const MOST_RANKS: usize = 2048;
pub(crate) const ARENA: usize = 1 << 20;
const RINGS_START: usize = size_of::<Region>();
/// A longer ring would only spread a stream over more of the cache.
const LONGEST_RING: usize = 272 << 10;

/// The start of a rank's region. Arrays are indexed by the other rank's place in the segment.
#[repr(C)]
pub(super) struct Region {
    pub(super) sleep: SleepFlag,
    pub(super) signals: Signals,
    writers: [AtomicU64; MOST_RANKS / 64],
    pub(super) slots: [Slot; SLOTS],
    pub(super) labels: [SharedLabel; SLOTS],
    pub(super) taken: [AtomicU64; MOST_RANKS],
    pub(super) released: [AtomicU64; MOST_RANKS],
    /// How many publications for this rank are on their way as messages instead.
    pub(super) diverted: [AtomicU32; MOST_RANKS],
    pub(super) arena: [SharedByte; ARENA],
}

/// What other ranks seldom write, and the owner often reads.
#[repr(C, align(128))]
pub(super) struct Signals {
    /// The number of bits in `writers`.
    writer_count: AtomicU32,
    /// A writer has found its ring full since the owner last looked at all of them.
    pub(super) is_ring_full: AtomicBool,
    pub(super) drain: DrainFlag,
    /// One more than the number of the processor on which the owner last had to wait long.
    pub(super) processor: AtomicU32,
    pub(super) process: ProcessCard,
}

pub(crate) struct Segment {
    mapping: Mapping,
    pub(super) doorbells: Doorbells,
    /// The job's ranks that have a region, in order.
    pub(super) ranks: Vec<usize>,
    /// For each rank of the job that this one talks to through the segment, its place in `ranks`.
    places: Vec<Option<u16>>,
    /// The same, if that is all ranks of the job.
    whole_job: Option<Box<[u16]>>,
    /// This rank's place.
    pub(crate) own: usize,
    /// The reason to wake those that wait for this rank.
    pub(super) own_progress: u64,
    cells: usize,
    ring_bytes: usize,
}

impl Segment {
    /// `ranks` all have `mapping`, and `is_peer` says which of them `own_rank` talks to through it.
    pub(super) fn new(
        mut mapping: Mapping,
        doorbells: Doorbells,
        ranks: Vec<usize>,
        (own_rank, job_size): (usize, usize),
        is_peer: impl Fn(usize) -> bool,
    ) -> io::Result<Segment> {
        let own = ranks.binary_search(&own_rank).ok();
        let Some(own) = own.filter(|_| ranks.len() <= MOST_RANKS.min(mapping.len() / REGION))
        else {
            return Err(io::Error::other("the roster does not fit the shared memory"));
        };
        mapping.truncate(ranks.len() * REGION);
        let mut places = vec![None; job_size];
        for (place, &rank) in ranks.iter().enumerate() {
            places[rank] = is_peer(rank).then_some(place as u16);
        }
        let ring_bytes = ((REGION - RINGS_START) / ranks.len()).min(LONGEST_RING) / LINE * LINE;
        let cells = (ring_bytes / 8 / LINE).clamp(4, 255);
        let (whole_job, own_progress) = (places.iter().copied().collect(), progress_of(own));
        Ok(Segment {
            mapping,
            doorbells,
            ranks,
            places,
            whole_job,
            own,
            own_progress,
            cells,
            ring_bytes,
        })
    }

    /// The place of a rank of the job, if this one talks to it through the segment.
    #[inline]
    pub(crate) fn place(&self, rank: usize) -> Option<usize> {
        self.places.get(rank).copied().flatten().map(usize::from)
    }

    /// Whether `rank` of the job is another one that this rank talks to through the segment.
    #[inline]
    pub(crate) fn is_peer(&self, rank: usize) -> bool {
        self.place(rank).is_some_and(|place| place != self.own)
    }

    /// The places of the job's ranks, if all have one.
    #[inline]
    pub(crate) fn whole_job(&self) -> Option<&[u16]> {
        self.whole_job.as_deref()
    }

    #[inline]
    fn start(&self, place: usize) -> *const u8 {
        assert!(place < self.ranks.len());
        self.mapping.start().wrapping_add(place * REGION)
    }

    #[inline]
    pub(super) fn region(&self, place: usize) -> &Region {
        // SAFETY: it is inside the mapping and starts on a page. Any bits are valid for its fields,
        // and all of those allow for writes by others.
        unsafe { &*self.start(place).cast() }
    }

    #[inline]
    pub(super) fn writers_to(&self, reader: usize) -> WriterSet<'_> {
        let region = self.region(reader);
        WriterSet { count: &region.signals.writer_count, bits: &region.writers }
    }

    #[inline]
    fn link_start(&self, writer: usize, reader: usize) -> *const u8 {
        assert!(writer < self.ranks.len());
        self.start(reader).wrapping_add(RINGS_START + writer * self.ring_bytes)
    }

    /// It fills the ring's first line, behind the reader's count.
    #[inline]
    pub(super) fn lending(&self, writer: usize, reader: usize) -> &SharedLending {
        const OFFSET: usize = size_of::<AtomicU64>();
        const { assert!(OFFSET + size_of::<SharedLending>() <= LINE) };
        // SAFETY: as for a ring.
        unsafe { &*self.link_start(writer, reader).add(OFFSET).cast() }
    }

    #[inline]
    pub(super) fn ring(&self, writer: usize, reader: usize) -> Ring<'_> {
        let start = self.link_start(writer, reader);
        let before_buffer = LINE * (1 + self.cells);
        // SAFETY: as for a region, since `new` has sized the rings to fit in one, in whole lines.
        unsafe {
            Ring {
                consumed: &*start.cast(),
                cells: std::slice::from_raw_parts(start.add(LINE).cast(), self.cells),
                buffer: std::slice::from_raw_parts(
                    start.add(before_buffer).cast(),
                    self.ring_bytes - before_buffer,
                ),
            }
        }
    }

    /// Tells the other ranks that this one runs on `processor`.
    pub(crate) fn claim_processor(&self, processor: usize) {
        let own = &self.region(self.own).signals.processor;
        if own.load(Relaxed) != processor as u32 + 1 {
            own.store(processor as u32 + 1, Relaxed);
        }
    }

    /// The processors that the other ranks have last claimed.
    pub(crate) fn claimed_processors(&self) -> impl Iterator<Item = usize> {
        let others = (0..self.ranks.len()).filter(|&place| place != self.own);
        let claims = others.map(|place| self.region(place).signals.processor.load(Relaxed));
        claims.filter_map(|claim| (claim as usize).checked_sub(1))
    }

    /// Rings the doorbell of the rank at `place`, if it sleeps until `reason`.
    #[inline]
    pub(super) fn wake(&self, place: usize, reason: u64, fenced: &Fenced) -> io::Result<()> {
        if self.region(place).sleep.claim(reason, fenced) {
            return self.ring_doorbell(place);
        }
        Ok(())
    }

    #[cold]
    fn ring_doorbell(&self, place: usize) -> io::Result<()> {
        self.doorbells.wake(self.ranks[place])
    }
}

#[cfg(test)]
impl Segment {
    /// The segments of a job of two ranks, both in this process.
    pub(crate) fn pair_for_test() -> [Segment; 2] {
        use std::os::fd::AsFd;
        let file = crate::sys::sealed_memory(2 * REGION).unwrap();
        let number = getrandom::u64().unwrap();
        [0, 1].map(|rank| {
            let mapping = Mapping::shared(file.as_fd(), 2 * REGION).unwrap();
            let doorbells = Doorbells::open(number, rank).unwrap();
            Segment::new(mapping, doorbells, vec![0, 1], (rank, 2), |_| true).unwrap()
        })
    }
}
