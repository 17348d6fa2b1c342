//! Whether long messages get the progress thread.
//!
//! Where every core has a rank, that thread's watch slows transfers by up to a fifth. So a program that
//! keeps waiting for its long messages at once goes without, until it next computes beside one.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use superstep_runtime::{Comm, raw};

/// The progress thread would not take over during a shorter absence.
const ABSENCE_NANOS: u64 = 500_000;
/// So many rounds of requests in a row without an absence show the program's habit.
const HABIT: u32 = 8;

/// When the program last posted or waited, or 0 if no long message has been posted in this round.
static LAST_SEEN: AtomicU64 = AtomicU64::new(0);
static PROMPT_ROUNDS: AtomicU32 = AtomicU32::new(0);

fn now() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64 + 1
}

/// A long message has been posted, and the program may go on to compute.
pub fn posted(team: &Comm) {
    if LAST_SEEN.load(Relaxed) == 0 {
        PROMPT_ROUNDS.store(HABIT.min(PROMPT_ROUNDS.load(Relaxed) + 1), Relaxed);
    }
    returned();
    LAST_SEEN.store(now(), Relaxed);
    if PROMPT_ROUNDS.load(Relaxed) < HABIT {
        raw::progress_in_background(team);
    }
}

/// The program has come back to the library.
#[inline]
pub fn returned() {
    let last = LAST_SEEN.load(Relaxed);
    if last != 0 && now().saturating_sub(last) > ABSENCE_NANOS {
        PROMPT_ROUNDS.store(0, Relaxed);
    }
}

/// A wait or a test has ended.
#[inline]
pub fn leaving() {
    if LAST_SEEN.load(Relaxed) != 0 {
        LAST_SEEN.store(now(), Relaxed);
    }
}

/// The program has no request left.
#[inline]
pub fn end_round() {
    LAST_SEEN.store(0, Relaxed);
}
