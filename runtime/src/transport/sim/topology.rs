//! The latency and the bandwidth limits of the path from one rank to another.

use super::description::{Description, SimLink};
use super::routes::RouteFinder;
use super::sharing::Sharing;

/// Between ranks of a host that has no route to itself. These are SimGrid's values.
const LOOPBACK: SimLink = SimLink { bandwidth: 10e9, latency: 0.0, shared: false };

pub(crate) struct Topology {
    node_of: Vec<usize>,
    links: Vec<SimLink>,
    router: RouteFinder,
}

pub(crate) struct RankPath {
    /// Nanoseconds.
    pub(crate) latency: u64,
    /// The links whose bandwidth must be shared.
    pub(crate) shared: Vec<usize>,
    /// Bytes a nanosecond that the other links allow.
    pub(crate) ceiling: f64,
    /// Bytes a nanosecond on its slowest link.
    pub(crate) narrowest: f64,
}

impl Topology {
    /// Adds the links to `sharing`, which must be empty so that they keep their numbers.
    pub(crate) fn new(description: Description, sharing: &mut Sharing) -> Topology {
        let Description { host_of, hosts, links, routes, routing } = description;
        for link in &links {
            sharing.add_link(link.bandwidth / 1e9);
        }
        let node_of = host_of.iter().map(|&host| hosts[host].1).collect();
        Topology { node_of, links, router: RouteFinder::new(routing, routes) }
    }

    pub(crate) fn path(&mut self, from: usize, to: usize) -> Option<RankPath> {
        let (from, to) = (self.node_of[from], self.node_of[to]);
        let (mut shared, loopback) = match self.router.links(from, to) {
            Some(links) => (links, None),
            None if from == to => (Vec::new(), Some(&LOOPBACK)),
            None => return None,
        };
        let crossed = || shared.iter().map(|&link| &self.links[link]).chain(loopback);
        let latency = (crossed().map(|link| link.latency).sum::<f64>() * 1e9).round() as u64;
        let unshared = crossed().filter(|link| !link.shared).map(|link| link.bandwidth / 1e9);
        let ceiling = unshared.fold(f64::INFINITY, f64::min);
        let narrowest = crossed().map(|link| link.bandwidth / 1e9).fold(f64::INFINITY, f64::min);
        shared.retain(|&link| self.links[link].shared);
        Some(RankPath { latency, shared, ceiling, narrowest })
    }
}
