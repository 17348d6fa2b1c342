//! Gives each rank that has something to do a turn, then moves the clock, and so on to the end.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use slab::Slab;

use super::arena;
use super::child::{Child, Program};
use super::confinement::Confinement;
use super::messages::{Action, ToRank, ToSimulator, Turn};
use crate::common::roster::Roster;
use crate::common::setup;
use crate::diagnose::deadlock::diagnose;
use crate::diagnose::simulated::LatestTurn;
use crate::diagnose::status::Status;
use crate::executor::blocking::block_on;
use crate::executor::rank::Rank;
use crate::job::coordinator::exit::{Exit, ExitClues, absence, add_hint};
use crate::job::member::process::{print_error, report_fatal};
use crate::job::protocol::Preferences;
use crate::job::simulation::framing::FRAMING;
use crate::job::simulation::{requested, scheduler};
use crate::transport::Event;
use crate::transport::sim::Description;
use crate::transport::sim::endpoint::no_route;
use crate::transport::sim::network::{SimNetwork, Wakes};
use crate::{Error, job, sys};

/// While only a rank's other threads could move the job on, it is asked this often.
const RECHECK: Duration = Duration::from_millis(2);
/// After so long of that, it is worth a warning.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long ranks have to end by themselves after a failure.
const GRACE: Duration = Duration::from_millis(200);

/// The job's error and its exit status.
type Failure = (Error, u8);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Outside,
    Joined,
    Finished,
}

struct Member {
    child: Child,
    phase: Phase,
    clues: ExitClues,
    /// Those that wait for the time of an [`Action::Pass`] to pass.
    actions: VecDeque<Action>,
    is_passing: bool,
    /// Something has happened that it has not been told.
    is_due: bool,
    alarms: Vec<usize>,
    has_threads: bool,
}

struct Simulator<'a> {
    process: &'a Rank,
    roster: Roster,
    turn: Arc<LatestTurn>,
    measures_compute: bool,
    network: SimNetwork,
    members: Vec<Member>,
    ready: VecDeque<usize>,
    /// The rank of each alarm, and its own number for it. One that ends a pass has none.
    alarms: Slab<(usize, Option<usize>)>,
    unfinished: usize,
    /// The first rank that has exited without joining.
    absent: Option<usize>,
}

/// Simulates the job that the launcher has asked for, and returns the exit status. `words` are the
/// executable of the ranks, then its name and its arguments.
pub fn serve(words: &[OsString]) -> u8 {
    let begin = || {
        let description = requested().unwrap_or_else(|| Err(setup("no network is described")))?;
        job::reserve_descriptors(description.host_of.len())?;
        Ok((job::join()?, description))
    };
    let (process, description) = match begin() {
        Ok(begun) => begun,
        Err(error) => {
            report_fatal(&error, 125);
            return 125;
        }
    };
    let mut simulator = Simulator::new(&process, description);
    match simulator.run(words) {
        Ok(()) => block_on(&process, process.leave(Ok(()))).map_or(1, |()| 0),
        Err((mut error, status)) => {
            add_hint(&mut error, simulator.members.iter().map(|member| &member.clues));
            report_fatal(&error, status);
            simulator.abandon(error);
            status
        }
    }
}

impl Simulator<'_> {
    fn new(process: &Rank, description: Description) -> Simulator<'_> {
        let roster = scheduler::roster(&description, process.roster.settings.clone());
        Simulator {
            process,
            turn: process.state.get_or_init(|| LatestTurn::new(Arc::new(roster.clone()))).clone(),
            roster,
            measures_compute: description.measures_compute,
            unfinished: description.host_of.len(),
            network: SimNetwork::new(description, FRAMING, None),
            members: Vec::new(),
            ready: VecDeque::new(),
            alarms: Slab::new(),
            absent: None,
        }
    }

    /// Ranks take turns from their first instruction to their last, or their output would mingle.
    fn run(&mut self, words: &[OsString]) -> Result<(), Failure> {
        let (arena, host_of) = (sys::sealed_memory(arena::SIZE).ok(), self.roster.host_of.clone());
        let program = Program { words, host_of: &host_of, arena: arena.as_ref() };
        for rank in 0..host_of.len() {
            let child = Child::start(&program, rank)
                .map_err(|error| self.blame(rank, setup(format!("cannot start: {error}")), 125))?;
            self.members.push(Member::new(child));
            self.listen(rank)?;
        }
        if self.absent.is_some() {
            return Ok(());
        }
        self.schedule()?;
        let mut outcome = Ok(());
        for rank in 0..host_of.len() {
            self.members[rank].child.send(&ToRank::End(Ok(())));
            outcome = outcome.and(self.listen(rank).map(drop));
        }
        outcome
    }

    fn schedule(&mut self) -> Result<(), Failure> {
        // Since when nothing has happened, and whether that has been said.
        let mut stalled: Option<(Instant, bool)> = None;
        loop {
            while let Some(rank) = self.ready.pop_front() {
                self.give_turn(rank)?;
            }
            if self.unfinished == 0 {
                return Ok(());
            }
            if self.step()? {
                stalled = None;
                continue;
            }
            if !self.members.iter().any(|member| member.has_threads) {
                return Err((self.deadlock()?, 1));
            }
            let (since, has_warned) = stalled.get_or_insert_with(|| (Instant::now(), false));
            if since.elapsed() > PATIENCE && !std::mem::replace(has_warned, true) {
                let deadlock = self.deadlock()?;
                if self.roster.aborts_deadlocks() == Ok(true) {
                    return Err((deadlock, 1));
                }
                print_error(&format_args!(
                    "bsprun: warning: unless another thread acts, {deadlock}"
                ));
            }
            std::thread::sleep(RECHECK);
            self.ready.extend((0..self.members.len()).filter(|&it| self.members[it].has_threads));
        }
    }

    /// Moves the clock. False if nothing is left to happen.
    fn step(&mut self) -> Result<bool, Failure> {
        let mut woken = Vec::new();
        let has_moved = self.network.step(|wakes| woken.push(wakes));
        for wakes in woken {
            let (rank, alarm) = match wakes {
                Wakes::Traffic(rank) => (rank, None),
                Wakes::Alarm(key) => match self.alarms.remove(key) {
                    (rank, None) => {
                        self.perform(rank)?;
                        continue;
                    }
                    rung => rung,
                },
            };
            let member = &mut self.members[rank];
            member.alarms.extend(alarm);
            if !std::mem::replace(&mut member.is_due, true) && !member.is_passing {
                self.ready.push_back(rank);
            }
        }
        Ok(has_moved)
    }

    fn give_turn(&mut self, rank: usize) -> Result<(), Failure> {
        let member = &mut self.members[rank];
        member.is_due = false;
        let alarms = std::mem::take(&mut member.alarms);
        let core = sys::current_processor();
        let mut turn = Turn { now: self.network.now(), core, alarms, ..Turn::default() };
        let mut events = Vec::new();
        self.network.events(rank, &mut events);
        for event in events {
            match event {
                Event::Readable(peer) => turn.arrived.push((peer, self.network.take(peer, rank))),
                Event::Writable(peer) => turn.departed.push((peer, self.network.sent(rank, peer))),
                Event::LoanOver { .. } | Event::WatchOver(_) => {}
            }
        }
        let _confinement = core.and_then(Confinement::to);
        member.child.send(&ToRank::Turn(turn));
        self.listen(rank).map(drop)
    }

    /// Serves a rank until it waits, exits or answers a survey.
    fn listen(&mut self, rank: usize) -> Result<Option<Status>, Failure> {
        self.turn.set(rank, self.network.now());
        loop {
            let member = &mut self.members[rank];
            match member.child.receive() {
                Ok(ToSimulator::Join(preferences)) => self.admit(rank, preferences)?,
                Ok(ToSimulator::RoundTrip(peer)) => {
                    member
                        .child
                        .send(&ToRank::RoundTrip(self.network.round_trip_bytes(rank, peer)));
                }
                Ok(ToSimulator::Emit(topic, data)) => {
                    self.process.supervisor.emit(&topic, data.into())
                }
                Ok(ToSimulator::CrashHint(hint)) => member.clues.crash_hint = Some(hint),
                Ok(ToSimulator::Failed(error, status)) => {
                    return Err(self.blame(rank, error, status));
                }
                Ok(ToSimulator::Status(status)) => return Ok(Some(*status)),
                Ok(ToSimulator::Waiting { actions, has_threads }) => {
                    (member.actions, member.has_threads) = (actions.into(), has_threads);
                    return self.perform(rank).map(|()| None);
                }
                Err(exit) => return self.on_exit(rank, exit).map(|()| None),
            }
        }
    }

    fn admit(&mut self, rank: usize, preferences: Preferences) -> Result<(), Failure> {
        let answer = match self.absent {
            Some(0) if preferences.follows_rank_zero => ToRank::NoJob,
            Some(absent) => return Err(self.blame(absent, absence(), 1)),
            None => {
                for (name, value) in preferences.defaults.into_iter().filter(|_| rank == 0) {
                    self.roster.settings.entry(name).or_insert(value);
                }
                self.members[rank].phase = Phase::Joined;
                ToRank::Start {
                    roster: self.roster.clone(),
                    measures_compute: self.measures_compute,
                }
            }
        };
        self.members[rank].child.send(&answer);
        Ok(())
    }

    /// Carries out a rank's actions, as far as the next that takes time.
    fn perform(&mut self, rank: usize) -> Result<(), Failure> {
        let member = &mut self.members[rank];
        member.is_passing = false;
        while let Some(action) = member.actions.pop_front() {
            match action {
                Action::Pass { delay, is_work } => {
                    self.network.set_alarm(rank, delay, is_work, self.alarms.insert((rank, None)));
                    member.is_passing = true;
                    return Ok(());
                }
                Action::Alarm { id, delay, is_work } => {
                    self.network.set_alarm(
                        rank,
                        delay,
                        is_work,
                        self.alarms.insert((rank, Some(id))),
                    );
                }
                Action::Write { peer, pieces, is_last } => {
                    let pushed = self.network.push(rank, peer, pieces, is_last);
                    pushed.map_err(|_| (no_route(&self.roster, rank, peer), 1))?;
                }
                Action::Pace(rate) => self.network.pace(rank, rate),
                Action::Finish if member.phase == Phase::Finished => {}
                Action::Finish => {
                    (member.phase, self.unfinished) = (Phase::Finished, self.unfinished - 1)
                }
            }
        }
        self.ready.extend(member.is_due.then_some(rank));
        Ok(())
    }

    fn on_exit(&mut self, rank: usize, exit: Option<Exit>) -> Result<(), Failure> {
        let Member { phase, clues, .. } = &self.members[rank];
        match (phase, exit) {
            (Phase::Finished, Some(Exit::Code(0))) if self.unfinished == 0 => Ok(()),
            (Phase::Outside, Some(Exit::Code(0))) if self.members[0].phase == Phase::Outside => {
                self.absent.get_or_insert(rank);
                Ok(())
            }
            (Phase::Outside, Some(Exit::Code(0))) => Err(self.blame(rank, absence(), 1)),
            _ => {
                let (error, status) = clues.explain(exit);
                Err(self.blame(rank, error, status))
            }
        }
    }

    fn deadlock(&mut self) -> Result<Error, Failure> {
        let mut statuses = Vec::new();
        for rank in 0..self.members.len() {
            self.members[rank].child.send(&ToRank::Survey);
            statuses.push(self.listen(rank)?.unwrap_or_default());
        }
        Ok(diagnose(&self.roster, &statuses))
    }

    fn blame(&self, rank: usize, mut error: Error, status: u8) -> Failure {
        let report = error.report_mut();
        if *report.rank.get_or_insert(rank) == rank {
            report.host.get_or_insert_with(|| self.roster.host(rank).name.clone());
        }
        (error, status)
    }

    /// Tells the ranks of the failure, so that they close their files, and kills those that stay. They
    /// exit in turn, until one is too slow.
    fn abandon(mut self, error: Error) {
        let (end, mut rest) = (ToRank::End(Err(error)), &mut self.members[..]);
        let ends_in_time = |members: &mut [Member]| {
            members.iter().for_each(|member| member.child.send(&end));
            let start = Instant::now();
            while start.elapsed() < GRACE {
                if members.iter_mut().all(|member| member.child.has_exited()) {
                    return true;
                }
                std::thread::sleep(RECHECK);
            }
            false
        };
        while rest.split_off_mut(..1).is_some_and(ends_in_time) {}
        ends_in_time(rest);
    }
}

impl Member {
    fn new(child: Child) -> Member {
        Member {
            child,
            phase: Phase::Outside,
            clues: ExitClues::default(),
            actions: VecDeque::new(),
            is_passing: false,
            is_due: false,
            alarms: Vec::new(),
            has_threads: false,
        }
    }
}
