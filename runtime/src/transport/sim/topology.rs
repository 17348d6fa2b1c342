//! The latency and the bandwidth limits of the path from one rank to another.

use superstep_routing::{Link, Router};

use super::description::Description;
use super::sharing::Sharing;

pub(crate) struct Topology {
    node_of: Vec<usize>,
    router: Router,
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
        let Description { host_of, hosts, network, .. } = description;
        for link in &network.links {
            sharing.add_link(link.bandwidth / 1e9);
        }
        let node_of = host_of.iter().map(|&host| hosts[host].node).collect();
        Topology { node_of, router: Router::new(network) }
    }

    pub(crate) fn path(&mut self, from: usize, to: usize) -> Option<RankPath> {
        let (from, to) = (self.node_of[from], self.node_of[to]);
        let (mut shared, loopback) = match self.router.links(from, to) {
            Some(links) if !links.is_empty() => (links, None),
            None if from != to => return None,
            _ => (Vec::new(), Some(&Link::LOOPBACK)),
        };
        let links = &self.router.network().links;
        let crossed = || shared.iter().map(|&link| &links[link]).chain(loopback);
        let latency = (crossed().map(|link| link.latency).sum::<f64>() * 1e9).round() as u64;
        let unshared = crossed().filter(|link| !link.shared).map(|link| link.bandwidth / 1e9);
        let ceiling = unshared.fold(f64::INFINITY, f64::min);
        let narrowest = crossed().map(|link| link.bandwidth / 1e9).fold(f64::INFINITY, f64::min);
        shared.retain(|&link| links[link].shared);
        Some(RankPath { latency, shared, ceiling, narrowest })
    }
}
