//! The network to simulate, and who runs where on it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::Report;
use crate::Result;

/// The first byte of an encoded description.
const VERSION: u8 = 1;

/// A job on a network of numbered nodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// For each rank, its index in `hosts`.
    pub host_of: Vec<usize>,
    /// The name and the node of each host that has ranks.
    pub hosts: Vec<(String, usize)>,
    /// The links.
    pub links: Vec<Link>,
    /// The listed routes, at most one for each ordered pair of nodes.
    pub routes: Vec<Route>,
    /// How they make up the way between two hosts.
    pub routing: Routing,
}

/// A resource that transfers cross.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Link {
    /// Bytes a second.
    pub bandwidth: f64,
    /// Seconds.
    pub latency: f64,
    /// Whether transfers divide the bandwidth between them.
    pub shared: bool,
}

/// The way from one node to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    /// The node where it begins.
    pub from: usize,
    /// The node where it ends.
    pub to: usize,
    /// Indices into the description's links.
    pub links: Vec<usize>,
}

/// How listed routes make up the way between two hosts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Routing {
    /// Each pair has its own route.
    Full,
    /// Routes are chained so as to cross the fewest links.
    Shortest,
    /// The route to this node, then the route from it.
    Through(usize),
}

impl Description {
    /// Hosts that each have `link` to one switch, and another back. Rank `r` is on `host{labels[r]}`.
    pub(crate) fn switch(labels: &[usize], link: Link) -> Description {
        let (mut hosts, mut index_of) = (Vec::new(), HashMap::new());
        let host = |label| {
            *index_of.entry(label).or_insert_with(|| {
                hosts.push((format!("host{label}"), hosts.len()));
                hosts.len() - 1
            })
        };
        let host_of = labels.iter().map(host).collect();
        let switch = hosts.len();
        let routes = (0..switch).flat_map(|host| {
            let up = Route { from: host, to: switch, links: vec![2 * host] };
            [up, Route { from: switch, to: host, links: vec![2 * host + 1] }]
        });
        Description {
            host_of,
            hosts,
            links: vec![link; 2 * switch],
            routes: routes.collect(),
            routing: Routing::Through(switch),
        }
    }

    /// The bytes that the launcher hands to the program.
    pub(crate) fn encode(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![VERSION]).expect("a vector takes any number of bytes")
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Description> {
        let refuse = |cause| Error::Setup(Report::new(cause));
        match bytes.split_first() {
            Some((&VERSION, body)) => postcard::from_bytes(body)
                .map_err(|error| refuse(format!("the simulated network is garbled: {error}"))),
            other => Err(refuse(format!(
                "bsprun describes networks in version {}, but this program reads version {VERSION}: \
                 build both from one release of Superstep",
                other.map_or(0, |(&version, _)| version)
            ))),
        }
    }
}
