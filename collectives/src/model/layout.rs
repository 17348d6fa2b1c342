//! Which ranks of a team share a host, and so a link, and which share cores.

use std::collections::HashMap;
use std::sync::Arc;

use superstep_runtime::Comm;
use superstep_runtime::raw::{CommInternals, Roster, sorting};

/// Where a team's ranks run. It is the same on all of them.
#[derive(Debug)]
pub struct Layout {
    by_host: Groups,
    in_order: Groups,
    cores: f64,
    ranks_per_core: f64,
    can_publish: bool,
}

impl Layout {
    /// The layout of `comm`'s team.
    pub fn of(comm: &Comm) -> Arc<Layout> {
        comm.team_state(|| {
            let members: Vec<_> = (0..comm.size()).map(|rank| comm.job_rank(rank)).collect();
            Layout::new(comm.roster(), &members)
        })
        .clone()
    }

    /// The layout of the team that has these ranks of a job.
    pub fn new(roster: &Roster, members: &[usize]) -> Layout {
        let hosts: Vec<_> = members.iter().map(|&rank| roster.host_of[rank]).collect();
        let mut numbers = HashMap::new();
        let by_host = hosts.iter().map(|&host| {
            let next = numbers.len();
            *numbers.entry(host).or_insert(next)
        });
        let in_order = hosts
            .chunk_by(|a, b| a == b)
            .enumerate()
            .flat_map(|(run, ranks)| vec![run; ranks.len()]);

        let mut kernels = HashMap::<u64, (usize, usize)>::new();
        for host in members.iter().map(|&rank| roster.host(rank)) {
            let (ranks, cores) = kernels.entry(host.kernel).or_insert((0, 1));
            *ranks += 1;
            *cores = host.cores.max(*cores);
        }
        let crowding =
            kernels.values().map(|&(ranks, cores)| ranks as f64 / cores as f64).fold(0.0, f64::max);
        let ranks_per_core = if roster.simulated { 1.0 } else { crowding };
        Layout {
            by_host: Groups::new(by_host.collect()),
            in_order: Groups::new(in_order.collect()),
            cores: members.len() as f64 / ranks_per_core.max(1.0),
            ranks_per_core,
            can_publish: roster.can_publish_among(members.iter().copied()),
        }
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.by_host.ranks.len()
    }

    /// The number of hosts.
    pub fn hosts(&self) -> usize {
        self.by_host.count()
    }

    /// The most ranks that share a host.
    pub fn most_per_host(&self) -> usize {
        self.by_host.largest
    }

    /// The most ranks that compete for a core.
    pub fn ranks_per_core(&self) -> f64 {
        self.ranks_per_core
    }

    /// How many ranks can run at once, were all hosts as crowded as the worst.
    pub fn cores(&self) -> f64 {
        self.cores
    }

    /// Whether all ranks can read what any of them publishes in memory.
    pub(crate) fn can_publish(&self) -> bool {
        self.can_publish
    }

    /// The ranks of each host.
    pub(crate) fn by_host(&self) -> &Groups {
        &self.by_host
    }

    /// The runs of consecutive ranks that share a host.
    pub(crate) fn in_order(&self) -> &Groups {
        &self.in_order
    }

    /// The largest groups that an operator lets combine on their own.
    pub(crate) fn groups(&self, order: super::Order) -> &Groups {
        if order == super::Order::Any { &self.by_host } else { &self.in_order }
    }
}

/// A partition of the ranks. Groups are numbered by their first rank.
#[derive(Debug)]
pub(crate) struct Groups {
    /// All ranks, group by group.
    ranks: Vec<usize>,
    starts: Vec<usize>,
    group_of: Vec<usize>,
    largest: usize,
}

impl Groups {
    fn new(group_of: Vec<usize>) -> Groups {
        let mut ranks: Vec<_> = (0..group_of.len()).collect();
        sorting::sort_by_key(&mut ranks, |&rank| group_of[rank]);
        let (mut starts, mut largest) = (vec![0], 0);
        for group in ranks.chunk_by(|&a, &b| group_of[a] == group_of[b]) {
            starts.push(starts[starts.len() - 1] + group.len());
            largest = largest.max(group.len());
        }
        Groups { ranks, starts, group_of, largest }
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn largest(&self) -> usize {
        self.largest
    }

    /// All ranks, group by group.
    pub fn ranks(&self) -> &[usize] {
        &self.ranks
    }

    /// How many ranks the groups before this one have.
    pub fn start(&self, group: usize) -> usize {
        self.starts[group]
    }

    pub fn members(&self, group: usize) -> &[usize] {
        &self.ranks[self.starts[group]..self.starts[group + 1]]
    }

    /// The first rank of each group.
    pub fn leaders(&self) -> Vec<usize> {
        (0..self.count()).map(|group| self.members(group)[0]).collect()
    }

    pub fn group_of(&self, rank: usize) -> usize {
        self.group_of[rank]
    }

    /// The place of `rank` in its group.
    pub fn index_of(&self, rank: usize) -> usize {
        self.members(self.group_of[rank]).partition_point(|&member| member < rank)
    }
}
