//! Which links lie between two nodes. Paths are found on first use: a ring of a thousand hosts has a
//! million of them, and a job takes few.

use std::collections::HashMap;

use crate::shortest::ShortestPaths;
use crate::{Member, Network, Route, Routing, Zone};

/// A bypass can lead back to itself. No sound path has so many parts within one another, or in all.
const DEEPEST: usize = 128;
const MOST_PARTS: usize = 1 << 20;

/// Finds paths through a network.
pub struct Router {
    network: Network,
    /// By zone, once it is used.
    tables: HashMap<usize, Tables>,
}

/// The indices of a zone's routes, by their two ends.
type Table = HashMap<(usize, usize), usize>;

struct Tables {
    routes: Table,
    node_bypasses: Table,
    zone_bypasses: Table,
    shortest: Option<ShortestPaths>,
}

struct Search<'a> {
    network: &'a Network,
    tables: &'a mut HashMap<usize, Tables>,
    links: Vec<usize>,
    parts: usize,
}

impl Router {
    /// A router that has found nothing yet.
    pub fn new(network: Network) -> Router {
        Router { network, tables: HashMap::new() }
    }

    /// Its network.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The links from one node to another, or `None` if there is no path.
    pub fn links(&mut self, from: usize, to: usize) -> Option<Vec<usize>> {
        let Router { network, tables } = self;
        let mut search = Search { network, tables, links: Vec::new(), parts: 0 };
        search.add_path(from, to, 0).map(|()| search.links)
    }
}

impl Tables {
    fn new(zone: &Zone) -> Tables {
        let table = |routes: &[Route]| routes.iter().map(|it| (it.from, it.to)).zip(0..).collect();
        Tables {
            routes: table(&zone.routes),
            node_bypasses: table(&zone.node_bypasses),
            zone_bypasses: table(&zone.zone_bypasses),
            shortest: None,
        }
    }

    /// The bypass between the innermost pair of the zones that hold two nodes.
    fn zone_bypass(&self, from: &[Member], to: &[Member]) -> Option<usize> {
        if self.zone_bypasses.is_empty() {
            return None;
        }
        let pairs = (0..from.len()).flat_map(|one| (0..to.len()).map(move |other| (one, other)));
        let listed = pairs.filter_map(|(one, other)| {
            let bypass = self.zone_bypasses.get(&(from[one].zone, to[other].zone))?;
            Some((one.max(other), one.min(other), one, *bypass))
        });
        listed.min().map(|(.., bypass)| bypass)
    }
}

impl Search<'_> {
    fn add_path(&mut self, from: usize, to: usize, depth: usize) -> Option<()> {
        self.parts += 1;
        if depth > DEEPEST || self.parts > MOST_PARTS {
            return None;
        }
        let network = self.network;
        let [mut ours, mut theirs] = [from, to].map(|node| Vec::from_iter(network.ancestry(node)));
        // Their places in the innermost zone that holds both.
        let (mut source, mut target) = (ours.pop()?, theirs.pop()?);
        while source == target && !ours.is_empty() {
            (source, target) = (ours.pop()?, theirs.pop()?);
        }
        let zone = &network.zones[source.zone];
        let tables = self.tables.entry(source.zone).or_insert_with(|| Tables::new(zone));
        let bypass = match tables.node_bypasses.get(&(from, to)) {
            Some(&bypass) => Some(&zone.node_bypasses[bypass]),
            None => tables.zone_bypass(&ours, &theirs).map(|bypass| &zone.zone_bypasses[bypass]),
        };
        let (source, target) = (source.position, target.position);
        let chain = match (bypass, &zone.routing) {
            (Some(bypass), _) => vec![bypass],
            (_, Routing::Floyd | Routing::Dijkstra) if source != target => {
                let paths = tables.shortest.get_or_insert_with(|| ShortestPaths::new(&zone.routes));
                paths.chain(zone, source, target)?.iter().map(|&it| &zone.routes[it]).collect()
            }
            (_, Routing::Star(spokes)) if ours.is_empty() && theirs.is_empty() => {
                let (up, down) = (&spokes[source].up, &spokes[target].down);
                match spokes[source].loopback.filter(|_| source == target) {
                    Some(loopback) => self.links.push(loopback),
                    None => self
                        .links
                        .extend(up.iter().chain(down.iter().filter(|it| !up.contains(it)))),
                }
                return Some(());
            }
            (_, Routing::Cluster(cluster)) => {
                cluster.path(source, target, &mut self.links);
                return Some(());
            }
            _ => vec![&zone.routes[*tables.routes.get(&(source, target))?]],
        };
        let mut at = from;
        for route in chain {
            self.join(at, route.ends[0], depth)?;
            self.links.extend(&route.links);
            at = route.ends[1];
        }
        self.join(at, to, depth)
    }

    fn join(&mut self, from: usize, to: usize, depth: usize) -> Option<()> {
        if from == to { Some(()) } else { self.add_path(from, to, depth + 1) }
    }
}
