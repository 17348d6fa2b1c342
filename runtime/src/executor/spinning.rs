//! Waiting without sleeping: for a moment within a poll, and on a core that others want too.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::rank::Rank;
use super::reactor::WaitMode;
use super::tasks::is_in_task;
use crate::sys;

/// How long a rank with a core of its own spins here.
const SPINNING: Duration = Duration::from_micros(20);
/// How long a rank that shares its core yields here: enough for the others to have a short turn.
const YIELDING: Duration = Duration::from_micros(200);
/// Reading the clock takes as long as several looks at memory.
const LOOKS_PER_CLOCK: usize = 32;
/// A program that polls in a tight loop takes about `BEFORE_YIELDING` for so many polls.
const POLLS_PER_OFFER: u64 = 256;

/// A yield that takes this long has let another thread run.
const SHARED_FROM: Duration = Duration::from_micros(10);
/// One that takes this long has given a whole time slice to a thread that does not yield in turn.
const SLICE: Duration = Duration::from_millis(1);
/// How long a rank with a core of its own spins before it offers the core to others.
pub(super) const BEFORE_YIELDING: Duration = Duration::from_micros(30);
/// The same after it has lost a slice. Its peers have then fallen asleep, and if it yielded again
/// while they wake, every exchange would take a slice.
const WHILE_PEERS_WAKE: Duration = Duration::from_micros(300);

/// How long a rank with a core of its own spins before it yields, in microseconds.
pub(super) struct Patience(AtomicU32);

impl Patience {
    pub(super) fn new() -> Patience {
        Patience(AtomicU32::new(BEFORE_YIELDING.as_micros() as u32))
    }

    #[inline]
    pub(super) fn get(&self) -> Duration {
        Duration::from_micros(self.0.load(Relaxed).into())
    }

    fn note_yield(&self, away: Duration) {
        let patience = if away >= SLICE { WHILE_PEERS_WAKE } else { BEFORE_YIELDING };
        self.0.store(patience.as_micros() as u32, Relaxed);
    }
}

impl Rank {
    /// A [`turn`](Rank::turn) for a program that polls. It yields as a waiting driver would, since
    /// the peer that the program polls for may need this core.
    pub(crate) fn poll_links(&self) {
        let has_moved = self.turn();
        let Some(reactor) = &self.reactor else { return };
        let passes = reactor.foreground_passes.fetch_add(1, Relaxed);
        match reactor.mode {
            _ if has_moved => {}
            _ if self.turns.is_some() => super::blocking::block_on(self, self.clock.give_way()),
            WaitMode::Spin if passes.is_multiple_of(POLLS_PER_OFFER) => {
                self.offer_core(&reactor.patience);
            }
            WaitMode::Spin => {}
            WaitMode::Yield | WaitMode::Sleep => std::thread::yield_now(),
        }
    }

    /// Yields, for a rank that should have a core of its own. Linux often wakes a rank on the core
    /// of its waker, and is slow to part two that keep busy. So one that finds a peer there moves.
    pub(super) fn offer_core(&self, patience: &Patience) {
        let (processor, start) = (sys::current_processor(), Instant::now());
        let location = self.segment.as_ref().zip(processor);
        if let Some((segment, processor)) = location {
            segment.claim_processor(processor);
        }
        std::thread::yield_now();
        let away = start.elapsed();
        patience.note_yield(away);
        if away < SHARED_FROM || sys::current_processor() != processor {
            return;
        }
        let next = match location {
            Some((segment, own)) => {
                let is_claimed = |cpu| segment.claimed_processors().any(|other| other == cpu);
                let next =
                    is_claimed(own).then(|| sys::next_processor(own, |cpu| !is_claimed(cpu)));
                next.flatten().inspect(|&next| segment.claim_processor(next))
            }
            // Without shared memory it cannot see who is there, but a peer would have yielded soon.
            None if away < SLICE => self.own_processor().filter(|&own| Some(own) != processor),
            None => None,
        };
        if let Some(next) = next {
            sys::move_to(next);
        }
    }

    /// A processor that differs for all the ranks under this kernel, if there are several.
    fn own_processor(&self) -> Option<usize> {
        let kernel = self.roster.host(self.number).kernel;
        let is_neighbour = |rank: &usize| self.roster.host(*rank).kernel == kernel;
        let before = (0..self.number).filter(is_neighbour).count();
        let is_alone =
            before == 0 && !(self.number + 1..self.roster.size()).any(|r| is_neighbour(&r));
        if is_alone { None } else { sys::nth_processor(before) }
    }

    /// Waits until `is_over` says so, or for a moment at most. It is for something that another rank
    /// writes to memory, and quicker than making a request and returning to the driver. But nothing
    /// else of the rank moves meanwhile, so it waits only while the rank has nothing else under way.
    #[inline]
    pub(crate) fn wait_briefly(&self, mut is_over: impl FnMut() -> bool) {
        let Some(reactor) = self.reactor.as_ref().filter(|own| own.mode != WaitMode::Sleep) else {
            return;
        };
        let is_alone = || !self.tasks.any_unfinished() && self.engine().pending_count() == 0;
        if is_in_task() || (reactor.mode == WaitMode::Yield && !is_alone()) {
            return;
        }
        let mut started = None;
        loop {
            let limit = if reactor.mode == WaitMode::Spin {
                for _ in 0..LOOKS_PER_CLOCK {
                    if is_over() {
                        return;
                    }
                    std::hint::spin_loop();
                }
                // Most waits end within the first looks, and save taking the lock.
                if started.is_none() && !is_alone() {
                    return;
                }
                SPINNING
            } else {
                std::thread::yield_now();
                if is_over() {
                    return;
                }
                YIELDING
            };
            if started.get_or_insert_with(Instant::now).elapsed() > limit {
                return;
            }
        }
    }
}
