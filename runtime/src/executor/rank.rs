//! All the state of one rank. None is global, since the simulator runs many ranks in one process.

use std::fmt::Display;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use super::clock::WallClock;
use super::driver::Reactor;
use super::tasks::{Awaited, Tasks};
use crate::Comm;
use crate::Error;
use crate::Pacing;
use crate::Report;
use crate::Result;
use crate::common::BoxFuture;
use crate::common::lock;
use crate::common::roster::Roster;
use crate::diagnose::profile::{self, Profile};
use crate::executor::clock::Clock;
use crate::executor::supervisor::Supervisor;
use crate::protocol::engine::{Effort, Engine, Fault};
use crate::protocol::ledger::{CallRecord, spelling};
use crate::team::nonblocking::Backlog;
use crate::team::shared::TypedSlots;
use crate::transport::Links;
use crate::transport::tcp::{Doorway, TcpLinks};

pub(crate) struct Rank {
    /// In the whole job.
    pub(crate) number: usize,
    pub(crate) roster: Arc<Roster>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) supervisor: Arc<dyn Supervisor>,
    engine: Mutex<Engine>,
    pub(crate) tasks: Tasks,
    pub(crate) backlog: Mutex<Backlog>,
    pub(crate) state: TypedSlots,
    pub(crate) profile: Profile,
    /// The program is in C, so a Rust line would tell its author nothing.
    pub(crate) speaks_c: AtomicBool,
    /// Ranks must sync at the same line of source.
    pub(crate) checks_syncs: bool,
    /// How to wait for real sockets; `None` on a simulated network.
    pub(crate) reactor: Option<Reactor>,
}

impl Rank {
    /// A rank that the caller drives with [`Rank::turn`].
    pub(crate) fn new(
        number: usize,
        roster: Arc<Roster>,
        links: Box<dyn Links>,
        clock: Arc<dyn Clock>,
        supervisor: Arc<dyn Supervisor>,
    ) -> Arc<Rank> {
        Rank::assemble(number, roster, links, clock, supervisor, None)
    }

    /// A rank on real sockets. `dial` asks for a connection, which then comes through the doorway.
    pub(crate) fn over_tcp(
        number: usize,
        roster: Arc<Roster>,
        dial: Box<dyn Fn(usize) + Send>,
        supervisor: Arc<dyn Supervisor>,
    ) -> Result<(Arc<Rank>, Arc<Doorway>)> {
        let reactor = Reactor::new(&roster, number).map_err(|error| {
            Error::Setup(Report::new(format_args!("cannot watch sockets: {error}")))
        })?;
        let (links, doorway) = TcpLinks::new(roster.size(), reactor.poller.clone(), dial);
        let clock = Arc::new(WallClock::start());
        Ok((
            Rank::assemble(number, roster, Box::new(links), clock, supervisor, Some(reactor)),
            doorway,
        ))
    }

    fn assemble(
        number: usize,
        roster: Arc<Roster>,
        links: Box<dyn Links>,
        clock: Arc<dyn Clock>,
        supervisor: Arc<dyn Supervisor>,
        reactor: Option<Reactor>,
    ) -> Arc<Rank> {
        let mut engine = Engine::new(number, roster.size(), links);
        engine.is_crowded = reactor.as_ref().is_some_and(|reactor| reactor.is_crowded);
        match Pacing::default().with_settings(&roster.settings) {
            Ok(pacing) => engine.set_pacing(pacing),
            Err(cause) => engine.fail(Error::Invalid(Report::new(cause))),
        }
        let checks_syncs = roster
            .settings
            .get("BSP_CHECK_SYNCS")
            .is_some_and(|on| !["", "0"].contains(&on.as_str()));
        Arc::new(Rank {
            number,
            checks_syncs,
            roster,
            clock,
            supervisor,
            engine: Mutex::new(engine),
            tasks: Tasks::default(),
            backlog: Mutex::default(),
            state: TypedSlots::default(),
            profile: Profile::default(),
            speaks_c: AtomicBool::new(false),
            reactor,
        })
    }

    /// The team of all ranks. A rank makes it once.
    pub(crate) fn world(self: &Arc<Rank>) -> Comm {
        Comm::world(self)
    }

    #[inline]
    pub(crate) fn engine(&self) -> LockedEngine<'_> {
        LockedEngine { rank: self, guard: Some(lock(&self.engine)) }
    }

    /// One pass over the links and the ready tasks that never waits. Says whether anything happened.
    pub(crate) fn pass(&self, effort: Effort) -> bool {
        let moved = self.engine().pass(effort);
        self.tasks.run_ready() || moved
    }

    /// A pass that leaves nothing for later, unless it says that something happened.
    pub(crate) fn turn(&self) -> bool {
        self.pass(Effort::Thorough)
    }

    pub(crate) fn spawn(self: &Arc<Rank>, task: BoxFuture<()>, result: Option<Arc<dyn Awaited>>) {
        if self.tasks.start(self, profile::beside_the_program(self, task), result)
            && let Some(reactor) = &self.reactor
        {
            reactor.progress.request(self);
        }
    }

    /// Called when an operation has to wait. If it was polled from outside the rank's own driver,
    /// nobody may come back to serve the links, so the progress thread stands by.
    pub(crate) fn ensure_driver(self: &Arc<Rank>, waker: &Waker) {
        if let Some(reactor) = self.reactor.as_ref().filter(|reactor| !reactor.is_driven_by(waker))
        {
            reactor.progress.request(self);
        }
    }

    pub(crate) fn rouse_drivers(&self) {
        self.reactor.iter().for_each(Reactor::rouse);
    }

    /// Makes every pending and later call return `error`, unless an earlier failure stands.
    pub(crate) fn fail(&self, error: Error) {
        self.profile.stop(Some(&error));
        self.engine().fail(error);
    }

    /// Fails the job. Returns this rank's first failure, which is `error` unless it had one.
    pub(crate) fn raise(&self, error: Error) -> Error {
        if let Some(earlier) = self.engine().failure.clone() {
            return earlier;
        }
        self.supervisor.report(&error);
        self.fail(error.clone());
        error
    }

    /// Ends this rank's part in the job, once its last sync is behind it or it has failed.
    pub(crate) async fn leave(&self, outcome: Result<()>) -> Result<()> {
        let closed = match outcome {
            Ok(()) => poll_fn(|cx| self.engine().poll_close(cx.waker())).await,
            failed => failed,
        };
        let closed = closed.map_err(|mut error| {
            if let Error::Other(_) | Error::Mismatch(_) = error {
                let report = error.report_mut();
                report.rank.get_or_insert(self.number);
                report.host.get_or_insert_with(|| self.roster.host(self.number).name.clone());
            }
            self.supervisor.report(&error);
            self.fail(error.clone());
            error
        });
        self.profile.stop(None);
        let left = self.supervisor.leave().await.and(closed);
        let failure = self.engine().failure.clone();
        self.fail(Error::Invalid(Report::new("the job has finished")));
        left.and(failure.map_or(Ok(()), Err))
    }

    pub(crate) fn site(
        &self,
        site: &'static Location<'static>,
    ) -> Option<&'static Location<'static>> {
        (!self.speaks_c.load(Relaxed)).then_some(site)
    }

    /// A report of `cause` on this rank.
    pub(crate) fn report(&self, cause: impl Display) -> Box<Report> {
        let mut report = Report::new(cause);
        (report.rank, report.host) =
            (Some(self.number), Some(self.roster.host(self.number).name.clone()));
        report
    }

    pub(crate) fn report_at(
        &self,
        operation: &str,
        site: Option<&Location<'_>>,
        superstep: u64,
        cause: impl Display,
    ) -> Box<Report> {
        let mut report = self.report(cause);
        (report.operation, report.site, report.superstep) =
            (Some(spelling(operation, site)), site.map(Location::to_string), Some(superstep));
        report
    }

    pub(crate) fn report_in(&self, call: &CallRecord, cause: impl Display) -> Box<Report> {
        let call = call.outermost();
        self.report_at(call.signature.operation, call.site, call.superstep, cause)
    }

    #[cold]
    fn act_on(&self, fault: Fault) {
        let own = self.number;
        let error = match fault {
            Fault::LinkLost { peer, cause } => {
                return self.supervisor.link_lost(peer, &cause.to_string());
            }
            Fault::Malformed { peer, what } => Error::Lost(
                self.report(format_args!("rank {peer} broke the protocol: it sent {what}")),
            ),
            Fault::Mismatch { ours: Some(ours), peer, theirs } => {
                let (own_text, their_text) = (ours.to_string(), &theirs.text);
                let hint = if own_text == *their_text {
                    "; their block sizes, operators or algorithms differ"
                } else {
                    ""
                };
                Error::Mismatch(self.report_in(
                    &ours,
                    format_args!(
                        "rank {own} called {own_text}, but rank {peer} called {their_text}{hint}"
                    ),
                ))
            }
            Fault::Mismatch { ours: None, peer, theirs } => {
                Error::Mismatch(self.report(format_args!(
                    "rank {peer} called {}, but rank {own} finished without a call to match it",
                    theirs.text
                )))
            }
        };
        self.raise(error);
    }
}

/// The rank's lock. Releasing it wakes and reports what the engine has gathered.
pub(crate) struct LockedEngine<'a> {
    rank: &'a Rank,
    guard: Option<MutexGuard<'a, Engine>>,
}

impl Deref for LockedEngine<'_> {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        self.guard.as_ref().expect("the guard is there until the drop")
    }
}

impl DerefMut for LockedEngine<'_> {
    fn deref_mut(&mut self) -> &mut Engine {
        self.guard.as_mut().expect("the guard is there until the drop")
    }
}

impl Drop for LockedEngine<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_settled() {
            self.release();
        }
    }
}

impl LockedEngine<'_> {
    #[inline(never)]
    fn release(&mut self) {
        let aftermath = self.settle();
        self.guard = None;
        if !aftermath.faults.is_empty() {
            aftermath.faults.into_iter().for_each(|fault| self.rank.act_on(fault));
        }
        aftermath.first_waker.into_iter().for_each(Waker::wake);
        aftermath.other_wakers.into_iter().for_each(Waker::wake);
    }
}
