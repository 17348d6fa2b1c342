//! `<cluster>`: identical hosts around one switch, or in a torus, a fat tree or a dragonfly.

use std::collections::HashSet;

use superstep_routing::{Cluster, ClusterLinks, Routing, Spoke};

use super::builder::{Builder, SharingPolicy, too_many_links};
use super::element::XmlElement;
use super::{MAX_HOSTS, MAX_LINKS, units, wiring};
use crate::Result;
use crate::error::quote;

#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "id", "prefix", "suffix", "radical", "speed", "power", "core", "router_id",
    "topology", "topo_parameters", "bw", "lat", "sharing_policy", "bb_bw", "bb_lat",
    "bb_sharing_policy", "limiter_link", "loopback_bw", "loopback_lat",
];

const TOPOLOGIES: [(&str, Option<wiring::Parser>); 4] = [
    ("FLAT", None),
    ("TORUS", Some(wiring::torus)),
    ("FAT_TREE", Some(wiring::fat_tree)),
    ("DRAGONFLY", Some(wiring::dragonfly)),
];

pub(super) fn read(cluster: XmlElement<'_>, parent: usize, builder: &mut Builder) -> Result<()> {
    cluster.allow(ATTRIBUTES)?;
    builder.ignore_children(cluster)?;
    let (names, parts) = (host_names(cluster)?, parts(cluster)?);
    let wiring = cluster.choice("topology", &TOPOLOGIES)?;
    let wiring = wiring.map(|parse| cluster.value("topo_parameters", None, parse)).transpose()?;
    let (listed, needed) = (names.len(), wiring.as_ref().map_or(names.len(), |it| it.hosts()));
    if listed < needed {
        return Err(cluster.error(format!("has {listed} hosts in `radical`, but needs {needed}")));
    }
    let zone = builder.add_zone(cluster, Some(parent), Routing::Full)?;
    for name in names.into_iter().take(needed) {
        builder.add_host(cluster, zone, name)?;
    }
    builder.network.zones[zone].routing = match wiring {
        None => Routing::Star(star(cluster, zone, parts, builder)?),
        Some(wiring) => Cluster::new(wiring, parts, &mut builder.network.links, MAX_LINKS)
            .map(Routing::Cluster)
            .ok_or_else(|| too_many_links(cluster))?,
    };
    Ok(())
}

pub(super) fn host_names(element: XmlElement<'_>) -> Result<Vec<String>> {
    let prefix = element.value("prefix", Some(""), units::name)?;
    let suffix = element.value("suffix", Some(""), units::name)?;
    let numbers = element.value("radical", None, radical)?;
    Ok(numbers.iter().map(|number| format!("{prefix}{number}{suffix}")).collect())
}

fn bandwidth(cluster: XmlElement<'_>, attribute: &str) -> Result<Option<f64>> {
    match cluster.optional(attribute) {
        None | Some("") => Ok(None),
        Some(_) => cluster.value(attribute, None, units::bandwidth).map(Some),
    }
}

fn latency(cluster: XmlElement<'_>, attribute: &str) -> Result<f64> {
    cluster.value(
        attribute,
        Some(""),
        |text| if text.is_empty() { Ok(0.0) } else { units::latency(text) },
    )
}

fn parts(cluster: XmlElement<'_>) -> Result<ClusterLinks> {
    let mut policies = SharingPolicy::NAMES;
    policies.rotate_left(1);
    let policy = cluster.choice("sharing_policy", &policies)?;
    let loopback_latency = latency(cluster, "loopback_lat")?;
    Ok(ClusterLinks {
        cable: policy.link(cluster.value("bw", None, units::bandwidth)?, latency(cluster, "lat")?),
        is_duplex: policy == SharingPolicy::SplitDuplex,
        limiter: bandwidth(cluster, "limiter_link")?.map(|it| SharingPolicy::Shared.link(it, 0.0)),
        loopback: bandwidth(cluster, "loopback_bw")?
            .map(|bandwidth| SharingPolicy::FatPipe.link(bandwidth, loopback_latency)),
    })
}

/// The spokes of the zone's hosts, and then of a router that stands for the switch.
fn star(
    cluster: XmlElement<'_>,
    zone: usize,
    parts: ClusterLinks,
    builder: &mut Builder,
) -> Result<Vec<Spoke>> {
    let text = |attribute| cluster.optional(attribute).unwrap_or_default();
    let policies = [("SHARED", SharingPolicy::Shared), ("FATPIPE", SharingPolicy::FatPipe)];
    let (policy, latency) =
        (cluster.choice("bb_sharing_policy", &policies)?, latency(cluster, "bb_lat")?);
    let backbone = match bandwidth(cluster, "bb_bw")? {
        Some(bandwidth) => Some(policy.link(bandwidth, latency)),
        None => (latency > 0.0).then(|| SharingPolicy::FatPipe.link(f64::INFINITY, latency)),
    };
    let backbone = backbone.map(|link| builder.add_link(link, false));
    if let Some(backbone) = backbone {
        builder.name_link(cluster, &format!("{}_backbone", text("id")), backbone)?;
    }
    let backbone = backbone.map(|link| link.up);
    let mut spokes = Vec::new();
    for _ in 0..builder.size_of(zone) {
        let own = builder.add_link(parts.cable, parts.is_duplex);
        let [limiter, loopback] =
            [parts.limiter, parts.loopback].map(|link| Some(builder.add_link(link?, false).up));
        let up = [limiter, Some(own.up), backbone].into_iter().flatten().collect();
        let down = [backbone, Some(own.down), limiter].into_iter().flatten().collect();
        spokes.push(Spoke { up, down, loopback });
    }
    let router = match text("router_id") {
        "" => format!("{}{}_router{}", text("prefix"), text("id"), text("suffix")),
        id => id.to_owned(),
    };
    builder.add_node(cluster, zone, &router)?;
    spokes.push(Spoke::default());
    Ok(spokes)
}

/// The numbers of a list such as `0-15,20`.
fn radical(text: &str) -> Result<Vec<u32>, String> {
    let mut numbers = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (Ok(first), Ok(last)) = (first.trim().parse::<u32>(), last.trim().parse::<u32>())
        else {
            return Err(format!("{} is not a number or a range", quote(range)));
        };
        if first > last {
            return Err(format!("the range {} descends", quote(range)));
        }
        if (last - first) as usize >= MAX_HOSTS - numbers.len() {
            return Err(format!("more than {MAX_HOSTS} hosts"));
        }
        numbers.extend(first..=last);
    }
    let mut seen = HashSet::new();
    match numbers.iter().find(|&number| !seen.insert(number)) {
        Some(twice) => Err(format!("{twice} is listed twice")),
        None => Ok(numbers),
    }
}
