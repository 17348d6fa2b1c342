//! A platform's one zone: its hosts, routers, links and routes.

use std::collections::{HashMap, HashSet};

use super::element::XmlElement;
use super::{MAX_HOSTS, Platform, PlatformLink, PlatformRoute, Routing, cluster, units};
use crate::Result;
use crate::error::quote;

const MAX_IGNORED: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SharingPolicy {
    Shared,
    SplitDuplex,
    FatPipe,
}

/// The indices of a link's two directions, which are equal unless it is full duplex.
#[derive(Clone, Copy)]
pub(super) struct Directions {
    pub(super) up: usize,
    pub(super) down: usize,
}

impl Platform {
    pub(super) fn add_link(
        &mut self,
        bandwidth: f64,
        latency: f64,
        sharing: SharingPolicy,
    ) -> Directions {
        let link = PlatformLink { bandwidth, latency, shared: sharing != SharingPolicy::FatPipe };
        let up = self.links.len();
        self.links.push(link);
        if sharing == SharingPolicy::SplitDuplex {
            self.links.push(link);
        }
        Directions { up, down: self.links.len() - 1 }
    }

    fn ignore(&mut self, element: XmlElement<'_>, why: impl FnOnce() -> String) {
        if self.ignored.len() < MAX_IGNORED {
            self.ignored.push(element.error(why()));
        }
    }
}

pub(super) fn platform(root: XmlElement<'_>) -> Result<Platform> {
    if root.name() != "platform" {
        return Err(root.error("is not <platform>: this is no SimGrid platform file"));
    }
    root.allow(&["version"])?;
    // Before version 3, bare numbers were in megabytes.
    root.choice("version", &[("4.1", ()), ("4", ()), ("4.0", ()), ("3", ())])?;
    let mut platform = Platform { origin: root.origin.to_owned(), ..Platform::default() };
    for setting in root.children().filter(|c| c.name() == "config").flat_map(XmlElement::children) {
        let id = setting.optional("id").unwrap_or_default();
        platform.ignore(setting, || format!("{} configures SimGrid, and is ignored", quote(id)));
    }
    let innermost = innermost(root)?;
    match innermost.name() {
        "cluster" => cluster::read(innermost, &mut platform)?,
        "zone" | "AS" => read(innermost, &mut platform)?,
        _ => {}
    }
    if platform.hosts.is_empty() {
        return Err(innermost.error("has no hosts"));
    }
    Ok(platform)
}

/// Descends through zones that only wrap another zone or a cluster.
fn innermost(outer: XmlElement<'_>) -> Result<XmlElement<'_>> {
    let is_root = outer.name() == "platform";
    let is_ignored =
        |child: &XmlElement<'_>| child.name() == if is_root { "config" } else { "prop" };
    let is_zone = |child: &XmlElement<'_>| matches!(child.name(), "zone" | "AS" | "cluster");
    let mut children = outer.children().filter(|child| !is_ignored(child));
    match (children.next(), children.next()) {
        (Some(only), None) if only.name() == "cluster" => Ok(only),
        (Some(only), None) if is_zone(&only) => innermost(only),
        (Some(first), _) if is_root && !is_zone(&first) => Err(first.unsupported()),
        (Some(first), Some(second)) if is_zone(&first) => Err(beside_another(second)),
        _ => Ok(outer),
    }
}

fn beside_another(element: XmlElement<'_>) -> crate::Error {
    element.error("is not supported here: a platform must be one zone or one cluster")
}

fn read(zone: XmlElement<'_>, platform: &mut Platform) -> Result<()> {
    zone.allow(&["id", "routing"])?;
    zone.required("routing")?;
    let shortest = ["Floyd", "Dijkstra", "DijkstraCache"].map(|name| (name, Routing::Shortest));
    platform.routing =
        zone.choice("routing", &[&[("Full", Routing::Full)], &shortest[..]].concat())?;

    let mut names = ZoneIds::default();
    let named = |name| zone.children().filter(move |child| child.name() == name);
    for child in zone.children() {
        match child.name() {
            "host" | "router" | "route" | "prop" => {}
            "link" => names.link(child, platform)?,
            "zone" | "AS" | "cluster" => return Err(beside_another(child)),
            _ => return Err(child.unsupported()),
        }
    }
    for host in named("host") {
        host.allow(&["id", "speed", "power", "core", "pstate", "coordinates"])?;
        for child in host.children().filter(|child| child.name() != "prop") {
            match child.name() {
                "disk" => platform.ignore(child, || "is ignored: disks are not simulated".into()),
                _ => return Err(child.unsupported()),
            }
        }
        if platform.hosts.len() == MAX_HOSTS {
            return Err(host.error(format!("is past the limit of {MAX_HOSTS} hosts")));
        }
        platform.hosts.push(names.node(host)?.to_owned());
    }
    for router in named("router") {
        router.allow(&["id", "coordinates"])?;
        router.allow_only_properties()?;
        names.node(router)?;
    }
    for route in named("route") {
        names.route(route, platform)?;
    }
    Ok(())
}

#[derive(Default)]
struct ZoneIds<'a> {
    nodes: HashMap<&'a str, usize>,
    links: HashMap<&'a str, Directions>,
    routed: HashSet<(usize, usize)>,
}

impl<'a> ZoneIds<'a> {
    fn node(&mut self, element: XmlElement<'a>) -> Result<&'a str> {
        let id = element.required("id")?;
        element.value("id", None, cluster::printable)?;
        match self.nodes.insert(id, self.nodes.len()) {
            Some(_) => Err(element.error(format!("repeats the id {}", quote(id)))),
            None => Ok(id),
        }
    }

    fn link(&mut self, link: XmlElement<'a>, platform: &mut Platform) -> Result<()> {
        link.allow(&["id", "bandwidth", "latency", "sharing_policy"])?;
        link.allow_only_properties()?;
        let policies = [
            ("SHARED", SharingPolicy::Shared),
            ("SPLITDUPLEX", SharingPolicy::SplitDuplex),
            ("FULLDUPLEX", SharingPolicy::SplitDuplex),
            ("FATPIPE", SharingPolicy::FatPipe),
        ];
        let directions = platform.add_link(
            link.value("bandwidth", None, units::bandwidth)?,
            link.value("latency", Some("0"), units::latency)?,
            link.choice("sharing_policy", &policies)?,
        );
        let id = link.required("id")?;
        match self.links.insert(id, directions) {
            Some(_) => Err(link.error(format!("repeats the id {}", quote(id)))),
            None => Ok(()),
        }
    }

    fn route(&mut self, route: XmlElement<'a>, platform: &mut Platform) -> Result<()> {
        route.allow(&["src", "dst", "symmetrical"])?;
        let node = |id: &str| {
            self.nodes.get(id).copied().ok_or_else(|| format!("no host has the id {}", quote(id)))
        };
        let from = route.value("src", None, node)?;
        let to = route.value("dst", None, node)?;
        let hops = route.children().map(|hop| self.hop(hop)).collect::<Result<Vec<_>>>()?;
        if hops.is_empty() {
            return Err(route.error("has no <link_ctn>"));
        }
        let mut routes =
            vec![PlatformRoute { from, to, links: hops.iter().map(|hop| hop.up).collect() }];
        if route.choice("symmetrical", &[("YES", true), ("NO", false)])? && from != to {
            let links = hops.iter().rev().map(|hop| hop.down).collect();
            routes.push(PlatformRoute { from: to, to: from, links });
        }
        for new in routes {
            if !self.routed.insert((new.from, new.to)) {
                let hint = "a route also goes back unless it has symmetrical=\"NO\"";
                return Err(route.error(format!("joins hosts that have a route already: {hint}")));
            }
            platform.routes.push(new);
        }
        Ok(())
    }

    /// The link that a route takes on its way there (`up`) and on its way back.
    fn hop(&self, hop: XmlElement<'a>) -> Result<Directions> {
        if hop.name() != "link_ctn" {
            return Err(hop.unsupported());
        }
        hop.allow(&["id", "direction"])?;
        let id = hop.required("id")?;
        let half = |suffix| self.links.get(id.strip_suffix(suffix)?).filter(|l| l.up != l.down);
        let Directions { up, down } = match (self.links.get(id), half("_UP"), half("_DOWN")) {
            (Some(&link), ..) => link,
            (_, Some(link), _) => Directions { up: link.up, down: link.up },
            (.., Some(link)) => Directions { up: link.down, down: link.down },
            _ => return Err(hop.error(format!("names {}, which is no link", quote(id)))),
        };
        match hop
            .choice("direction", &[("NONE", None), ("UP", Some(true)), ("DOWN", Some(false))])?
        {
            None if up != down => Err(hop.error("needs direction=\"UP\" or \"DOWN\" on this link")),
            Some(false) => Ok(Directions { up: down, down: up }),
            _ => Ok(Directions { up, down }),
        }
    }
}
