//! A rank's own clock. It may run ahead of the simulator's within a turn, which then holds the rank's
//! later actions back by as much.

use std::pin::Pin;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rustix::thread::{Pid, gettid};

use super::member::{Process, State, process};
use super::messages::Action;
use crate::common::BoxFuture;
use crate::common::quick_map::QuickMap;
use crate::executor::blocking::block_on;
use crate::executor::clock::Clock;
use crate::sys;
use crate::transport::sim::world::{Readings, cost_of_polling, nanoseconds};

#[derive(Default)]
pub(super) struct LocalTime {
    now: u64,
    /// When the rank last did anything but poll in vain.
    busy_at: u64,
    readings: Readings,
    /// Those that have not rung.
    alarms: QuickMap<usize, Waker>,
    alarms_set: usize,
    /// The processor time that has been charged or let off, if it is measured.
    accounted: Option<Duration>,
    /// The thread that has joined.
    thread: Option<Pid>,
}

impl LocalTime {
    pub(super) fn begin(&mut self, measures_compute: bool) {
        self.accounted = measures_compute.then(sys::processor_time);
        self.thread = Some(gettid());
    }

    pub(super) fn advance(&mut self, now: u64, alarms: &[usize]) {
        (self.now, self.readings) = (self.now.max(now), Readings::default());
        alarms.iter().filter_map(|id| self.alarms.remove(id)).for_each(Waker::wake);
        self.let_off();
    }

    pub(super) fn ring_all(&mut self) {
        std::mem::take(&mut self.alarms).into_values().for_each(Waker::wake);
    }

    /// The copy that has just been made is the simulation's work, and not the program's.
    pub(super) fn note_traffic(&mut self) {
        self.busy_at = self.now;
        self.let_off();
    }

    fn let_off(&mut self) {
        self.accounted = self.accounted.map(|_| sys::processor_time());
    }

    pub(super) fn has_alarm(&self) -> bool {
        !self.alarms.is_empty()
    }
}

impl State {
    fn pass(&mut self, delay: u64, is_work: bool) {
        self.time.now = self.time.now.saturating_add(delay);
        match self.actions.last_mut() {
            _ if delay == 0 => {}
            Some(Action::Pass { delay: sum, is_work: was_work }) if *was_work == is_work => {
                *sum = sum.saturating_add(delay);
            }
            _ => self.actions.push(Action::Pass { delay, is_work }),
        }
    }

    pub(super) fn charge_processor_time(&mut self) {
        if let Some(accounted) = &mut self.time.accounted {
            let before = std::mem::replace(accounted, sys::processor_time());
            let used = nanoseconds(accounted.saturating_sub(before));
            self.pass(used, true);
        }
    }
}

impl Clock for Process {
    fn now(&self) -> Duration {
        let mut state = self.state();
        state.charge_processor_time();
        Duration::from_nanos(state.time.now)
    }

    fn rough_now(&self) -> Duration {
        Duration::from_nanos(self.state().time.now)
    }

    fn read(&self) -> Duration {
        let mut state = self.state();
        let cost = state.time.readings.cost_of_next();
        state.pass(cost, false);
        drop(state);
        self.now()
    }

    fn compute(&self, duration: Duration) -> BoxFuture<()> {
        Box::pin(self.alarm(duration, true))
    }

    fn give_way(&self) -> BoxFuture<()> {
        let time = &self.state().time;
        let delay = cost_of_polling(time.now.saturating_sub(time.busy_at));
        Box::pin(Alarm { delay, is_work: false, id: None })
    }
}

impl Process {
    fn alarm(&self, duration: Duration, is_work: bool) -> Alarm {
        let (time, delay) = (&mut self.state().time, nanoseconds(duration));
        time.busy_at = time.now.saturating_add(delay);
        Alarm { delay, is_work, id: None }
    }

    /// The time, for a program that may block.
    pub(crate) fn time(&self) -> Duration {
        // Only the simulator knows how long work takes on a core that is shared.
        if self.state().time.accounted.is_some() {
            self.wait(Duration::ZERO, true);
        }
        self.read()
    }

    /// Lets `duration` pass. False for any thread but the one that runs the rank, since the clock
    /// must not move under that one.
    pub(crate) fn wait(&self, duration: Duration, is_work: bool) -> bool {
        let mut state = self.state();
        if state.time.thread.unwrap_or_else(rustix::process::getpid) != gettid() {
            return false;
        }
        match self.rank.get().and_then(Weak::upgrade).filter(|_| state.outcome.is_none()) {
            Some(rank) => {
                drop(state);
                block_on(&rank, self.alarm(duration, is_work));
            }
            None => {
                state.pass(nanoseconds(duration), is_work);
                drop(state);
            }
        }
        // The job has failed before the time was up. Exit handlers may sleep too.
        static IS_EXITING: AtomicBool = AtomicBool::new(false);
        let has_failed = matches!(self.state().outcome, Some(Err(_)));
        if has_failed && !duration.is_zero() && !IS_EXITING.swap(true, Relaxed) {
            std::process::exit(1);
        }
        true
    }
}

struct Alarm {
    delay: u64,
    is_work: bool,
    /// `None` until it is set.
    id: Option<usize>,
}

impl Future for Alarm {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Some(process) = process() else { return Poll::Ready(()) };
        let mut state = process.state();
        if state.outcome.is_some() || self.id.is_some_and(|id| !state.time.alarms.contains_key(&id))
        {
            return Poll::Ready(());
        }
        let (delay, is_work, is_new) = (self.delay, self.is_work, self.id.is_none());
        let id = *self.id.get_or_insert(state.time.alarms_set);
        state.time.alarms.insert(id, cx.waker().clone());
        if is_new {
            state.time.alarms_set += 1;
            state.charge_processor_time();
            state.actions.push(Action::Alarm { id, delay, is_work });
            drop(state);
            process.wake_drivers();
        }
        Poll::Pending
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if let Some((process, id)) = process().zip(self.id) {
            process.state().time.alarms.remove(&id);
        }
    }
}
