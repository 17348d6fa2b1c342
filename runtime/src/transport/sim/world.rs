//! What the ranks of one simulation share: the network, the alarms and how the job ends.

use std::collections::HashMap;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::network::{SimNetwork, Wakes};
use crate::transport::Event;
use crate::{Error, Result};

/// What a poll that finds nothing costs, at least and at most, in nanoseconds.
const POLL: (u64, u64) = (100, 1_000_000);

/// A polling loop oversleeps by a thousandth of its wait, so a long wait takes few steps.
pub(crate) fn cost_of_polling(waited: u64) -> u64 {
    (waited / 1000).clamp(POLL.0, POLL.1)
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// A rank's readings of the clock since it last waited. They take time, or a loop of them would not end.
#[derive(Clone, Default)]
pub(crate) struct Readings {
    count: u64,
    spent: u64,
}

impl Readings {
    /// The first are free, so that timing a program does not change it. The next million take 10 ns
    /// each, and later ones a millionth of the time so far.
    pub(crate) fn cost_of_next(&mut self) -> u64 {
        self.count += 1;
        let cost = if self.count <= 100 { 0 } else { (self.spent / 1_000_000).max(10) };
        self.spent = self.spent.saturating_add(cost);
        cost
    }
}

pub(crate) struct World {
    pub(crate) network: SimNetwork,
    /// The rank and the waker of each alarm that has not rung.
    alarms: HashMap<usize, (usize, Waker)>,
    alarms_set: usize,
    /// How many of them each rank has.
    alarms_of: Vec<usize>,
    /// For each rank, when it last did anything but poll in vain.
    busy_at: Vec<u64>,
    /// For each rank, the time of its latest reading of the clock.
    readings: Vec<(u64, Readings)>,
    /// For each rank, the peers to which it has tried to write while its clock was ahead, and when.
    held_back: Vec<Vec<(usize, u64)>>,
    /// The waker of each rank that has finished and waits for the others.
    finished: Vec<Option<Waker>>,
    unfinished: usize,
    pub(crate) failure: Option<Error>,
}

impl World {
    pub(crate) fn new(network: SimNetwork, ranks: usize) -> World {
        World {
            network,
            alarms: HashMap::new(),
            alarms_set: 0,
            alarms_of: vec![0; ranks],
            busy_at: vec![0; ranks],
            readings: vec![Default::default(); ranks],
            held_back: vec![Vec::new(); ranks],
            finished: vec![None; ranks],
            unfinished: ranks,
            failure: None,
        }
    }

    /// Moves the clock on, and gives each rank that has something to do to `wake`. Returns false
    /// if nothing is left to happen.
    pub(crate) fn step(&mut self, mut wake: impl FnMut(usize)) -> bool {
        self.network.step(|woken| match woken {
            Wakes::Traffic(rank) => wake(rank),
            Wakes::Alarm(id) => {
                if let Some((rank, waker)) = self.alarms.remove(&id) {
                    self.alarms_of[rank] -= 1;
                    waker.wake();
                    wake(rank);
                }
            }
        })
    }

    /// `id` is `None` at the first poll, which sets the alarm.
    pub(crate) fn poll_alarm(
        &mut self,
        id: &mut Option<usize>,
        rank: usize,
        delay: u64,
        is_work: bool,
        waker: &Waker,
    ) -> Poll<()> {
        match *id {
            Some(id) if !self.alarms.contains_key(&id) => return Poll::Ready(()),
            Some(_) => {}
            None => {
                self.alarms_set += 1;
                self.alarms_of[rank] += 1;
                let lead = self.time_of(rank) - self.network.now();
                self.network.set_alarm(rank, delay.saturating_add(lead), is_work, self.alarms_set);
            }
        }
        self.alarms.insert(*id.get_or_insert(self.alarms_set), (rank, waker.clone()));
        Poll::Pending
    }

    pub(crate) fn cancel_alarm(&mut self, id: usize) {
        if let Some((rank, _)) = self.alarms.remove(&id) {
            self.alarms_of[rank] -= 1;
        }
    }

    /// Notes that `rank` has work for the next `delay` nanoseconds.
    pub(crate) fn note_work(&mut self, rank: usize, delay: u64) {
        self.busy_at[rank] = self.network.now().saturating_add(delay);
    }

    pub(crate) fn cost_of_polling(&self, rank: usize) -> u64 {
        cost_of_polling(self.network.now().saturating_sub(self.busy_at[rank]))
    }

    /// Readings take a rank's clock ahead of the network's.
    pub(crate) fn time_of(&self, rank: usize) -> u64 {
        self.network.now().max(self.readings[rank].0)
    }

    pub(crate) fn note_reading(&mut self, rank: usize) {
        let (now, (time, readings)) = (self.network.now(), &mut self.readings[rank]);
        if *time < now {
            (*time, *readings) = (now, Readings::default());
        }
        *time = time.saturating_add(readings.cost_of_next());
    }

    /// Whether a write must wait for the network to catch up with the rank's clock.
    pub(crate) fn holds_back(&mut self, rank: usize, peer: usize) -> bool {
        let time = self.time_of(rank);
        let is_ahead = time > self.network.now();
        if is_ahead && !self.held_back[rank].contains(&(peer, time)) {
            self.held_back[rank].push((peer, time));
            _ = self.poll_alarm(&mut None, rank, 0, false, Waker::noop());
        }
        is_ahead
    }

    pub(crate) fn events(&mut self, rank: usize, into: &mut Vec<Event>) {
        let now = self.network.now();
        let due = self.held_back[rank].extract_if(.., |(_, until)| *until <= now);
        into.extend(due.map(|(peer, _)| Event::Writable(peer)));
        self.network.events(rank, into);
    }

    pub(crate) fn has_alarm(&self, rank: usize) -> bool {
        self.alarms_of[rank] > 0
    }

    pub(crate) fn poll_leave(&mut self, rank: usize, waker: &Waker) -> Poll<Result<()>> {
        if self.finished[rank].replace(waker.clone()).is_none() {
            self.unfinished -= 1;
            if self.unfinished == 0 {
                self.wake_finished();
            }
        }
        match &self.failure {
            Some(failure) => Poll::Ready(Err(failure.clone())),
            None if self.unfinished == 0 => Poll::Ready(Ok(())),
            None => Poll::Pending,
        }
    }

    /// Only the first failure counts.
    pub(crate) fn fail(&mut self, error: Error) {
        if self.failure.is_none() {
            self.failure = Some(error);
            self.wake_finished();
        }
    }

    fn wake_finished(&self) {
        self.finished.iter().flatten().for_each(Waker::wake_by_ref);
    }
}
