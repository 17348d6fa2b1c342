//! Long messages in one copy, which the kernel makes from the writer's memory to the reader's.
//!
//! A ring takes two copies, but on two cores at once, and the kernel has to pin each page. Which is
//! quicker depends on the processor, on where the ranks run, and on whose cache has the bytes. So
//! both are timed now and then, and the writer chooses for each power of two of the length.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::loan::{Loan, Stage};
use crate::common::adaptive::{Backoff, Trials};

/// Below this length, the system call costs more than a copy saves.
pub const SHORTEST_LOAN: usize = 16 << 10;
const LENGTH_CLASSES: usize = 8;

/// The two ways, as indices.
pub(super) const BY_RING: usize = 0;
pub(super) const BY_PULL: usize = 1;

/// How many times as long as the copies through a ring a pull may take. A ring has also to fill
/// before it can be read, and to be handed back and forth.
const ALLOWANCE: f32 = 1.3;

/// How long a writer waits for a pull that has been claimed. Its reader may have been stopped.
const LONGEST_PULL: Duration = Duration::from_millis(5);
/// Reading the clock takes as long as several looks at memory.
const LOOKS_PER_CLOCK: usize = 8;

/// What else a writer has to do while its message moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Load {
    /// Its copy into a ring would run beside the reader's.
    Idle,
    Busy,
    /// Other ranks want its core, so the way with the least work is best: a pull.
    Crowded,
}

/// What the two ends of a link share for this.
#[repr(C)]
pub(super) struct SharedLending {
    pub(super) loan: Loan,
    /// For each way, the reader's nanoseconds above its bytes. Both wrap round.
    totals: [AtomicU64; 2],
}

impl SharedLending {
    /// For the reader.
    pub(super) fn add_read(&self, way: usize, bytes: usize, start: Instant) {
        let [time, length] = self.totals(way);
        let time = time.wrapping_add(start.elapsed().as_nanos() as u32);
        let length = length.wrapping_add(bytes as u32);
        self.totals[way].store(u64::from(time) << 32 | u64::from(length), Relaxed);
    }

    fn totals(&self, way: usize) -> [u32; 2] {
        let word = self.totals[way].load(Relaxed);
        [(word >> 32) as u32, word as u32]
    }
}

/// The writer's side of one link.
pub(super) struct Lender {
    /// In nanoseconds a byte, for an idle and for a busy writer.
    trials: [[Trials; LENGTH_CLASSES]; 2],
    last_trial: Option<Trial>,
    /// For a reader that is seldom there in time.
    backoff: Backoff,
    is_refused: bool,
    pub(super) open: Option<OpenLoan>,
}

/// A message that is being timed. Its reader's time is taken when the next is sent.
struct Trial {
    is_busy: bool,
    class: usize,
    way: usize,
    totals_before: [u32; 2],
    /// The writer's nanoseconds and bytes.
    written: [f32; 2],
}

#[derive(Clone, Copy)]
pub(super) struct OpenLoan {
    pub(super) id: u32,
    /// How long the ring would have taken, and so how long a claim is worth waiting for.
    by_ring: Duration,
}

impl Default for Lender {
    fn default() -> Lender {
        Lender {
            trials: [[Trials::NEW; LENGTH_CLASSES]; 2],
            last_trial: None,
            backoff: Backoff::default(),
            is_refused: false,
            open: None,
        }
    }
}

impl Lender {
    /// Offers `bytes` as message `id` if that seems best, and says whether it has.
    pub(super) fn lend(
        &mut self,
        shared: &SharedLending,
        id: u32,
        bytes: &[u8],
        load: Load,
    ) -> bool {
        if self.is_refused || self.open.is_some() {
            return false;
        }
        self.note_last_trial(shared);
        let by_ring = match load {
            Load::Crowded => Some(Duration::ZERO),
            _ => self.choose_pull(shared, bytes.len(), load),
        };
        let Some(by_ring) = by_ring.filter(|_| self.backoff.is_due()) else { return false };
        shared.loan.offer(id, bytes.as_ptr().expose_provenance() as u64);
        self.open = Some(OpenLoan { id, by_ring });
        true
    }

    /// If `length` bytes should be pulled, gives the time that they would take by the ring.
    fn choose_pull(
        &mut self,
        shared: &SharedLending,
        length: usize,
        load: Load,
    ) -> Option<Duration> {
        let class = ((length / SHORTEST_LOAN).ilog2() as usize).min(LENGTH_CLASSES - 1);
        let is_busy = load != Load::Idle;
        let trials = &mut self.trials[usize::from(is_busy)][class];
        let (trial, [by_ring, by_pull]) = (trials.begin(), trials.quickest);
        self.last_trial = trial.map(|way| Trial {
            is_busy,
            class,
            way,
            totals_before: shared.totals(way),
            written: [0.0; 2],
        });
        let is_best = trial.map_or(by_pull < ALLOWANCE * by_ring, |way| way == BY_PULL);
        // A ring counts as a nanosecond a byte at most, also before it has been timed.
        is_best.then(|| Duration::from_nanos((by_ring.min(1.0) * length as f32) as u64))
    }

    pub(super) fn is_timing_ring(&self) -> bool {
        self.last_trial.as_ref().is_some_and(|trial| trial.way == BY_RING)
    }

    pub(super) fn add_write(&mut self, bytes: usize, start: Instant) {
        if let Some(Trial { written: [time, length], .. }) = &mut self.last_trial {
            *time += start.elapsed().as_nanos() as f32;
            *length += bytes as f32;
        }
    }

    fn note_last_trial(&mut self, shared: &SharedLending) {
        let Some(trial) = self.last_trial.take() else { return };
        let now = shared.totals(trial.way);
        let [time, length] =
            [0, 1].map(|index| now[index].wrapping_sub(trial.totals_before[index]));
        if length > 0 {
            let (read, write) =
                (time as f32 / length as f32, trial.written[0] / trial.written[1].max(1.0));
            let both = if trial.is_busy { read + write } else { read.max(write) };
            self.trials[usize::from(trial.is_busy)][trial.class].note(trial.way, both);
        }
    }

    /// Whether the open loan has been pulled, once it is over.
    pub(super) fn poll(&mut self, loan: &Loan) -> Option<bool> {
        let stage = loan.stage();
        if stage.is_open() {
            return None;
        }
        self.open = None;
        self.is_refused = stage == Stage::Refused;
        self.backoff.note(stage == Stage::Pulled);
        Some(stage == Stage::Pulled)
    }

    /// Spins until the open loan has been pulled, or else takes it back. Says which it was.
    pub(super) fn wait(&mut self, loan: &Loan) -> bool {
        let (Some(OpenLoan { id, by_ring }), start) = (self.open, Instant::now()) else {
            return false;
        };
        loop {
            for _ in 0..LOOKS_PER_CLOCK {
                if let Some(was_pulled) = self.poll(loan) {
                    return was_pulled;
                }
                std::hint::spin_loop();
            }
            let waited = start.elapsed();
            if waited > by_ring + LONGEST_PULL {
                self.open = None;
                return loan.recall(id);
            }
            if waited > by_ring && loan.is_offered(id) {
                loan.withdraw(id);
            }
        }
    }
}
