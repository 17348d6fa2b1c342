//! `<platform>` and `<zone>`: their members and links.

use superstep_routing::{Routing, Spoke};

use super::builder::{Builder, SharingPolicy};
use super::element::XmlElement;
use super::{Platform, cluster, routes, units};
use crate::Result;
use crate::error::quote;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Full,
    Floyd,
    Dijkstra,
    Star,
    Unrouted,
}

const KINDS: [(&str, Kind); 6] = [
    ("Full", Kind::Full),
    ("Floyd", Kind::Floyd),
    ("Dijkstra", Kind::Dijkstra),
    ("DijkstraCache", Kind::Dijkstra),
    ("Cluster", Kind::Star),
    ("None", Kind::Unrouted),
];

/// Elements that name others, which may come later in the file, with their zones.
#[derive(Default)]
struct Deferred<'a> {
    routes: Vec<(usize, XmlElement<'a>)>,
    stars: Vec<Star<'a>>,
}

/// A zone with the routing `Cluster`.
struct Star<'a> {
    zone: usize,
    backbone: Option<usize>,
    /// Those of its cabinets' hosts, by position, without the backbone.
    spokes: Vec<(usize, Spoke)>,
    host_links: Vec<XmlElement<'a>>,
}

pub(super) fn platform(root: XmlElement<'_>) -> Result<Platform> {
    if root.name() != "platform" {
        return Err(root.error("is not <platform>: this is no SimGrid platform file"));
    }
    root.allow(&["version"])?;
    // Before version 3, bare numbers were in megabytes.
    root.choice("version", &[("4.1", ()), ("4", ()), ("4.0", ()), ("3", ())])?;
    let (mut builder, mut deferred) = (Builder::default(), Deferred::default());
    let world = builder.add_zone(root, None, Routing::Full)?;
    for child in root.children() {
        match child.name() {
            "zone" | "AS" => read(child, world, &mut builder, &mut deferred)?,
            "cluster" => cluster::read(child, world, &mut builder)?,
            _ => builder.ignore(child)?,
        }
    }
    for star in deferred.stars {
        star.finish(&mut builder)?;
    }
    routes::read(&deferred.routes, &mut builder)?;
    builder.finish(root)
}

fn kind_of(zone: XmlElement<'_>) -> Result<Kind> {
    let mut children = zone.children().filter(|child| child.name() != "prop");
    let is_zone = |child: XmlElement<'_>| matches!(child.name(), "zone" | "AS" | "cluster");
    // One that only wraps another never routes.
    if children.next().is_some_and(is_zone) && children.next().is_none() {
        return Ok(Kind::Unrouted);
    }
    zone.allow(&["id", "routing"])?;
    zone.required("routing")?;
    zone.choice("routing", &KINDS)
}

fn read<'a>(
    element: XmlElement<'a>,
    parent: usize,
    builder: &mut Builder,
    deferred: &mut Deferred<'a>,
) -> Result<()> {
    let kind = kind_of(element)?;
    let routing = match kind {
        Kind::Floyd => Routing::Floyd,
        Kind::Dijkstra => Routing::Dijkstra,
        Kind::Full | Kind::Star | Kind::Unrouted => Routing::Full,
    };
    let zone = builder.add_zone(element, Some(parent), routing)?;
    let mut star = Star { zone, backbone: None, spokes: Vec::new(), host_links: Vec::new() };
    for child in element.children() {
        match (child.name(), kind) {
            ("zone" | "AS", _) => read(child, zone, builder, deferred)?,
            ("cluster", _) => cluster::read(child, zone, builder)?,
            ("link", _) => drop(builder.read_link(child)?),
            ("host", _) => {
                child.allow(&["id", "speed", "power", "core", "pstate", "coordinates"])?;
                builder.ignore_children(child)?;
                builder.add_host(child, zone, child.value("id", None, units::name)?)?;
            }
            ("router", _) => {
                child.allow(&["id", "coordinates"])?;
                builder.ignore_children(child)?;
                builder.add_node(child, zone, &child.value("id", None, units::name)?)?;
            }
            ("backbone", Kind::Star) if star.backbone.is_none() => {
                star.backbone = Some(builder.read_link(child)?.up);
            }
            ("cabinet", Kind::Star) => star.add_cabinet(child, builder)?,
            ("host_link", Kind::Star) => star.host_links.push(child),
            ("route" | "zoneRoute" | "ASroute", Kind::Full | Kind::Floyd | Kind::Dijkstra)
            | ("bypassRoute" | "bypassZoneRoute" | "bypassASroute", _) => {
                deferred.routes.push((zone, child));
            }
            _ => builder.ignore(child)?,
        }
    }
    deferred.stars.extend((kind == Kind::Star).then_some(star));
    Ok(())
}

impl Star<'_> {
    fn add_cabinet(&mut self, cabinet: XmlElement<'_>, builder: &mut Builder) -> Result<()> {
        cabinet.allow(&["id", "prefix", "suffix", "radical", "speed", "power", "bw", "lat"])?;
        let link = SharingPolicy::SplitDuplex.link(
            cabinet.value("bw", None, units::bandwidth)?,
            cabinet.value("lat", Some("0"), units::latency)?,
        );
        for name in cluster::host_names(cabinet)? {
            let own = builder.add_link(link, true);
            let spoke = Spoke { up: vec![own.up], down: vec![own.down], loopback: None };
            self.spokes.push((builder.size_of(self.zone), spoke));
            builder.add_host(cabinet, self.zone, name)?;
        }
        Ok(())
    }

    /// A member without links of its own, such as a router, is the switch itself.
    fn finish(mut self, builder: &mut Builder) -> Result<()> {
        for element in self.host_links {
            element.allow(&["id", "up", "down"])?;
            let member = element.value("id", None, |id| {
                let member = builder.nodes.get(id).map(|&node| builder.network.nodes[node]);
                let member = member.filter(|member| member.zone == self.zone);
                member.ok_or_else(|| format!("no host of this zone has the id {}", quote(id)))
            })?;
            let up = vec![element.value("up", None, |id| builder.link(id))?.up];
            let down = vec![element.value("down", None, |id| builder.link(id))?.down];
            self.spokes.push((member.position, Spoke { up, down, loopback: None }));
        }
        let mut spokes = vec![Spoke::default(); builder.size_of(self.zone)];
        for (position, mut spoke) in self.spokes {
            spoke.up.extend(self.backbone);
            spoke.down.splice(..0, self.backbone);
            spokes[position] = spoke;
        }
        builder.network.zones[self.zone].routing = Routing::Star(spokes);
        Ok(())
    }
}
