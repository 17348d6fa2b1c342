//! `<cluster>`: identical hosts, each with a link to one switch, whose backbone may be a link too.

use std::collections::HashSet;

use super::element::XmlElement;
use super::zone::SharingPolicy;
use super::{MAX_HOSTS, Platform, PlatformRoute, Routing, units};
use crate::Result;
use crate::error::quote;

#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "id", "prefix", "suffix", "radical", "speed", "power", "core", "router_id", "topology",
    "bw", "lat", "sharing_policy", "bb_bw", "bb_lat", "bb_sharing_policy",
    "limiter_link", "loopback_bw", "loopback_lat",
];

pub(super) fn read(cluster: XmlElement<'_>, platform: &mut Platform) -> Result<()> {
    cluster.choice("topology", &[("FLAT", ())])?;
    cluster.allow(ATTRIBUTES)?;
    cluster.allow_only_properties()?;
    let prefix = cluster.value("prefix", Some(""), printable)?;
    let suffix = cluster.value("suffix", Some(""), printable)?;
    let numbers = cluster.value("radical", None, radical)?;
    platform.hosts = numbers.iter().map(|number| format!("{prefix}{number}{suffix}")).collect();

    let latency = |attribute| cluster.value(attribute, Some("0"), units::latency);
    let bandwidth = |attribute| match cluster.optional(attribute) {
        None | Some("") => Ok(None),
        Some(_) => cluster.value(attribute, None, units::bandwidth).map(Some),
    };
    let shared = ("SHARED", SharingPolicy::Shared);
    let fat = ("FATPIPE", SharingPolicy::FatPipe);
    let duplex = |name| (name, SharingPolicy::SplitDuplex);
    let sharing = cluster
        .choice("sharing_policy", &[duplex("SPLITDUPLEX"), duplex("FULLDUPLEX"), shared, fat])?;
    let own_bandwidth = cluster.value("bw", None, units::bandwidth)?;
    let own_latency = latency("lat")?;
    let limit = bandwidth("limiter_link")?;
    let loopback = bandwidth("loopback_bw")?;
    let loopback_latency = latency("loopback_lat")?;
    let backbone_latency = latency("bb_lat")?;
    let backbone_sharing = cluster.choice("bb_sharing_policy", &[shared, fat])?;
    let backbone = match bandwidth("bb_bw")? {
        Some(bandwidth) => {
            Some(platform.add_link(bandwidth, backbone_latency, backbone_sharing).up)
        }
        None if backbone_latency > 0.0 => {
            Some(platform.add_link(f64::INFINITY, backbone_latency, SharingPolicy::FatPipe).up)
        }
        None => None,
    };

    let switch = numbers.len();
    platform.routing = Routing::Through(switch);
    for host in 0..switch {
        let own = platform.add_link(own_bandwidth, own_latency, sharing);
        let limiter = limit.map(|limit| platform.add_link(limit, 0.0, SharingPolicy::Shared).up);
        let up: Vec<usize> = [limiter, Some(own.up), backbone].into_iter().flatten().collect();
        let down = [Some(own.down), limiter].into_iter().flatten().collect();
        // Without a loopback link, SimGrid takes a host's own traffic to the switch and back.
        let back = match loopback {
            Some(bandwidth) => {
                vec![platform.add_link(bandwidth, loopback_latency, SharingPolicy::FatPipe).up]
            }
            None if own.down == own.up => up.clone(),
            None => [&up[..], &[own.down]].concat(),
        };
        platform.routes.extend([
            PlatformRoute { from: host, to: switch, links: up },
            PlatformRoute { from: switch, to: host, links: down },
            PlatformRoute { from: host, to: host, links: back },
        ]);
    }
    Ok(())
}

/// Accepts a host's name, or a part of it, if it is safe to print on a terminal.
pub(super) fn printable(text: &str) -> Result<String, String> {
    if text.len() > 253 || text.contains(char::is_control) {
        return Err(format!("{} is too long for a name, or holds control characters", quote(text)));
    }
    Ok(text.to_owned())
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
