//! `<route>`, `<zoneRoute>` and their bypasses.

use std::collections::HashSet;

use superstep_routing::{Member, Route};

use super::builder::{Builder, Directions};
use super::element::XmlElement;
use crate::Result;
use crate::error::quote;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum List {
    Routes,
    NodeBypasses,
    ZoneBypasses,
}

/// Adds each element to its zone.
pub(super) fn read(elements: &[(usize, XmlElement<'_>)], builder: &mut Builder) -> Result<()> {
    let mut known = HashSet::new();
    for &(zone, element) in elements {
        let (list, has_gateways) = match element.name() {
            "route" => (List::Routes, false),
            "zoneRoute" | "ASroute" => (List::Routes, true),
            "bypassRoute" => (List::NodeBypasses, false),
            _ => (List::ZoneBypasses, true),
        };
        let attributes = ["src", "dst", "symmetrical", "gw_src", "gw_dst"];
        element.allow(&attributes[..if has_gateways { 5 } else { 3 }])?;
        let end = |attribute| match has_gateways {
            true => zone_end(element, attribute, zone, list, builder),
            false => node_end(element, attribute, zone, list, builder),
        };
        let ((from, first), (to, last)) = (end("src")?, end("dst")?);
        let hops = element.children().map(|it| hop(it, builder)).collect::<Result<Vec<_>>>()?;
        if hops.is_empty() {
            return Err(element.error("has no <link_ctn>"));
        }
        let links = hops.iter().map(|hop| hop.up).collect();
        let mut routes = vec![Route { from, to, ends: [first, last], links }];
        let goes_back = list == List::Routes && from != to;
        if element.choice("symmetrical", &[("YES", true), ("NO", false)])? && goes_back {
            let links = hops.iter().rev().map(|hop| hop.down).collect();
            routes.push(Route { from: to, to: from, ends: [last, first], links });
        }
        if !routes.iter().all(|route| known.insert((zone, list, route.from, route.to))) {
            let hint = "a route also goes back unless it has symmetrical=\"NO\"";
            return Err(element.error(format!("joins ends that have a route already: {hint}")));
        }
        let zone = &mut builder.network.zones[zone];
        match list {
            List::Routes => zone.routes.extend(routes),
            List::NodeBypasses => zone.node_bypasses.extend(routes),
            List::ZoneBypasses => zone.zone_bypasses.extend(routes),
        }
    }
    Ok(())
}

/// What `list` calls the node that `attribute` names, and that node.
fn node_end(
    route: XmlElement<'_>,
    attribute: &str,
    zone: usize,
    list: List,
    builder: &Builder,
) -> Result<(usize, usize)> {
    route.value(attribute, None, |id| {
        let node = builder.nodes.get(id).map(|&node| (node, builder.network.nodes[node]));
        match node.filter(|(_, member)| member.zone == zone) {
            Some((node, member)) if list == List::Routes => Ok((member.position, node)),
            Some((node, _)) => Ok((node, node)),
            None => Err(format!("no host or router of this zone has the id {}", quote(id))),
        }
    })
}

/// What `list` calls the zone that `attribute` names, and its gateway.
fn zone_end(
    route: XmlElement<'_>,
    attribute: &str,
    outer: usize,
    list: List,
    builder: &Builder,
) -> Result<(usize, usize)> {
    let (network, name) = (&builder.network, route.required(attribute)?);
    if list == List::Routes && !builder.zones.contains_key(name) && builder.nodes.contains_key(name)
    {
        return node_end(route, attribute, outer, list, builder);
    }
    let (zone, end) = route.value(attribute, None, |id| {
        let place = |&zone: &usize| match network.zones[zone].parent? {
            _ if list == List::ZoneBypasses => Some((zone, zone)),
            Member { zone: parent, position } => (parent == outer).then_some((zone, position)),
        };
        let found = builder.zones.get(id).and_then(place);
        found.ok_or_else(|| format!("no zone within this one has the id {}", quote(id)))
    })?;
    route.value(&format!("gw_{attribute}"), None, |id| {
        let is_inside = |&&node: &&usize| network.ancestry(node).any(|member| member.zone == zone);
        let gateway = builder.nodes.get(id).filter(is_inside).map(|&node| (end, node));
        gateway
            .ok_or_else(|| format!("no host or router in {} has the id {}", quote(name), quote(id)))
    })
}

/// The link that a route takes on its way there (`up`) and on its way back.
fn hop(hop: XmlElement<'_>, builder: &Builder) -> Result<Directions> {
    if hop.name() != "link_ctn" {
        return Err(hop.unsupported());
    }
    hop.allow(&["id", "direction"])?;
    let Directions { up, down } = hop.value("id", None, |id| builder.link(id))?;
    match hop.choice("direction", &[("NONE", None), ("UP", Some(true)), ("DOWN", Some(false))])? {
        None if up != down => Err(hop.error("needs direction=\"UP\" or \"DOWN\" on this link")),
        Some(false) => Ok(Directions { up: down, down: up }),
        _ => Ok(Directions { up, down }),
    }
}
