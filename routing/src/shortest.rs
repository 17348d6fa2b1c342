//! Chains of listed routes that cross the fewest links.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use crate::{Route, Routing, Zone};

const UNREACHED: u32 = u32::MAX;

/// The shortest paths of one zone.
pub(crate) struct ShortestPaths {
    /// For each member, the routes that begin there.
    leaving: Vec<Vec<usize>>,
    /// For each member, how many the zone's routes have named before it.
    mention: Vec<usize>,
    /// For each member that has sent, the last route on its path to every other.
    trees: HashMap<usize, Vec<u32>>,
}

impl ShortestPaths {
    pub(crate) fn new(routes: &[Route]) -> ShortestPaths {
        let members = routes.iter().map(|route| route.from.max(route.to) + 1).max().unwrap_or(0);
        let (mut leaving, mut mention) = (vec![Vec::new(); members], vec![usize::MAX; members]);
        for (index, route) in routes.iter().enumerate() {
            leaving[route.from].push(index);
            for (member, order) in [(route.from, 2 * index), (route.to, 2 * index + 1)] {
                mention[member] = mention[member].min(order);
            }
        }
        ShortestPaths { leaving, mention, trees: HashMap::new() }
    }

    /// The routes from one member to another, in their order.
    pub(crate) fn chain(&mut self, zone: &Zone, from: usize, mut to: usize) -> Option<Vec<usize>> {
        self.leaving.get(from)?;
        if !self.trees.contains_key(&from) {
            self.trees.insert(from, self.tree(zone, from));
        }
        let (tree, mut chain) = (&self.trees[&from], Vec::new());
        while to != from {
            let last = *tree.get(to)? as usize;
            to = zone.routes.get(last)?.from;
            chain.push(last);
        }
        chain.reverse();
        Some(chain)
    }

    /// Dijkstra's search. Of two equally short paths, Floyd's algorithm keeps the one whose highest
    /// intermediate member is lower. SimGrid's Dijkstra keeps the one whose last but one member is
    /// nearer, or else was mentioned first.
    fn tree(&self, zone: &Zone, root: usize) -> Vec<u32> {
        let mut last_route = vec![UNREACHED; self.leaving.len()];
        let mut frontier = BinaryHeap::from([Reverse((0, (0, 0), root, 0))]);
        while let Some(Reverse((length, (highest, _), member, via))) = frontier.pop() {
            if last_route[member] != UNREACHED {
                continue;
            }
            last_route[member] = via;
            let tie_break = match zone.routing {
                Routing::Dijkstra => (length, self.mention[member]),
                _ if member == root => (0, 0),
                _ => (highest.max(member + 1), 0),
            };
            for &index in &self.leaving[member] {
                let Route { to, links, .. } = &zone.routes[index];
                if last_route[*to] == UNREACHED {
                    frontier.push(Reverse((length + links.len(), tie_break, *to, index as u32)));
                }
            }
        }
        last_route
    }
}
