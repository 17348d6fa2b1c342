//! Telling a failure's cause from its echoes.
//!
//! A rank's death shows as an exit, as the end of its control connection and as broken links, in
//! any order. Each sign waits a little for a better one.

use std::time::Duration;

use super::Coordinator;
use super::Exit;
use super::Stage;
use crate::Error;
use crate::Report;

/// How long the last messages of a process that has exited may take; a child may hold its socket.
const LAST_MESSAGES: Duration = Duration::from_millis(500);
/// How long the exit of a rank that has hung up may take; a wrapper script may outlive it.
const EXIT: Duration = Duration::from_secs(2);
/// A message that comes this long after a complaint about its sender was not just on its way.
const PROOF_OF_LIFE: Duration = Duration::from_millis(500);
/// Lets the launcher name a silent host before its ranks are named one by one.
const HOST_FIRST: Duration = Duration::from_secs(2);
/// The longest gap between two sightings of a process that stays stopped.
const SIGHTINGS: Duration = Duration::from_millis(1900);

/// One rank's complaint that it cannot reach another.
pub(super) struct Suspicion {
    rank: usize,
    peer: usize,
    error: Error,
    since: Duration,
}

impl Coordinator {
    /// Takes the end of the process that was started as `rank`, whether or not it ever joined.
    pub fn exited(&mut self, now: Duration, rank: usize, exit: Exit) {
        self.advance(now);
        let Some(seat) = self.seats.get_mut(rank).filter(|seat| seat.exit.is_none()) else {
            return;
        };
        seat.exit = Some(exit);
        if seat.is_connected {
            seat.judge_at = Some(self.clock + LAST_MESSAGES);
        } else {
            self.judge(rank);
        }
    }

    pub(super) fn hung_up(&mut self, rank: usize) {
        let seat = &mut self.seats[rank];
        if !std::mem::take(&mut seat.is_connected) {
            return;
        }
        if seat.exit.is_some() || !self.has_agents {
            self.judge(rank);
        } else {
            seat.judge_at = Some(self.clock + EXIT);
        }
    }

    fn judge(&mut self, rank: usize) {
        let seat = &mut self.seats[rank];
        seat.judge_at = None;
        if seat.exit.is_some() && !std::mem::replace(&mut seat.has_ended, true) {
            self.ended += 1;
        }
        if seat.stage != Stage::Outside || seat.exit.is_some_and(|exit| exit != Exit::Code(0)) {
            let (error, status) = seat.exit_clues.explain(seat.exit);
            self.blame(rank, error, status);
        } else if seat.has_ended && (self.absentee.is_none() || rank == 0) {
            self.absentee.get_or_insert(rank);
            for waiting in 0..self.seats.len() {
                if self.seats[waiting].stage == Stage::Joined {
                    self.turn_away(waiting);
                }
            }
        }
    }

    pub(super) fn suspect(&mut self, rank: usize, peer: usize, error: Error) {
        let is_new = !self.suspicions.iter().any(|suspicion| suspicion.peer == peer);
        if self.is_running() && peer < self.seats.len() && is_new {
            self.suspicions.push(Suspicion { rank, peer, error, since: self.clock });
        }
    }

    pub(super) fn seen_stopped(&mut self, rank: usize) {
        let seat = &mut self.seats[rank];
        let unbroken = seat.stopped.filter(|&(_, last)| self.clock - last < SIGHTINGS);
        let first = unbroken.map_or(self.clock, |(first, _)| first);
        seat.stopped = Some((first, self.clock));
        if self.clock - first >= self.host_timeout {
            self.give_up_on(rank, "has been stopped by a signal");
        }
    }

    pub(super) fn reach_verdicts(&mut self) {
        let patience =
            self.host_timeout + if self.has_agents { HOST_FIRST } else { Duration::ZERO };
        for rank in 0..self.seats.len() {
            let seat = &self.seats[rank];
            if seat.judge_at.is_some_and(|due| due <= self.clock) {
                self.judge(rank);
            } else if seat.is_connected && self.clock - seat.heard > patience {
                let how = if self.has_agents { "stopped" } else { "stopped, or cut off" };
                self.give_up_on(rank, &format!("is {how}: it has sent no heartbeat"));
            }
        }
        let is_founded = |suspicion: &Suspicion| {
            [suspicion.rank, suspicion.peer].iter().all(|&rank| {
                let seat = &self.seats[rank];
                seat.is_connected
                    && seat.exit.is_none()
                    && seat.heard > suspicion.since + PROOF_OF_LIFE
            })
        };
        if let Some(founded) = self.suspicions.iter().position(is_founded) {
            let Suspicion { rank, error, .. } = self.suspicions.swap_remove(founded);
            self.blame(rank, error, 125);
        }
    }

    fn give_up_on(&mut self, rank: usize, state: &str) {
        let limit = humantime::format_duration(self.host_timeout);
        let cause = format!("{state} for more than the host timeout of {limit}");
        self.blame(rank, Error::Lost(Report::new(cause)), 125);
    }
}
