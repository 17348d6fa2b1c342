//! Which links lie between two nodes. Routes are found on first use: a ring of a thousand hosts has
//! a million of them, and a job takes few.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::description::{SimRoute, SimRouting};

const UNREACHED: u32 = u32::MAX;

pub(crate) struct RouteFinder {
    routing: SimRouting,
    routes: Vec<SimRoute>,
    listed: HashMap<(usize, usize), usize>,
    /// For each node, the routes that begin there.
    leaving: Vec<Vec<usize>>,
    /// For each node that has sent, the last route on its shortest path to every node.
    trees: HashMap<usize, Vec<u32>>,
}

impl RouteFinder {
    pub(crate) fn new(routing: SimRouting, routes: Vec<SimRoute>) -> RouteFinder {
        let nodes = routes.iter().map(|route| route.from.max(route.to) + 1).max().unwrap_or(0);
        let mut leaving = vec![Vec::new(); nodes];
        let mut listed = HashMap::with_capacity(routes.len());
        for (index, route) in routes.iter().enumerate() {
            leaving[route.from].push(index);
            listed.insert((route.from, route.to), index);
        }
        RouteFinder { routing, routes, listed, leaving, trees: HashMap::new() }
    }

    /// The links from one node to another, in no order, or `None` if there is no path.
    pub(crate) fn links(&mut self, from: usize, to: usize) -> Option<Vec<usize>> {
        let listed = |from, to| self.listed.get(&(from, to)).map(|&at| &self.routes[at].links[..]);
        match self.routing {
            SimRouting::Through(hub) if from != to => {
                Some([listed(from, hub)?, listed(hub, to)?].concat())
            }
            SimRouting::Shortest if from != to => self.shortest(from, to),
            _ => listed(from, to).map(<[usize]>::to_vec),
        }
    }

    fn shortest(&mut self, from: usize, mut to: usize) -> Option<Vec<usize>> {
        let RouteFinder { routes, leaving, trees, .. } = self;
        leaving.get(from)?;
        let tree = trees.entry(from).or_insert_with(|| tree(from, routes, leaving));
        let mut links = Vec::new();
        while to != from {
            let route = routes.get(*tree.get(to)? as usize)?;
            links.extend(&route.links);
            to = route.from;
        }
        Some(links)
    }
}

/// Dijkstra's search. Of two equally short paths it takes the one whose highest intermediate node
/// is lower, which is the one that Floyd's algorithm, and so SimGrid, finds first.
fn tree(root: usize, routes: &[SimRoute], leaving: &[Vec<usize>]) -> Vec<u32> {
    let mut last_route = vec![UNREACHED; leaving.len()];
    let mut frontier = BinaryHeap::from([Reverse((0, None, root, 0))]);
    while let Some(Reverse((length, highest_node, node, via))) = frontier.pop() {
        if last_route[node] != UNREACHED {
            continue;
        }
        last_route[node] = via;
        let highest_node = if node == root { None } else { highest_node.max(Some(node)) };
        for &index in &leaving[node] {
            let SimRoute { to, links, .. } = &routes[index];
            if last_route[*to] == UNREACHED {
                frontier.push(Reverse((length + links.len(), highest_node, *to, index as u32)));
            }
        }
    }
    last_route
}
