//! A thread that watches a simulation in one process, whose scheduler a rank can keep from running.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::Builder;
use std::time::{Duration, Instant};

use crate::diagnose::simulated::LatestTurn;
use crate::executor::foreign_waits::ForeignWaits;
use crate::executor::rank::Rank;
use crate::job::member::process::print_error;
use crate::{Error, Report, sys};

const TICK: Duration = Duration::from_millis(100);
/// How soon an executor is expected to poll after a wake.
const ANSWER: Duration = Duration::from_millis(20);
/// How many wakes in a row must each bring a poll, with none between them.
const PROBES: usize = 3;
/// How long after the time limit a rank that still runs is worth a warning.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Watchdog {
    pub(super) ranks: Vec<Arc<Rank>>,
    pub(super) turn: Arc<LatestTurn>,
    pub(super) foreign_waits: Arc<ForeignWaits>,
    /// In real time.
    pub(super) limit: Option<Duration>,
}

pub(super) fn timeout(limit: Duration) -> Error {
    Error::Timeout(Report::new(format_args!("the simulation ran for over {limit:?}")))
}

impl Watchdog {
    /// It watches until the result is dropped.
    pub(super) fn start(self) -> io::Result<Sender<()>> {
        let (running, ended) = mpsc::channel();
        let builder = Builder::new().name("bsp-watchdog".into());
        sys::spawn_thread(builder, move || self.watch(&ended)).map(|_| running)
    }

    fn watch(&self, ended: &Receiver<()>) -> Option<()> {
        let pause =
            |time| (ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout)).then_some(());
        let (started, mut probes) = (Instant::now(), 0);
        let error = loop {
            let before = self.foreign_waits.latest().map(|(_, count)| count);
            pause(TICK)?;
            if let Some(limit) = self.limit.filter(|&limit| started.elapsed() >= limit) {
                break timeout(limit);
            }
            let idle = self.foreign_waits.latest().filter(|&(_, count)| Some(count) == before);
            let Some((waker, count)) = idle else {
                probes = 0;
                continue;
            };
            waker.wake();
            pause(ANSWER)?;
            let after = self.foreign_waits.latest().map(|(_, count)| count);
            let has_polled = after.is_some_and(|it| it.poll == count.poll && it != count);
            probes = if has_polled { probes + 1 } else { 0 };
            if probes == PROBES {
                break self.foreign_block_on();
            }
        };
        let polls = self.foreign_waits.polls();
        self.ranks[self.turn.rank()].raise(error);
        self.foreign_waits.give_up();
        pause(PATIENCE)?;
        if self.foreign_waits.polls() == polls {
            let turn = &self.turn;
            print_error(&format_args!(
                "warning: the simulation has failed, but cannot end: {turn}"
            ));
        }
        None
    }

    fn foreign_block_on(&self) -> Error {
        let rank = &self.ranks[self.turn.rank()];
        let cause = "another executor's `block_on` holds the thread that all simulated ranks share; \
                     use `Comm::block_on`";
        let mut report = rank.report(cause);
        if let Some(wait) = rank.status(&rank.engine()).waits.pop() {
            (report.operation, report.site) = (Some(wait.operation), wait.site);
        }
        match self.limit {
            Some(limit) => {
                report.cause =
                    format!("the simulation would run for over {limit:?}, since {cause}");
                Error::Timeout(report)
            }
            None => Error::Invalid(report),
        }
    }
}
