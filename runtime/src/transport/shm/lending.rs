//! Long messages in one copy, which the kernel makes from the writer's memory to the reader's.
//!
//! A ring takes two copies, but on two cores at once, and the kernel has to pin each page. Which is
//! quicker depends on the processor, on where the ranks run, and on whose cache has the bytes. So a
//! reader times both, and its writer chooses for each power of two of the length.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::loan::{Loan, Stage};
use crate::common::adaptive::{Backoff, Trials};

/// Below this length, the system call costs more than a copy saves.
pub(crate) const SHORTEST_LOAN: usize = 24 << 10;
const LENGTH_CLASSES: usize = 8;

/// The two ways, as indices.
pub(super) const BY_RING: usize = 0;
pub(super) const BY_PULL: usize = 1;

/// What else a writer has to do while its message moves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Load {
    Idle,
    Busy,
    /// Other ranks want its core.
    Crowded,
}

impl Load {
    /// How many times as long as its copy out of the ring a reader's pull may take. A ring also
    /// costs the writer a copy, of which only the start delays the message if the writer is idle.
    fn allowance(self) -> f32 {
        match self {
            Load::Idle => 1.125,
            Load::Busy => 2.0,
            Load::Crowded => 3.0,
        }
    }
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
    /// In nanoseconds a byte.
    trials: [Trials; LENGTH_CLASSES],
    /// The class and the way of the last message if it was a trial, and the totals before it.
    last_trial: Option<(usize, usize, [u32; 2])>,
    /// For a reader that is seldom there in time.
    backoff: Backoff,
    is_refused: bool,
    pub(super) open: Option<OpenLoan>,
}

#[derive(Clone, Copy)]
pub(super) struct OpenLoan {
    pub(super) id: u32,
    /// When to take it back, unless it has been claimed.
    deadline: Option<Instant>,
}

impl Default for Lender {
    fn default() -> Lender {
        Lender {
            trials: [Trials::NEW; LENGTH_CLASSES],
            last_trial: None,
            backoff: Backoff::default(),
            is_refused: false,
            open: None,
        }
    }
}

impl Lender {
    /// Offers `bytes` as message `id` if that seems best, and says whether it has. With a ring that
    /// `has_room`, the writer would not have to wait for the reader.
    pub(super) fn lend(
        &mut self,
        shared: &SharedLending,
        (id, bytes): (u32, &[u8]),
        has_room: bool,
        load: Load,
    ) -> bool {
        if self.is_refused || self.open.is_some() {
            return false;
        }
        self.note_last_trial(shared);
        let class = ((bytes.len() / SHORTEST_LOAN).ilog2() as usize).min(LENGTH_CLASSES - 1);
        if load == Load::Crowded && has_room {
            return false;
        }
        let trial = self.trials[class].begin();
        let [by_ring, by_pull] = self.trials[class].quickest;
        let is_best = trial.map_or(by_pull < load.allowance() * by_ring, |way| way == BY_PULL);
        self.last_trial = trial.map(|way| (class, way, shared.totals(way)));
        if !is_best || !self.backoff.is_due() {
            return false;
        }
        // Waiting for a claim may take as long as the copy into the ring would have.
        let patience = Duration::from_nanos((by_ring.min(1.0) * bytes.len() as f32) as u64);
        shared.loan.offer(id, bytes.as_ptr().expose_provenance() as u64);
        self.open = Some(OpenLoan { id, deadline: has_room.then(|| Instant::now() + patience) });
        true
    }

    fn note_last_trial(&mut self, shared: &SharedLending) {
        let Some((class, way, before)) = self.last_trial.take() else { return };
        let now = shared.totals(way);
        let [time, length] = [0, 1].map(|index| now[index].wrapping_sub(before[index]));
        if length > 0 {
            self.trials[class].note(way, time as f32 / length as f32);
        }
    }

    /// Whether the open loan has been pulled, once it is over.
    pub(super) fn poll(&mut self, loan: &Loan) -> Option<bool> {
        let OpenLoan { id, deadline } = self.open?;
        let is_due = || deadline.is_some_and(|deadline| Instant::now() > deadline);
        let stage = loan.stage();
        if stage == Stage::Claimed || (stage == Stage::Offered && !(is_due() && loan.withdraw(id)))
        {
            return None;
        }
        self.open = None;
        self.is_refused = stage == Stage::Refused;
        self.backoff.note(stage == Stage::Pulled);
        Some(stage == Stage::Pulled)
    }
}
