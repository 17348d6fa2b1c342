//! All the state of one rank. None is global, since the simulator runs many ranks in one process.

use std::fmt::Display;
use std::future::poll_fn;
use std::ops::{Deref, DerefMut};
use std::panic::Location;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::time::Duration;

use super::backlog::Backlog;
use super::clock::{Clock, WallClock};
use super::driver::is_driver;
use super::face::Face;
use super::observer::Observer;
use super::reactor::{Reactor, WaitMode};
use super::supervisor::Supervisor;
use super::tasks::{ResultSlot, Tasks, is_in_task};
use super::turns::Turns;
use super::warnings::{Warning, Warnings};
use crate::common::error::shown_superstep;
use crate::common::roster::Roster;
use crate::common::typed_slots::TypedSlots;
use crate::common::{BoxFuture, Site};
use crate::protocol::calls::{CallRecord, called};
use crate::protocol::credit::Credit;
use crate::protocol::engine::{Alert, Effort, Engine};
use crate::sys::{Guard, Lock};
use crate::transport::links::Links;
use crate::transport::shm::segment::Segment;
use crate::transport::waiter::Waiter;
use crate::{Error, Pacing, Report, Result};

pub(crate) struct Rank {
    /// In the whole job.
    pub(crate) number: usize,
    pub(crate) roster: Arc<Roster>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) supervisor: Arc<dyn Supervisor>,
    engine: Lock<Engine>,
    /// Whether the engine has a failure, for those that do not take its lock.
    has_failed: AtomicBool,
    /// The memory that it shares with the other ranks of its host.
    pub(crate) segment: Option<Arc<Segment>>,
    pub(crate) tasks: Tasks,
    pub(crate) backlog: Mutex<Backlog>,
    pub(crate) state: TypedSlots,
    /// Set before the program runs, if it is not Rust's.
    pub(crate) face: OnceLock<Face>,
    pub(crate) observer: OnceLock<Box<dyn Observer>>,
    pub(super) warnings: Warnings,
    /// Ranks must sync at the same line of source.
    pub(crate) checks_syncs: bool,
    /// How the rank waits; `None` if it shares its thread with other simulated ranks.
    pub(crate) reactor: Option<Reactor>,
    /// If it is a simulated rank with a process of its own.
    pub(super) turns: Option<Arc<dyn Turns>>,
}

impl Rank {
    /// A rank in real time, whose threads wait for its links.
    pub(crate) fn new(
        roster: Arc<Roster>,
        links: Links,
        segment: Option<Arc<Segment>>,
        supervisor: Arc<dyn Supervisor>,
    ) -> Result<Arc<Rank>> {
        let reactor = Reactor::new(&roster, &links)?;
        let clock = Arc::new(WallClock::start());
        Ok(Arc::new(Rank {
            segment,
            ..Rank::assemble(roster, links, clock, supervisor, Some(reactor))
        }))
    }

    /// A simulated rank whose threads wait for its links.
    pub(crate) fn taking_turns<T: Clock + Supervisor + Turns + 'static>(
        roster: Arc<Roster>,
        links: Links,
        process: Arc<T>,
    ) -> Result<Arc<Rank>> {
        let reactor = Some(Reactor::new(&roster, &links)?);
        let rank = Rank::assemble(roster, links, process.clone(), process.clone(), reactor);
        Ok(Arc::new(Rank { turns: Some(process), ..rank }))
    }

    /// A rank that never waits: its owner drives it with [`Rank::turn`].
    pub(crate) fn stepped(
        roster: Arc<Roster>,
        links: Links,
        clock: Arc<dyn Clock>,
        supervisor: Arc<dyn Supervisor>,
    ) -> Arc<Rank> {
        Arc::new(Rank::assemble(roster, links, clock, supervisor, None))
    }

    fn assemble(
        roster: Arc<Roster>,
        links: Links,
        clock: Arc<dyn Clock>,
        supervisor: Arc<dyn Supervisor>,
        reactor: Option<Reactor>,
    ) -> Rank {
        let number = links.own_rank();
        let mut engine = Engine::new(links, Credit::window(roster.size()));
        engine.is_crowded = !roster.simulated
            && reactor.as_ref().is_some_and(|reactor| reactor.mode != WaitMode::Spin);
        match Pacing::default().with_settings(&roster.settings) {
            Ok(pacing) => engine.set_pacing(pacing),
            Err(cause) => engine.fail(Error::Invalid(Report::new(cause))),
        }
        if let Err(cause) = roster.aborts_deadlocks() {
            engine.fail(Error::Setup(Report::new(cause)));
        }
        let checks_syncs = roster
            .settings
            .get("BSP_CHECK_SYNCS")
            .is_some_and(|on| !["", "0"].contains(&on.as_str()));
        Rank {
            number,
            checks_syncs,
            roster,
            clock,
            supervisor,
            has_failed: engine.failure.is_some().into(),
            engine: Lock::new(engine),
            segment: None,
            tasks: Tasks::default(),
            backlog: Mutex::default(),
            state: TypedSlots::default(),
            face: OnceLock::new(),
            observer: OnceLock::new(),
            warnings: Warnings::default(),
            reactor,
            turns: None,
        }
    }

    #[inline]
    pub(crate) fn engine(&self) -> LockedEngine<'_> {
        LockedEngine { rank: self, guard: Some(self.engine.lock()) }
    }

    /// The engine for the control thread, which must not be kept from its heartbeats: one long
    /// message can hold the lock for as long as it takes to copy.
    pub(crate) fn engine_unless_busy(&self) -> Option<LockedEngine<'_>> {
        const PATIENCE: Duration = Duration::from_millis(100);
        Some(LockedEngine { rank: self, guard: Some(self.engine.lock_within(PATIENCE)?) })
    }

    /// The engine for the paths of every call, where it must be inlined whole.
    #[inline(always)]
    pub(crate) fn with_engine<T>(&self, work: impl FnOnce(&mut Engine) -> T) -> T {
        let mut guard = self.engine.lock();
        let result = work(&mut guard);
        if !guard.is_settled() {
            self.release(guard);
        }
        result
    }

    /// Unlocks the engine, and then wakes and reports what it has gathered.
    #[inline(never)]
    fn release(&self, mut engine: Guard<'_, Engine>) {
        let notifications = engine.settle();
        drop(engine);
        for alert in notifications.alerts {
            self.act_on(alert);
        }
        if let Some(waker) = notifications.first_waker {
            waker.wake();
        }
        for waker in notifications.other_wakers {
            waker.wake();
        }
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Whether one of the program's threads is waiting for the links, as far as can be told.
    pub(crate) fn is_serving_links(&self) -> bool {
        self.reactor.as_ref().is_some_and(|reactor| reactor.is_serving.load(Relaxed))
    }

    /// Looks for a publication that belongs to another call than this rank made. Unlike a message,
    /// it would otherwise never be noticed.
    pub(crate) fn check_publications(&self, engine: &mut Engine) {
        if let Some(segment) = &self.segment {
            engine.check_publications(segment);
        }
    }

    #[inline]
    pub(crate) fn face(&self) -> &Face {
        self.face.get().unwrap_or(&Face::RUST)
    }

    #[inline]
    pub(crate) fn observer(&self) -> Option<&dyn Observer> {
        self.observer.get().map(Box::as_ref)
    }

    /// One pass over the links and the ready tasks that never waits. Says whether anything happened.
    pub(crate) fn pass(&self, effort: Effort) -> bool {
        let has_moved = self.with_engine(|engine| engine.pass(effort));
        self.tasks.run_ready(self) || has_moved
    }

    /// A pass that leaves nothing for later, unless it says that something happened.
    pub(crate) fn turn(&self) -> bool {
        self.pass(Effort::Exhaustive)
    }

    /// Tells the transports that a thread sleeps until the result is dropped. `None` if there is an
    /// event already.
    pub(super) fn quiet_links(&self) -> Option<SleepingOnLinks<'_>> {
        if self.turns.as_ref().is_some_and(|turns| !turns.end(self)) {
            return None;
        }
        self.check_publications(&mut self.engine());
        let is_quiet = self.engine().links.begin_sleep();
        Some(SleepingOnLinks(self)).filter(|_| is_quiet)
    }

    /// Blocks until a link has an event, a task is ready or `waiter` is woken. Returns false if
    /// `limit` or a signal came first.
    pub(super) fn sleep(&self, waiter: &Waiter, limit: Option<Duration>) -> bool {
        let Some(_links) = self.quiet_links() else { return true };
        self.tasks.any_ready() || waiter.sleep(limit)
    }

    pub(crate) fn spawn(
        self: &Arc<Rank>,
        task: BoxFuture<()>,
        result: Option<Arc<dyn ResultSlot>>,
    ) {
        if self.tasks.start(self, task, result) {
            self.progress_in_background();
        }
    }

    /// Has the progress thread serve the links whenever no other does, until nothing is pending.
    #[inline]
    pub(crate) fn progress_in_background(self: &Arc<Rank>) {
        match &self.reactor {
            // That thread would let simulated time pass while the program runs.
            Some(reactor) if self.turns.is_some() => reactor.wake_drivers(),
            Some(reactor) => {
                self.engine.lock().may_lack_driver = true;
                reactor.progress.request(self);
            }
            None => {}
        }
    }

    /// Called when a request has to wait. Unless a driver has polled it, nobody may come back to
    /// serve the links.
    #[inline]
    pub(crate) fn ensure_driver(self: &Arc<Rank>, waker: &Waker) {
        let Some(reactor) = &self.reactor else {
            super::stacks::note_pending(waker);
            return;
        };
        if !is_driver(waker) {
            self.progress_in_background();
            // Another executor may be about to block the thread.
            if self.turns.is_some() && !is_in_task() {
                self.engine.lock().may_lack_driver = true;
                reactor.progress.request(self);
            }
        }
    }

    /// Makes every pending and later call return `error`, unless an earlier failure stands.
    pub(crate) fn fail(&self, error: Error) {
        if let Some(observer) = self.observer() {
            observer.stop(Some(&error));
        }
        self.engine().fail(error);
        self.has_failed.store(true, Relaxed);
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
        self.turns.as_ref().inspect(|turns| turns.begin_leaving());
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
        if closed.is_ok() && self.face().warns_of_unreceived {
            self.warn_of_unreceived();
        }
        if let Some(observer) = self.observer() {
            observer.stop(None);
        }
        let left = self.supervisor.leave().await.and(closed);
        let failure = self.engine().failure.clone();
        self.fail(Error::Invalid(Report::new("the job has finished")));
        if let Some(reactor) = &self.reactor {
            reactor.progress.stop();
        }
        left.and(failure.map_or(Ok(()), Err))
    }

    fn warn_of_unreceived(&self) {
        let engine = self.engine();
        let unreceived = engine.unreceived(1).filter(|_| !engine.is_out_of_step);
        drop(engine);
        if let Some(unreceived) = unreceived {
            let cause = format_args!("it finished, and never received {unreceived}");
            self.warn(Warning::NeverReceived, self.report(cause));
        }
    }

    /// Where the program is, when Rust code at `line` calls the runtime.
    #[inline]
    pub(crate) fn site(&self, line: &'static Location<'static>) -> Option<Site> {
        self.face.get().map_or(Some(line), |face| (face.locate)(line))
    }

    /// A report of `cause` on this rank.
    pub(crate) fn report(&self, cause: impl Display) -> Box<Report> {
        self.roster.report(self.number, cause)
    }

    pub(crate) fn report_at(
        &self,
        operation: &str,
        site: Option<Site>,
        superstep: u64,
        cause: impl Display,
    ) -> Box<Report> {
        let mut report = self.report(cause);
        report.operation = Some(operation.to_owned());
        report.site = site.map(ToString::to_string);
        report.superstep = shown_superstep(operation, superstep);
        report
    }

    pub(crate) fn report_in(&self, call: &CallRecord, cause: impl Display) -> Box<Report> {
        let call = call.outermost();
        self.report_at(call.signature.operation, call.site, call.superstep, cause)
    }

    #[cold]
    fn act_on(&self, alert: Alert) {
        let own = self.number;
        let error = match alert {
            Alert::LinkLost { peer, cause } => {
                return self.supervisor.link_lost(peer, &cause.to_string());
            }
            Alert::Malformed { peer, what } => Error::Lost(
                self.report(format_args!("rank {peer} broke the protocol: it sent {what}")),
            ),
            Alert::Mismatch { ours: Some(ours), peer, theirs } => {
                let (own_text, their_text) = (ours.to_string(), &theirs.text);
                let hint = if own_text == *their_text {
                    "; their block sizes, operators or algorithms differ"
                } else {
                    ""
                };
                let cause =
                    format!("{}, but {}{hint}", called(own, &own_text), called(peer, their_text));
                Error::Mismatch(self.report_in(&ours, cause))
            }
            Alert::Mismatch { ours: None, peer, theirs } => {
                Error::Mismatch(self.report(format_args!(
                    "{}, but rank {own} finished without a call to match it",
                    called(peer, &theirs.text)
                )))
            }
        };
        self.raise(error);
    }
}

/// While this lives, the transports ring their doorbells.
pub(super) struct SleepingOnLinks<'a>(&'a Rank);

impl Drop for SleepingOnLinks<'_> {
    fn drop(&mut self) {
        self.0.engine().links.end_sleep();
    }
}

/// The rank's lock. Releasing it wakes and reports what the engine has gathered.
pub(crate) struct LockedEngine<'a> {
    rank: &'a Rank,
    guard: Option<Guard<'a, Engine>>,
}

impl Deref for LockedEngine<'_> {
    type Target = Engine;

    #[inline]
    fn deref(&self) -> &Engine {
        self.guard.as_ref().expect("the guard is there until the drop")
    }
}

impl DerefMut for LockedEngine<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Engine {
        self.guard.as_mut().expect("the guard is there until the drop")
    }
}

impl Drop for LockedEngine<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(engine) = self.guard.take_if(|engine| !engine.is_settled()) {
            self.rank.release(engine);
        }
    }
}
