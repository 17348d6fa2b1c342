//! Networks to simulate, and the routes through them, which are those that SimGrid takes.
//!
//! A network is a tree of zones. The members of a zone are nodes, which are hosts or routers, and other
//! zones. Each zone routes between its own members.

mod cluster;
mod dragonfly;
mod fat_tree;
mod router;
mod shortest;
mod torus;

use serde::{Deserialize, Serialize};

pub use cluster::{Cluster, ClusterLinks, Wiring};
pub use dragonfly::Dragonfly;
pub use fat_tree::{FatTree, Level};
pub use router::Router;
pub use torus::Torus;

/// Links, nodes and zones, which name one another by their indices here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// One that is full duplex appears twice, once for each direction.
    pub links: Vec<Link>,
    /// Where each node is.
    pub nodes: Vec<Member>,
    /// Each comes after the one that holds it.
    pub zones: Vec<Zone>,
}

/// A resource that transfers cross.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// Bytes a second.
    pub bandwidth: f64,
    /// Seconds.
    pub latency: f64,
    /// Whether transfers divide the bandwidth between them. If not, each may have all of it.
    pub shared: bool,
}

/// The place of a node or a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The zone that holds it.
    pub zone: usize,
    /// How many members of that zone come before it.
    pub position: usize,
}

/// A part of a network with a routing of its own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    /// `None` for the outermost.
    pub parent: Option<Member>,
    /// How it finds the path between two members.
    pub routing: Routing,
    /// Between positions, and at most one for each ordered pair.
    pub routes: Vec<Route>,
    /// Between nodes of its own. They come before its routing.
    pub node_bypasses: Vec<Route>,
    /// Between zones at any depth within it. They do too.
    pub zone_bypasses: Vec<Route>,
}

/// How a zone finds the path between two members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Routing {
    /// Each pair has its own route, or no path.
    #[default]
    Full,
    /// Routes are chained so as to cross the fewest links.
    Floyd,
    /// The same, with another choice among equals.
    Dijkstra,
    /// Each member has links to one switch and back, by its position.
    Star(Vec<Spoke>),
    /// The path is worked out from the two positions.
    Cluster(Cluster),
}

/// The links from one member or node to another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route {
    /// Where it begins.
    pub from: usize,
    /// Where it ends.
    pub to: usize,
    /// The nodes at which the links begin and end: the gateways, if it joins zones.
    pub ends: [usize; 2],
    /// In their order.
    pub links: Vec<usize>,
}

/// A member of a star. A link that lies on the way up and on the way down is crossed once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spoke {
    /// To the switch.
    pub up: Vec<usize>,
    /// From the switch.
    pub down: Vec<usize>,
    /// Without it, a member's traffic to itself goes to the switch and back.
    pub loopback: Option<usize>,
}

impl Network {
    /// Nodes that each have `link` to one switch, and another back. Their own traffic takes neither.
    pub fn switch(nodes: usize, link: Link) -> Network {
        let spoke = |node| Spoke {
            up: vec![2 * node],
            down: vec![2 * node + 1],
            loopback: Some(2 * nodes),
        };
        let routing = Routing::Star((0..nodes).map(spoke).collect());
        Network {
            links: std::iter::repeat_n(link, 2 * nodes).chain([Link::LOOPBACK]).collect(),
            nodes: (0..nodes).map(|position| Member { zone: 0, position }).collect(),
            zones: vec![Zone { routing, ..Zone::default() }],
        }
    }

    /// The place of `node`, then that of its zone, and so on outwards.
    pub fn ancestry(&self, node: usize) -> impl Iterator<Item = Member> {
        std::iter::successors(Some(self.nodes[node]), |member| self.zones[member.zone].parent)
    }
}

impl Link {
    /// Between the ranks of a host that has no route to itself. These are SimGrid's values.
    pub const LOOPBACK: Link = Link { bandwidth: 10e9, latency: 0.0, shared: false };
}
