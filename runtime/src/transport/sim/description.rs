//! The network to simulate, and which rank runs on which of its hosts.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Report, Result};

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
    pub links: Vec<SimLink>,
    /// The listed routes, at most one for each ordered pair of nodes.
    pub routes: Vec<SimRoute>,
    /// How they make up the path between two hosts.
    pub routing: SimRouting,
}

/// A resource that transfers cross.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SimLink {
    /// Bytes a second.
    pub bandwidth: f64,
    /// Seconds.
    pub latency: f64,
    /// Whether transfers divide the bandwidth between them.
    pub shared: bool,
}

/// The path from one node to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SimRoute {
    /// The node where it begins.
    pub from: usize,
    /// The node where it ends.
    pub to: usize,
    /// Indices into the description's links.
    pub links: Vec<usize>,
}

/// How listed routes make up the path between two hosts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SimRouting {
    /// Each pair has its own route.
    Full,
    /// Routes are chained so as to cross the fewest links.
    Shortest,
    /// The route to this node, then the route from it.
    Through(usize),
}

impl Description {
    /// Hosts that each have `link` to one switch, and another back. Rank `r` is on `host{labels[r]}`.
    pub(crate) fn switch(labels: &[usize], link: SimLink) -> Description {
        let mut hosts = Vec::new();
        let mut index_of = HashMap::new();
        let mut host_of = Vec::new();
        for label in labels {
            let host = *index_of.entry(label).or_insert(hosts.len());
            if host == hosts.len() {
                hosts.push((format!("host{label}"), host));
            }
            host_of.push(host);
        }
        let switch = hosts.len();
        let routes = (0..switch).flat_map(|host| {
            let up = SimRoute { from: host, to: switch, links: vec![2 * host] };
            [up, SimRoute { from: switch, to: host, links: vec![2 * host + 1] }]
        });
        Description {
            host_of,
            hosts,
            links: vec![link; 2 * switch],
            routes: routes.collect(),
            routing: SimRouting::Through(switch),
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
