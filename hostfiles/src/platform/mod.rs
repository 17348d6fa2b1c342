//! Networks to simulate: SimGrid's platform files, and short forms such as `ring:32,100Gbps,1us`.

mod builder;
mod cluster;
mod element;
mod limits;
mod routes;
mod shape;
mod units;
mod wiring;
mod zone;

use std::collections::{HashMap, HashSet};
use std::path::Path;

pub use shape::Shape;
use superstep_routing::Network;

use crate::error::quote;
use crate::{Error, HostList, Placement, Result, text};

/// A ring of 128 hosts that lists every route takes 20 MiB.
const MAX_BYTES: usize = 64 << 20;
const MAX_HOSTS: usize = 100_000;
/// A few words of a cluster can ask for any number. The size of the file limits all others.
const MAX_LINKS: usize = 2_000_000;

/// Hosts, and the network between them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Platform {
    /// The file or short form that it came from.
    pub origin: String,
    /// There is at least one.
    pub hosts: Vec<PlatformHost>,
    /// Its nodes are the hosts and the routers.
    pub network: Network,
    /// What was read and has no effect on the simulation, with the line where that begins.
    pub ignored: Option<Error>,
}

/// A host of a platform.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlatformHost {
    /// Its id.
    pub name: String,
    /// Its node in the network.
    pub node: usize,
    /// At least 1.
    pub cores: usize,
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
        HostList::uniform(&self.origin, self.hosts.iter().map(|host| host.name.as_str()), 1)
    }

    /// The hosts of a file with one on each line, if the platform has names with spaces, which the
    /// usual forms of host file cannot hold.
    pub fn hosts_with_spaces(&self, file: &Path) -> Option<HostList> {
        self.hosts.iter().find(|host| host.name.contains(' '))?;
        let origin = file.display().to_string();
        let text = text::decode(&text::read(file, MAX_BYTES).ok()?, &origin, MAX_BYTES).ok()?;
        let known = HashSet::<&str>::from_iter(self.hosts.iter().map(|host| &*host.name));
        let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| !line.is_empty()));
        let are_all_names = !lines.is_empty() && lines.iter().all(|line| known.contains(line));
        are_all_names.then(|| HostList::uniform(&origin, lines, 1))
    }

    /// Each host of `placement`.
    pub fn hosts_of(&self, placement: &Placement) -> Result<Vec<&PlatformHost>> {
        let names = || self.hosts.iter().map(|host| (&host.name, host));
        // An exact spelling wins, since a platform may have both `a` and `A`.
        let mut by_name: HashMap<String, &PlatformHost> =
            names().map(|(name, host)| (name.to_ascii_lowercase(), host)).collect();
        by_name.extend(names().map(|(name, host)| (name.clone(), host)));
        let find = |name: &String| {
            let host = by_name.get(name).or_else(|| by_name.get(&name.to_ascii_lowercase()));
            host.copied().ok_or_else(|| {
                let (name, example) = (quote(name), quote(&self.hosts[0].name));
                let cause = format!("has no host {name}: its hosts have names like {example}");
                Error::new(&self.origin, None, cause)
            })
        };
        placement.hosts.iter().map(|host| find(&host.name)).collect()
    }
}
