//! Starting a job when all ranks have joined, and ending it when all have finished.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::Coordinator;
use super::Stage;
use crate::Error;
use crate::Report;
use crate::common::rank_list::RankList;
use crate::common::roster::Roster;
use crate::common::setup;
use crate::job::protocol::{CoordinatorMessage, JoinRequest, Recipient};

impl Coordinator {
    /// For ranks that a platform starts, whose hosts are learnt as they join.
    pub(in crate::job) fn without_agents(
        size: usize,
        settings: BTreeMap<String, String>,
        host_timeout: Duration,
    ) -> Coordinator {
        let roster = Roster { host_of: vec![0; size], settings, ..Roster::default() };
        Coordinator::new(roster, host_timeout)
    }

    /// Ends a job whose ranks have not all joined within `limit`.
    pub(in crate::job) fn close_doors(&mut self, limit: Duration) {
        let missing =
            (0..self.seats.len()).filter(|&rank| self.seats[rank].stage == Stage::Outside);
        let missing = RankList(missing.collect());
        if !missing.0.is_empty() {
            let limit = humantime::format_duration(limit);
            let error = setup(format!("{missing} did not join within {limit} (BSP_JOIN_TIMEOUT)"));
            self.fail(error, 125);
        }
    }

    pub(super) fn admit(&mut self, rank: usize, application: JoinRequest) {
        let (size, claimed) = (self.seats.len(), application.size);
        let seat = &mut self.seats[rank];
        if seat.stage != Stage::Outside {
            return self.blame(rank, setup("joined the job twice"), 1);
        }
        (seat.stage, seat.is_connected, seat.application) = (Stage::Joined, true, application);
        self.joined += 1;
        if let Some(error) = &self.failure {
            self.send(Recipient::Rank(rank), CoordinatorMessage::Fail(error.clone()));
        } else if claimed != size {
            let error = setup(format!("its BSP_SIZE is {claimed}, but the job has {size} ranks"));
            self.blame(rank, error, 1);
        } else if self.absentee.is_some() {
            self.turn_away(rank);
        } else if self.joined == size {
            self.start();
        }
    }

    /// Deals with a rank that waits for a job which an absentee has made impossible.
    pub(super) fn turn_away(&mut self, rank: usize) {
        let Some(absentee) = self.absentee else { return };
        let follows = self.seats[rank].application.preferences.follows_rank_zero;
        if follows && self.seats[0].has_ended {
            (self.seats[rank].stage, self.seats[rank].is_connected) = (Stage::Outside, false);
            self.joined -= 1;
            self.send(Recipient::Rank(rank), CoordinatorMessage::Dismiss);
        } else if !follows || self.seats[0].stage != Stage::Outside {
            let cause =
                "exited with status 0 without joining the job, while other ranks wait for it";
            self.blame(absentee, Error::Lost(Report::new(cause)), 1);
        }
    }

    fn start(&mut self) {
        if !self.has_agents {
            self.discover_hosts();
        }
        for (seat, &host) in self.seats.iter().zip(&self.roster.host_of) {
            let (host, own) = (&mut self.roster.hosts[host], &seat.application.host);
            (host.kernel, host.group, host.cores) =
                (own.kernel, own.group, own.cores.max(host.cores));
        }
        let mut roster = self.roster.clone();
        for (name, value) in &self.seats[0].application.preferences.defaults {
            roster.settings.entry(name.clone()).or_insert_with(|| value.clone());
        }
        let addresses = self.seats.iter().map(|seat| seat.application.addresses.clone()).collect();
        self.send(
            Recipient::All,
            CoordinatorMessage::Start { roster: Arc::new(roster), addresses },
        );
    }

    fn discover_hosts(&mut self) {
        let mut indices = HashMap::new();
        self.roster.hosts.clear();
        for (seat, index) in self.seats.iter().zip(&mut self.roster.host_of) {
            let host = &seat.application.host;
            *index = *indices.entry((&host.name, host.kernel)).or_insert_with(|| {
                self.roster.hosts.push(host.clone());
                self.roster.hosts.len() - 1
            });
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.joined == self.seats.len() && self.failure.is_none()
    }

    pub(super) fn finish(&mut self, rank: usize) {
        if !self.is_running() || self.seats[rank].stage != Stage::Joined {
            return;
        }
        self.seats[rank].stage = Stage::Finished;
        self.finished += 1;
        if self.finished == self.seats.len() {
            // A process may go on to join another job, as in `sh -c 'first; second'`.
            for seat in &mut self.seats {
                (seat.stage, seat.is_connected) = (Stage::Outside, false);
            }
            (self.joined, self.finished) = (0, 0);
            self.suspicions.clear();
            (self.watch, self.cuts) = Default::default();
            self.abandon_survey();
            self.send(Recipient::All, CoordinatorMessage::Done);
        }
    }
}
