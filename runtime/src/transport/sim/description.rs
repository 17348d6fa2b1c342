//! The network to simulate, and which rank runs on which of its hosts.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use superstep_routing::{Link, Network};

use crate::{Error, Report, Result};

/// The first byte of an encoded description.
const VERSION: u8 = 2;

/// A job on a network of numbered nodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// For each rank, its index in `hosts`.
    pub host_of: Vec<usize>,
    /// The hosts that have ranks.
    pub hosts: Vec<SimHost>,
    /// What joins them.
    pub network: Network,
    /// Whether each rank is charged the processor time that it uses.
    pub measures_compute: bool,
    /// The launcher's stdout and stderr are one file. Only a single pipe keeps their order.
    pub merges_output: bool,
}

/// A host that has ranks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SimHost {
    /// Its name.
    pub name: String,
    /// Its node in the network.
    pub node: usize,
    /// How many of its ranks can compute at full speed at once.
    pub cores: usize,
}

impl Description {
    /// Hosts that each have `link` to one switch, and another back. Rank `r` is on `host{labels[r]}`.
    pub(crate) fn switch(labels: &[usize], link: Link) -> Description {
        let mut hosts = Vec::new();
        let mut index_of = HashMap::new();
        let mut host_of = Vec::new();
        for label in labels {
            let host = *index_of.entry(label).or_insert(hosts.len());
            if host == hosts.len() {
                hosts.push(SimHost { name: format!("host{label}"), node: host, cores: usize::MAX });
            }
            host_of.push(host);
        }
        Description {
            host_of,
            network: Network::switch(hosts.len(), link),
            hosts,
            measures_compute: false,
            merges_output: false,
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
