//! A platform while it is read, with the ids of all that it has so far. Ids hold for the whole file.

use std::collections::HashMap;

use superstep_routing::{Link, Member, Network, Routing, Zone};

use super::element::XmlElement;
use super::{MAX_HOSTS, MAX_LINKS, Platform, PlatformHost, units};
use crate::error::quote;
use crate::{Error, Result};

/// How many things the note on what is ignored names.
const MAX_IGNORED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SharingPolicy {
    Shared,
    SplitDuplex,
    FatPipe,
}

impl SharingPolicy {
    pub(super) const NAMES: [(&str, SharingPolicy); 4] = [
        ("SHARED", SharingPolicy::Shared),
        ("SPLITDUPLEX", SharingPolicy::SplitDuplex),
        ("FULLDUPLEX", SharingPolicy::SplitDuplex),
        ("FATPIPE", SharingPolicy::FatPipe),
    ];

    pub(super) fn link(self, bandwidth: f64, latency: f64) -> Link {
        Link { bandwidth, latency, shared: self != SharingPolicy::FatPipe }
    }
}

/// The indices of a link's two directions, which are equal unless it is full duplex.
#[derive(Clone, Copy)]
pub(super) struct Directions {
    pub(super) up: usize,
    pub(super) down: usize,
}

#[derive(Default)]
pub(super) struct Builder {
    pub(super) network: Network,
    hosts: Vec<PlatformHost>,
    /// How many members each zone has.
    sizes: Vec<usize>,
    pub(super) nodes: HashMap<String, usize>,
    pub(super) zones: HashMap<String, usize>,
    links: HashMap<String, Directions>,
    /// The first ignored element, and what is ignored.
    ignored: Option<(Error, Vec<String>)>,
}

fn name<T>(ids: &mut HashMap<String, T>, at: XmlElement<'_>, id: &str, value: T) -> Result<()> {
    match ids.insert(id.to_owned(), value) {
        Some(_) => Err(at.error(format!("repeats the id {}", quote(id)))),
        None => Ok(()),
    }
}

pub(super) fn too_many_links(element: XmlElement<'_>) -> Error {
    element.error(format!("is past the limit of {MAX_LINKS} links"))
}

impl Builder {
    fn join(&mut self, zone: usize) -> Member {
        self.sizes[zone] += 1;
        Member { zone, position: self.sizes[zone] - 1 }
    }

    pub(super) fn size_of(&self, zone: usize) -> usize {
        self.sizes[zone]
    }

    /// Only a zone that a route names needs an id.
    pub(super) fn add_zone(
        &mut self,
        element: XmlElement<'_>,
        parent: Option<usize>,
        routing: Routing,
    ) -> Result<usize> {
        let (zone, parent) = (self.sizes.len(), parent.map(|parent| self.join(parent)));
        self.sizes.push(0);
        self.network.zones.push(Zone { parent, routing, ..Zone::default() });
        match element.optional("id") {
            Some(id) => name(&mut self.zones, element, id, zone).map(|()| zone),
            None => Ok(zone),
        }
    }

    pub(super) fn add_node(
        &mut self,
        element: XmlElement<'_>,
        zone: usize,
        id: &str,
    ) -> Result<usize> {
        let (node, member) = (self.network.nodes.len(), self.join(zone));
        self.network.nodes.push(member);
        name(&mut self.nodes, element, id, node).map(|()| node)
    }

    pub(super) fn add_host(
        &mut self,
        element: XmlElement<'_>,
        zone: usize,
        name: String,
    ) -> Result<()> {
        if self.hosts.len() == MAX_HOSTS {
            return Err(element.error(format!("is past the limit of {MAX_HOSTS} hosts")));
        }
        let cores = element.value("core", Some("1"), units::count)?;
        let node = self.add_node(element, zone, &name)?;
        self.hosts.push(PlatformHost { name, node, cores });
        Ok(())
    }

    pub(super) fn add_link(&mut self, link: Link, is_duplex: bool) -> Directions {
        let (links, halves) = (&mut self.network.links, 1 + usize::from(is_duplex));
        links.resize(links.len() + halves, link);
        Directions { up: links.len() - halves, down: links.len() - 1 }
    }

    pub(super) fn name_link(
        &mut self,
        at: XmlElement<'_>,
        id: &str,
        link: Directions,
    ) -> Result<()> {
        name(&mut self.links, at, id, link)
    }

    /// Reads a `<link>` or a `<backbone>`.
    pub(super) fn read_link(&mut self, element: XmlElement<'_>) -> Result<Directions> {
        element.allow(&["id", "bandwidth", "latency", "sharing_policy"])?;
        self.ignore_children(element)?;
        let policy = element.choice("sharing_policy", &SharingPolicy::NAMES)?;
        let link = policy.link(
            element.value("bandwidth", None, units::bandwidth)?,
            element.value("latency", Some("0"), units::latency)?,
        );
        let link = self.add_link(link, policy == SharingPolicy::SplitDuplex);
        self.name_link(element, element.required("id")?, link).map(|()| link)
    }

    /// A link, or with `_UP` or `_DOWN` after its id, one half of it.
    pub(super) fn link(&self, id: &str) -> Result<Directions, String> {
        let whole = |suffix| self.links.get(id.strip_suffix(suffix)?).filter(|it| it.up != it.down);
        match (self.links.get(id), whole("_UP"), whole("_DOWN")) {
            (Some(&link), ..) => Ok(link),
            (_, Some(link), _) => Ok(Directions { up: link.up, down: link.up }),
            (.., Some(link)) => Ok(Directions { up: link.down, down: link.down }),
            _ => Err(format!("no link has the id {}", quote(id))),
        }
    }

    /// Passes over an element that does not bear on the network, and refuses any other.
    pub(super) fn ignore(&mut self, element: XmlElement<'_>) -> Result<()> {
        let what = match element.name() {
            "prop" => "properties",
            "disk" | "storage" | "storage_type" | "mount" => "disks",
            "actor" | "process" => "actors",
            "config" => {
                for setting in element.children() {
                    let id = setting.optional("id").unwrap_or_default();
                    self.note(setting, &format!("SimGrid's setting {}", quote(id)));
                }
                return Ok(());
            }
            "trace" | "trace_connect" => {
                return Err(element.error("is not supported: nothing may change over time"));
            }
            _ => return Err(element.unsupported()),
        };
        self.note(element, what);
        Ok(())
    }

    pub(super) fn ignore_children(&mut self, element: XmlElement<'_>) -> Result<()> {
        element.children().try_for_each(|child| self.ignore(child))
    }

    fn note(&mut self, element: XmlElement<'_>, what: &str) {
        let (_, all) = self.ignored.get_or_insert_with(|| (element.error(""), Vec::new()));
        if all.len() < MAX_IGNORED && !all.iter().any(|known| known == what) {
            all.push(what.to_owned());
        }
    }

    pub(super) fn finish(self, root: XmlElement<'_>) -> Result<Platform> {
        if self.hosts.is_empty() {
            return Err(root.children().last().unwrap_or(root).error("has no hosts"));
        }
        let ignored = self.ignored.map(|(first, all)| {
            Error::new(root.origin, first.line, format!("these are ignored: {}", all.join(", ")))
        });
        Ok(Platform {
            origin: root.origin.to_owned(),
            hosts: self.hosts,
            network: self.network,
            ignored,
        })
    }
}
