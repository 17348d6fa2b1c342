//! The one authority of a job: who is in it, whether it is done, and what failed first.
//!
//! It holds no socket and reads no clock. Its owner feeds it events with the time, and carries out
//! the actions that it asks for.

mod congestion;
mod cores;
mod cuts;
pub(crate) mod exit;
mod joining;
pub(crate) mod local;
mod losses;
mod memory;
pub(crate) mod server;
mod survey;

use std::collections::VecDeque;
use std::time::Duration;

use self::congestion::Congestion;
use self::cuts::CutDetector;
pub use self::exit::Exit;
use self::exit::ExitClues;
use self::losses::Complaint;
use self::survey::Survey;
use crate::Error;
use crate::common::quick_map::QuickMap;
use crate::common::roster::Roster;
use crate::diagnose::deadlock::Watch;
use crate::executor::warnings::Warnings;
use crate::job::protocol::{
    CoordinatorMessage, FromRank, JoinRequest, LinkReport, RankMessage, Recipient, ToRank,
};
use crate::job::silence::SilenceTimer;

const TICK: Duration = Duration::from_millis(250);
/// The most time that counts between two events. A longer gap means that the coordinator's own
/// process was stopped, which must not make the ranks look silent.
const LONGEST_STEP: Duration = Duration::from_millis(1000);

/// What a [`Coordinator`] asks of its owner.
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
    /// Show this to a user who has asked for details.
    Note(String),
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
    own_host: Option<usize>,
    host_timeout: Duration,
    ranks: Vec<RankState>,
    joined: usize,
    finished: usize,
    /// The first rank to exit with status 0 outside a job, after which none can start.
    exited_unjoined: Option<usize>,
    ended: usize,
    failure: Option<Error>,
    /// By the rank that complains and the peer that it cannot reach.
    complaints: QuickMap<(usize, usize), Complaint>,
    survey: Survey,
    deadlocks: Watch,
    warnings: Warnings,
    has_panicked: bool,
    cuts: CutDetector,
    congestion: Congestion,
    /// The round-trip time that the ranks and their agents may be assuming.
    announced_round_trip: Duration,
    actions: VecDeque<Action>,
    /// The owner's time at the last event.
    now: Duration,
    /// The time for which the coordinator has been running, by which all limits are measured.
    clock: Duration,
    next_tick: Duration,
}

/// Times are on the coordinator's clock.
#[derive(Default)]
struct RankState {
    phase: Phase,
    request: JoinRequest,
    is_connected: bool,
    exit: Option<Exit>,
    /// When to stop waiting for the other of a rank's exit and the end of its connection.
    settle_at: Option<Duration>,
    has_ended: bool,
    /// When its last message came.
    heard_at: Duration,
    /// When it was last reported silent, and for how long it has been since its last message.
    silent_at: Duration,
    silence: Duration,
    /// Whether the user has been told that a debugger holds it.
    was_traced: bool,
    /// When a rank of another host last received data from it.
    data_arrived_at: Duration,
    /// When its process was first and last seen stopped.
    stopped: Option<(Duration, Duration)>,
    /// When it last lacked a descriptor, and the error that says so.
    descriptor_shortage: Option<(Duration, Error)>,
    exit_clues: ExitClues,
    emitted: Vec<u8>,
}

impl RankState {
    fn leave(&mut self) {
        self.phase = Phase::Outside;
        self.is_connected = false;
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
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
            ranks: (0..roster.size()).map(|_| RankState::default()).collect(),
            has_agents: !roster.hosts.is_empty(),
            own_host: None,
            roster,
            host_timeout,
            joined: 0,
            finished: 0,
            exited_unjoined: None,
            ended: 0,
            failure: None,
            complaints: QuickMap::default(),
            survey: Survey::default(),
            deadlocks: Watch::default(),
            warnings: Warnings::default(),
            has_panicked: false,
            cuts: CutDetector::default(),
            congestion: Congestion::default(),
            announced_round_trip: Duration::ZERO,
            actions: VecDeque::new(),
            now: Duration::ZERO,
            clock: Duration::ZERO,
            next_tick: TICK,
        }
    }

    /// Says that the coordinator runs on this host of the roster, so that data from that host's
    /// ranks shows that the coordinator is not cut off.
    pub fn set_own_host(&mut self, host: usize) {
        self.own_host = Some(host);
    }

    /// Takes a message from `rank`.
    pub fn receive(&mut self, now: Duration, rank: usize, message: FromRank) {
        self.advance(now);
        let Some(state) = self.ranks.get_mut(rank) else { return };
        // These come from the control server, and are no sign of life.
        if !matches!(message.0, RankMessage::Stopped | RankMessage::Silent | RankMessage::Traced) {
            state.heard_at = self.clock;
            state.silence = Duration::ZERO;
        }
        match message.0 {
            RankMessage::Join(request) => self.on_join(rank, *request),
            RankMessage::Heartbeat { is_stalled, links } => {
                self.on_link_report(rank, &links);
                if is_stalled {
                    self.on_stall();
                }
            }
            RankMessage::Status { number, status } => self.on_status(rank, number, *status),
            RankMessage::Failed { error, status } => {
                // A rank that has not joined was not there to hear of an earlier failure.
                let is_outside = state.phase == Phase::Outside;
                if let Some(earlier) = self.failure.clone().filter(|_| is_outside) {
                    self.send(Recipient::Rank(rank), CoordinatorMessage::Fail(earlier));
                }
                self.blame(rank, error, status);
            }
            RankMessage::Panicked(error) => {
                state.exit_clues.panic = Some(error);
                if !std::mem::replace(&mut self.has_panicked, true) {
                    self.send(Recipient::Rank(rank), CoordinatorMessage::FirstPanic);
                }
            }
            RankMessage::CrashHint(hint) => state.exit_clues.crash_hint = Some(hint),
            RankMessage::OutOfDescriptors(error) => {
                state.descriptor_shortage = Some((self.clock, error));
            }
            RankMessage::Unreachable { peer, error, is_dialling } => {
                self.on_complaint(rank, peer, Complaint { error, is_dialling, since: self.clock });
            }
            RankMessage::Reached(peer) => _ = self.complaints.remove(&(rank, peer)),
            RankMessage::Emit { topic, data, is_last } => {
                state.emitted.extend_from_slice(&data);
                if is_last {
                    let data = std::mem::take(&mut state.emitted);
                    let warning = self.warnings.accept(&topic, &data);
                    self.actions.push_back(
                        warning.map_or(Action::Emit { rank, topic, data }, Action::Warning),
                    );
                }
            }
            RankMessage::Finished => self.on_finished(rank),
            RankMessage::Closed => self.on_closed(rank),
            RankMessage::Stopped => self.on_stopped(rank),
            RankMessage::Silent => self.on_silent(rank),
            RankMessage::Traced => self.on_traced(rank),
        }
    }

    /// Ends the job, unless it has failed already.
    pub fn fail(&mut self, mut error: Error, status: u8) {
        if self.failure.is_none() {
            exit::add_hint(&mut error, self.ranks.iter().map(|rank| &rank.exit_clues));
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
        self.congestion.expire(self.clock, self.host_timeout);
        if self.announced_round_trip != self.round_trip() {
            self.announced_round_trip = self.round_trip();
            self.send(Recipient::All, CoordinatorMessage::RoundTrip(self.round_trip()));
        }
        self.settle_losses();
        self.continue_survey();
    }

    /// Tells the timer of the connection to `host`'s agent what the ranks have seen of the network.
    pub fn update_timer(&self, host: usize, timer: &mut SilenceTimer) {
        timer.since_traffic = self.clock - self.congestion.data_arrived_at(host);
        timer.round_trip = self.round_trip();
    }

    /// Whether every rank's process has ended and been accounted for.
    pub fn is_over(&self) -> bool {
        self.ended == self.ranks.len()
    }

    /// The next thing to do.
    pub fn poll(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The round-trip time of the job's slowest link; zero if none is slow.
    pub(in crate::job) fn round_trip(&self) -> Duration {
        self.congestion.round_trip()
    }

    fn on_link_report(&mut self, rank: usize, report: &LinkReport) {
        self.congestion.observe(self.clock, self.roster.host_of[rank], report);
        for &peer in &report.heard_from {
            if let Some(state) = self.ranks.get_mut(peer) {
                state.data_arrived_at = self.clock;
                self.congestion.note_data_from(self.clock, self.roster.host_of[peer]);
            }
        }
    }

    fn advance(&mut self, now: Duration) {
        self.clock += now.saturating_sub(self.now).min(LONGEST_STEP);
        self.now = now.max(self.now);
    }

    fn send(&mut self, to: Recipient, message: CoordinatorMessage) {
        self.actions.push_back(Action::Send(to, ToRank(message)));
    }

    fn host_name(&self, rank: usize) -> Option<&str> {
        let host = self.roster.hosts.get(*self.roster.host_of.get(rank)?);
        let name = &host.unwrap_or(&self.ranks[rank].request.host).name;
        Some(name.as_str()).filter(|name| !name.is_empty())
    }

    /// Fails the job in the name of `rank`, unless the error names another.
    fn blame(&mut self, rank: usize, mut error: Error, status: u8) {
        // Only a simulation reports one, for all its ranks.
        let is_of_job = matches!(error, Error::Deadlock(_));
        let report = error.report_mut();
        if !is_of_job && *report.rank.get_or_insert(rank) == rank && report.host.is_none() {
            report.host = self.host_name(rank).map(str::to_owned);
        }
        self.fail(error, status);
    }
}
