//! Networks to simulate: SimGrid's platform files, and short forms such as `ring:32,100Gbps,1us`.

mod cluster;
mod element;
mod limits;
mod shape;
mod units;
mod zone;

use std::collections::HashMap;
use std::path::Path;

pub use shape::Shape;

use crate::error::quote;
use crate::{Error, HostList, Placement, Result, text};

/// A ring of 128 hosts that lists every route takes 20 MiB.
const MAX_BYTES: usize = 64 << 20;
const MAX_HOSTS: usize = 100_000;

/// Hosts, and the links between them. Nodes are numbered: the hosts first, then the routers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Platform {
    /// The file or short form that it came from.
    pub origin: String,
    /// The names of the hosts. There is at least one.
    pub hosts: Vec<String>,
    /// The links. One that is full duplex appears twice, once for each direction.
    pub links: Vec<PlatformLink>,
    /// The routes that the platform lists, at most one for each ordered pair of nodes.
    pub routes: Vec<PlatformRoute>,
    /// How listed routes make up the path between two hosts.
    pub routing: Routing,
    /// What was read and has no effect on the simulation, each with its line.
    pub ignored: Vec<Error>,
}

/// A resource that transfers cross.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlatformLink {
    /// Bytes a second.
    pub bandwidth: f64,
    /// Seconds.
    pub latency: f64,
    /// Whether transfers divide the bandwidth between them. If not, each may have all of it.
    pub shared: bool,
}

/// The path from one node to another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlatformRoute {
    /// The node where it begins.
    pub from: usize,
    /// The node where it ends.
    pub to: usize,
    /// Indices into [`Platform::links`].
    pub links: Vec<usize>,
}

/// How listed routes make up the path between two hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Routing {
    /// Each pair has its own route.
    #[default]
    Full,
    /// Routes are chained so as to cross the fewest links.
    Shortest,
    /// The route to this node, then the route from it.
    Through(usize),
}

impl Platform {
    /// Reads what `-platform` names: a short form, or else a file.
    pub fn open(name: &str) -> Result<Platform> {
        match Shape::from_short_form(name) {
            Some(shape) => Platform::parse(shape?.xml().as_bytes(), name),
            None => Platform::parse(&text::read(Path::new(name), MAX_BYTES)?, name),
        }
    }

    /// Reads the contents of a platform file, which errors call `origin`.
    pub fn parse(bytes: &[u8], origin: &str) -> Result<Platform> {
        let text = text::decode(bytes, origin, MAX_BYTES)?;
        limits::check(&text, origin)?;
        let options = roxmltree::ParsingOptions { allow_dtd: true, nodes_limit: 8_000_000 };
        let document =
            roxmltree::Document::parse_with_options(&text, options).map_err(|error| {
                let line = match error {
                    roxmltree::Error::UnclosedRootNode
                    | roxmltree::Error::UnexpectedEndOfStream => text.lines().count(),
                    _ => error.pos().row as usize,
                };
                let cause: String = error.to_string().chars().take(200).collect();
                Error::new(origin, Some(line), format!("not well-formed XML: {cause}"))
            })?;
        zone::platform(element::XmlElement::new(document.root_element(), origin))
    }

    /// All the hosts, with one slot each.
    pub fn host_list(&self) -> HostList {
        HostList::uniform(&self.origin, self.hosts.iter().map(String::as_str), 1)
    }

    /// The node of each host of `placement`.
    pub fn nodes_of(&self, placement: &Placement) -> Result<Vec<usize>> {
        let names = || self.hosts.iter().zip(0..);
        // An exact spelling wins, since a platform may have both `a` and `A`.
        let mut node_of: HashMap<String, usize> =
            names().map(|(name, node)| (name.to_ascii_lowercase(), node)).collect();
        node_of.extend(names().map(|(name, node)| (name.clone(), node)));
        let node = |name: &String| {
            let node = node_of.get(name).or_else(|| node_of.get(&name.to_ascii_lowercase()));
            node.copied().ok_or_else(|| {
                let (name, example) = (quote(name), quote(&self.hosts[0]));
                let cause = format!("has no host {name}: its hosts have names like {example}");
                Error::new(&self.origin, None, cause)
            })
        };
        placement.hosts.iter().map(|host| node(&host.name)).collect()
    }
}
