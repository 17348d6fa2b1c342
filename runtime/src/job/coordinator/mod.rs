//! The one authority of a job: who is in it, whether it is done, and what failed first.
//!
//! It holds no socket and reads no clock. Its host feeds it events with the time, and carries out
//! the actions that it asks for.

mod cuts;
mod exit;
mod joining;
pub(crate) mod local;
pub(crate) mod server;
mod survey;
mod verdicts;

use std::collections::VecDeque;
use std::time::Duration;

pub use self::exit::Exit;
use self::exit::ExitClues;
use crate::Error;
use crate::common::roster::Roster;
use crate::diagnose::deadlock::Watch;
use crate::job::protocol::{
    CoordinatorMessage, FromRank, JoinRequest, RankMessage, Recipient, ToRank,
};

const TICK: Duration = Duration::from_millis(250);
/// The most time that counts between two events. A longer gap means that the coordinator's own
/// process was stopped, which must not make the ranks look silent.
const LONGEST_STEP: Duration = Duration::from_millis(1000);

/// What a [`Coordinator`] asks of its host.
#[derive(Debug)]
pub enum Action {
    /// Relay this message.
    Send(Recipient, ToRank),
    /// The job has failed. This comes at most once, and before any rank is told.
    Failed {
        /// The first thing that went wrong.
        error: Error,
        /// What the launcher exits with.
        status: u8,
    },
    /// Show what the ranks are doing.
    Status(String),
    /// Show this, and go on.
    Warning(String),
    /// A rank has handed over some data.
    Emit {
        /// The rank.
        rank: usize,
        /// What kind of data it is.
        topic: String,
        /// The data.
        data: Vec<u8>,
    },
}

/// The state machine that runs a job.
pub struct Coordinator {
    roster: Roster,
    /// Whether agents start the ranks and report their exits.
    has_agents: bool,
    host_timeout: Duration,
    seats: Vec<Seat>,
    joined: usize,
    finished: usize,
    /// The first rank to exit with status 0 outside a job, after which none can start.
    absentee: Option<usize>,
    ended: usize,
    failure: Option<Error>,
    suspicions: Vec<verdicts::Suspicion>,
    survey: survey::Survey,
    watch: Watch,
    cuts: cuts::Cuts,
    actions: VecDeque<Action>,
    /// The host's time at the last event.
    now: Duration,
    /// The time for which the coordinator has been running, by which all limits are measured.
    clock: Duration,
    next_tick: Duration,
}

#[derive(Default)]
struct Seat {
    stage: Stage,
    application: JoinRequest,
    is_connected: bool,
    exit: Option<Exit>,
    /// When to stop waiting for the other of a rank's exit and the end of its connection.
    judge_at: Option<Duration>,
    has_ended: bool,
    heard: Duration,
    /// When its process was first and last seen stopped.
    stopped: Option<(Duration, Duration)>,
    exit_clues: ExitClues,
    emitted: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    /// Before it joins, and again once the job is done.
    #[default]
    Outside,
    Joined,
    Finished,
}

impl Coordinator {
    /// For ranks that agents start. Each host's `kernel` and `cores` are filled in as they join.
    pub fn new(roster: Roster, host_timeout: Duration) -> Coordinator {
        Coordinator {
            seats: (0..roster.size()).map(|_| Seat::default()).collect(),
            has_agents: !roster.hosts.is_empty(),
            roster,
            host_timeout,
            joined: 0,
            finished: 0,
            absentee: None,
            ended: 0,
            failure: None,
            suspicions: Vec::new(),
            survey: survey::Survey::default(),
            watch: Watch::default(),
            cuts: cuts::Cuts::default(),
            actions: VecDeque::new(),
            now: Duration::ZERO,
            clock: Duration::ZERO,
            next_tick: TICK,
        }
    }

    /// Takes a message from `rank`.
    pub fn receive(&mut self, now: Duration, rank: usize, message: FromRank) {
        self.advance(now);
        let Some(seat) = self.seats.get_mut(rank) else { return };
        // That one is the control server's word, and no sign of life.
        if !matches!(message.0, RankMessage::Stopped) {
            seat.heard = self.clock;
        }
        match message.0 {
            RankMessage::Join(application) => self.admit(rank, *application),
            RankMessage::Beat { is_stalled: true } => self.stalled(),
            RankMessage::Beat { is_stalled: false } => {}
            RankMessage::Status { number, status } => self.answered(rank, number, *status),
            RankMessage::Failed { error, status } => self.blame(rank, error, status),
            RankMessage::Panicked(error) => seat.exit_clues.panic = Some(error),
            RankMessage::CrashHint(hint) => seat.exit_clues.crash_hint = Some(hint),
            RankMessage::Suspect { peer, error } => self.suspect(rank, peer, error),
            RankMessage::Emit { topic, data, is_last } => {
                seat.emitted.extend_from_slice(&data);
                if is_last {
                    let data = std::mem::take(&mut seat.emitted);
                    self.actions.push_back(Action::Emit { rank, topic, data });
                }
            }
            RankMessage::Finished => self.finish(rank),
            RankMessage::Closed => self.hung_up(rank),
            RankMessage::Stopped => self.seen_stopped(rank),
        }
    }

    /// Ends the job, unless it has failed already.
    pub fn fail(&mut self, error: Error, status: u8) {
        if self.failure.is_none() {
            self.actions.push_back(Action::Failed { error: error.clone(), status });
            self.send(Recipient::All, CoordinatorMessage::Fail(error.clone()));
            self.failure = Some(error);
        }
    }

    /// When to call [`tick`](Self::tick).
    pub fn deadline(&self) -> Duration {
        self.next_tick
    }

    /// Lets time pass.
    pub fn tick(&mut self, now: Duration) {
        self.advance(now);
        self.next_tick = now + TICK;
        self.reach_verdicts();
        self.keep_surveying();
    }

    /// Whether every rank's process has ended and been judged.
    pub fn is_over(&self) -> bool {
        self.ended == self.seats.len()
    }

    /// The next thing to do.
    pub fn poll(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    fn advance(&mut self, now: Duration) {
        self.clock += now.saturating_sub(self.now).min(LONGEST_STEP);
        self.now = now.max(self.now);
    }

    fn send(&mut self, to: Recipient, order: CoordinatorMessage) {
        self.actions.push_back(Action::Send(to, ToRank(order)));
    }

    fn host_name(&self, rank: usize) -> Option<&str> {
        let host = self.roster.hosts.get(*self.roster.host_of.get(rank)?);
        let name = &host.unwrap_or(&self.seats[rank].application.host).name;
        Some(name.as_str()).filter(|name| !name.is_empty())
    }

    /// Fails the job in the name of `rank`, unless the error names another.
    fn blame(&mut self, rank: usize, mut error: Error, status: u8) {
        let report = error.report_mut();
        if *report.rank.get_or_insert(rank) == rank && report.host.is_none() {
            report.host = self.host_name(rank).map(str::to_owned);
        }
        self.fail(error, status);
    }
}
