//! Starting a job when all ranks have joined, and ending it when all have finished.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::cuts::CutDetector;
use super::{Coordinator, Phase, cores};
use crate::common::rank_list::RankList;
use crate::common::roster::Roster;
use crate::common::setup;
use crate::diagnose::deadlock::Watch;
use crate::job::protocol::{CoordinatorMessage, JoinRequest, Recipient};

impl Coordinator {
    /// For ranks that a platform starts, whose hosts are learnt as they join. Rank 0 runs it.
    pub(in crate::job) fn without_agents(
        size: usize,
        settings: BTreeMap<String, String>,
        host_timeout: Duration,
    ) -> Coordinator {
        let roster = Roster { host_of: vec![0; size], settings, ..Roster::default() };
        let mut coordinator = Coordinator::new(roster, host_timeout);
        coordinator.set_own_host(0);
        coordinator
    }

    /// Ends the job if the coordinator has run for `limit`, and not all ranks have joined.
    pub(in crate::job) fn enforce_join_limit(&mut self, limit: Duration) {
        if self.clock <= limit || self.joined == self.ranks.len() {
            return;
        }
        if let Some((_, error)) = &self.ranks[0].descriptor_shortage {
            return self.blame(0, error.clone(), 125);
        }
        let missing =
            (0..self.ranks.len()).filter(|&rank| self.ranks[rank].phase == Phase::Outside);
        let missing = RankList(missing.collect());
        let limit = humantime::format_duration(limit);
        self.fail(setup(format!("{missing} did not join within {limit} (BSP_JOIN_TIMEOUT)")), 125);
    }

    pub(super) fn on_join(&mut self, rank: usize, request: JoinRequest) {
        let (size, claimed) = (self.ranks.len(), request.size);
        let state = &mut self.ranks[rank];
        if state.phase != Phase::Outside {
            return self.blame(rank, setup("joined the job twice"), 1);
        }
        state.phase = Phase::Joined;
        state.is_connected = true;
        state.request = request;
        self.joined += 1;
        if let Some(error) = &self.failure {
            self.send(Recipient::Rank(rank), CoordinatorMessage::Fail(error.clone()));
        } else if claimed != size {
            let error = setup(format!("its BSP_SIZE is {claimed}, but the job has {size} ranks"));
            self.blame(rank, error, 1);
        } else if self.exited_unjoined.is_some() {
            self.reject_join(rank);
        } else if self.joined == size {
            self.start();
        }
    }

    /// Deals with a rank that waits for a job which cannot start, as another rank has exited.
    pub(super) fn reject_join(&mut self, rank: usize) {
        let Some(exited) = self.exited_unjoined else { return };
        let follows = self.ranks[rank].request.preferences.follows_rank_zero;
        if follows && self.ranks[0].has_ended {
            self.ranks[rank].leave();
            self.joined -= 1;
            self.send(Recipient::Rank(rank), CoordinatorMessage::NoJob);
        } else if !follows || self.ranks[0].phase != Phase::Outside {
            self.blame(exited, super::exit::absence(), 1);
        }
    }

    fn start(&mut self) {
        if !self.has_agents {
            self.discover_hosts();
        }
        let cores = cores::by_kernel(self.ranks.iter().map(|state| &state.request));
        for (state, &host) in self.ranks.iter().zip(&self.roster.host_of) {
            let host = &mut self.roster.hosts[host];
            host.kernel = state.request.host.kernel;
            host.group = state.request.host.group;
            host.cores = cores[&host.kernel];
        }
        self.choose_segments();
        let mut roster = self.roster.clone();
        for (name, value) in &self.ranks[0].request.preferences.defaults {
            roster.settings.entry(name.clone()).or_insert_with(|| value.clone());
        }
        let start = CoordinatorMessage::Start {
            roster: Arc::new(roster),
            addresses: self.ranks.iter().map(|state| state.request.addresses.clone()).collect(),
            coordinator_host: self.own_host,
        };
        self.send(Recipient::All, start);
    }

    /// Numbers the hosts in the order of their first ranks.
    fn discover_hosts(&mut self) {
        let mut indices = HashMap::new();
        self.roster.hosts.clear();
        for (state, index) in self.ranks.iter().zip(&mut self.roster.host_of) {
            let host = &state.request.host;
            *index = *indices.entry((&host.name, host.kernel)).or_insert_with(|| {
                self.roster.hosts.push(host.clone());
                self.roster.hosts.len() - 1
            });
        }
    }

    pub(super) fn is_running(&self) -> bool {
        self.joined == self.ranks.len() && self.failure.is_none()
    }

    pub(super) fn on_finished(&mut self, rank: usize) {
        if !self.is_running() || self.ranks[rank].phase != Phase::Joined {
            return;
        }
        self.ranks[rank].phase = Phase::Finished;
        self.finished += 1;
        if self.finished == self.ranks.len() {
            // A process may go on to join another job, as in `sh -c 'first; second'`.
            for state in &mut self.ranks {
                state.leave();
            }
            self.joined = 0;
            self.finished = 0;
            self.complaints.clear();
            self.deadlocks = Watch::default();
            self.cuts = CutDetector::default();
            self.abandon_survey();
            self.send(Recipient::All, CoordinatorMessage::Done);
        }
    }
}
