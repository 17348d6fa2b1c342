//! Deciding that a rank or a link is lost, and telling that cause from its consequences.
//!
//! A rank's death shows as an exit, as the end of its control connection and as broken links, in
//! any order. Each sign waits a little for a better one.

use std::time::Duration;

use super::server::REPORT_INTERVAL;
use super::{Action, Coordinator, Exit, Phase};
use crate::job::silence;
use crate::transport::tcp::connector::dial_timeout;
use crate::{Error, Report};

/// How long the last messages of a process that has exited may take; a child may hold its socket.
const LAST_MESSAGES: Duration = Duration::from_millis(500);
/// How long the exit of a rank that has hung up may take; a wrapper script may outlive it.
const LATE_EXIT: Duration = Duration::from_secs(2);
/// A message that comes this long after a complaint about its sender was not just on its way.
const IN_TRANSIT: Duration = Duration::from_millis(500);
/// Lets an agent say that a signal has stopped a rank before the rank's silence is reported.
const STOPPED_FIRST: Duration = Duration::from_secs(2);
/// The longest gap between two reports of a process that stays stopped or silent.
const LONGEST_REPORT_GAP: Duration = REPORT_INTERVAL.saturating_add(Duration::from_millis(900));

/// One rank's report that it cannot reach another.
pub(super) struct Complaint {
    pub(super) error: Error,
    pub(super) is_dialling: bool,
    pub(super) since: Duration,
}

impl Coordinator {
    /// Takes the end of the process that was started as `rank`, whether or not it ever joined.
    pub fn exited(&mut self, now: Duration, rank: usize, exit: Exit) {
        self.advance(now);
        let Some(state) = self.ranks.get_mut(rank).filter(|state| state.exit.is_none()) else {
            return;
        };
        state.exit = Some(exit);
        if state.is_connected {
            state.settle_at = Some(self.clock + LAST_MESSAGES);
        } else {
            self.settle_end(rank);
        }
    }

    pub(super) fn on_closed(&mut self, rank: usize) {
        let state = &mut self.ranks[rank];
        if !std::mem::take(&mut state.is_connected) {
            return;
        }
        if state.exit.is_some() || !self.has_agents {
            self.settle_end(rank);
        } else {
            state.settle_at = Some(self.clock + LATE_EXIT);
        }
    }

    /// Decides what it means for the job that a rank has exited or hung up.
    fn settle_end(&mut self, rank: usize) {
        let state = &mut self.ranks[rank];
        state.settle_at = None;
        if state.exit.is_some() && !state.has_ended {
            state.has_ended = true;
            self.ended += 1;
        }
        if state.phase != Phase::Outside || state.exit.is_some_and(|exit| exit != Exit::Code(0)) {
            let (error, status) = state.exit_clues.explain(state.exit);
            self.blame(rank, error, status);
        } else if state.has_ended && (self.exited_unjoined.is_none() || rank == 0) {
            self.exited_unjoined.get_or_insert(rank);
            for waiting in 0..self.ranks.len() {
                if self.ranks[waiting].phase == Phase::Joined {
                    self.reject_join(waiting);
                }
            }
        }
    }

    pub(super) fn on_stopped(&mut self, rank: usize) {
        let state = &mut self.ranks[rank];
        let unbroken = state.stopped.filter(|&(_, last)| self.clock - last < LONGEST_REPORT_GAP);
        let first = unbroken.map_or(self.clock, |(first, _)| first);
        state.stopped = Some((first, self.clock));
        if self.clock - first >= self.host_timeout {
            self.give_up_on(rank, "has been stopped by a signal");
        }
    }

    pub(super) fn on_silent(&mut self, rank: usize) {
        let state = &mut self.ranks[rank];
        // Reports that piled up while the coordinator was stopped come at once, and add nothing.
        state.silence += (self.clock - state.heard_at.max(state.silent_at)).min(LONGEST_REPORT_GAP);
        state.silent_at = self.clock;
        if !state.is_connected {
            return;
        }
        if self.has_agents {
            // The rank's agent listens over loopback, where nothing starves a heartbeat.
            if state.silence >= self.host_timeout + STOPPED_FIRST {
                self.give_up_on(rank, "is stopped: it has sent no heartbeat");
            }
            return;
        }
        let round_trip = self.congestion.round_trip();
        let mut traffic_at = state.data_arrived_at;
        if !round_trip.is_zero() {
            // Another rank of its host may be filling the link that they share.
            traffic_at = traffic_at.max(self.congestion.data_arrived_at(self.roster.host_of[rank]));
        }
        if silence::is_lost(self.host_timeout, state.silence, self.clock - traffic_at, round_trip) {
            self.give_up_on(rank, "is stopped, or cut off: it has sent no heartbeat");
        }
    }

    /// A rank at a breakpoint is waited for without limit, so the user is told once.
    pub(super) fn on_traced(&mut self, rank: usize) {
        let state = &mut self.ranks[rank];
        (state.silence, state.silent_at) = (Duration::ZERO, self.clock);
        let is_overdue = self.clock - state.heard_at >= self.host_timeout;
        if is_overdue && !std::mem::replace(&mut state.was_traced, true) {
            let text = format!("a debugger holds rank {rank}, and the job waits for it");
            self.actions.push_back(Action::Warning(text));
        }
    }

    fn give_up_on(&mut self, rank: usize, state: &str) {
        let limit = humantime::format_duration(self.host_timeout);
        let cause = format!("{state} for more than the host timeout of {limit}");
        self.blame(rank, Error::Lost(Report::new(cause)), 125);
    }

    pub(super) fn on_complaint(&mut self, rank: usize, peer: usize, complaint: Complaint) {
        if self.is_running() && peer < self.ranks.len() {
            self.complaints.entry((rank, peer)).or_insert(complaint);
        }
    }

    /// Acts on the ends and complaints that have waited long enough for a better explanation.
    pub(super) fn settle_losses(&mut self) {
        for rank in 0..self.ranks.len() {
            if self.ranks[rank].settle_at.is_some_and(|due| due <= self.clock) {
                self.settle_end(rank);
            }
        }
        let upheld = self.complaints.iter().filter(|(pair, complaint)| self.holds(pair, complaint));
        let first = upheld.min_by_key(|&(pair, complaint)| (complaint.since, pair));
        if let Some((&(rank, peer), complaint)) = first {
            let (culprit, error) = self.cause_of(rank, peer, complaint);
            self.complaints.clear();
            self.blame(culprit, error, 125);
        }
    }

    /// Whether the link itself has failed: both ranks live, and congestion does not explain it.
    fn holds(&self, &(rank, peer): &(usize, usize), complaint: &Complaint) -> bool {
        let ends = [&self.ranks[rank], &self.ranks[peer]];
        let heard_at = ends[0].heard_at.min(ends[1].heard_at);
        let are_alive = ends.iter().all(|end| end.is_connected && end.exit.is_none())
            && heard_at > complaint.since + IN_TRANSIT;
        if !are_alive || !complaint.is_dialling {
            return are_alive;
        }
        // A rank that was stopped for a while holds a dial up as congestion does. Time counts only
        // as far as both ranks have reported on it.
        let hosts = [self.roster.host_of[rank], self.roster.host_of[peer]];
        let held_up_at = self.congestion.busy_at(hosts).max(ends[1].silent_at);
        let timeout = dial_timeout(self.host_timeout);
        silence::is_lost(
            timeout,
            timeout + (heard_at - complaint.since),
            heard_at.saturating_sub(held_up_at),
            self.congestion.round_trip(),
        )
    }

    /// The rank to blame for a complaint that holds, and the error.
    fn cause_of(&self, rank: usize, peer: usize, complaint: &Complaint) -> (usize, Error) {
        let dial_began = complaint.since.saturating_sub(dial_timeout(self.host_timeout));
        for end in [rank, peer] {
            if let Some((at, error)) = &self.ranks[end].descriptor_shortage
                && complaint.is_dialling
                && *at >= dial_began
            {
                return (end, error.clone());
            }
        }
        (rank, complaint.error.clone())
    }
}
