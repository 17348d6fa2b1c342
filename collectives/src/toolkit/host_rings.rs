//! One rank's place in two rings: that of its host's ranks, and that of all ranks, host by host.

use crate::model::Groups;

pub(crate) struct HostRings<'a> {
    hosts: &'a Groups,
    host: usize,
    /// The rank's place among `local`, the ranks of its host.
    index: usize,
    local: &'a [usize],
}

impl<'a> HostRings<'a> {
    pub fn new(hosts: &'a Groups, rank: usize) -> HostRings<'a> {
        let host = hosts.group_of(rank);
        HostRings { hosts, host, index: hosts.index_of(rank), local: hosts.members(host) }
    }

    pub fn hosts(&self) -> usize {
        self.hosts.count()
    }

    /// Whether this rank receives from another host.
    pub fn is_first(&self) -> bool {
        self.index == 0
    }

    /// Whether it sends to one.
    pub fn is_last(&self) -> bool {
        self.index + 1 == self.local.len()
    }

    /// The next and the previous among all ranks.
    pub fn neighbours(&self) -> (usize, usize) {
        neighbours(self.hosts.ranks(), self.hosts.start(self.host) + self.index)
    }

    /// The same among those of this host.
    pub fn local_neighbours(&self) -> (usize, usize) {
        neighbours(self.local, self.index)
    }

    /// The other ranks of this host, from the previous one backwards.
    pub fn local_ranks_behind(&self) -> impl Iterator<Item = usize> + Send + use<'a> {
        let (before, after) = (&self.local[..self.index], &self.local[self.index + 1..]);
        after.iter().chain(before).rev().copied()
    }

    /// The ranks of the host that is `distance` before this one, up to once round.
    pub fn host_behind(&self, distance: usize) -> &'a [usize] {
        self.hosts.members((self.host + self.hosts() - distance) % self.hosts())
    }
}

fn neighbours(ring: &[usize], place: usize) -> (usize, usize) {
    (ring[(place + 1) % ring.len()], ring[(place + ring.len() - 1) % ring.len()])
}
