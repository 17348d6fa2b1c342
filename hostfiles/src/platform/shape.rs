//! Rings, switches, tori and fat trees, written as platform files.

use super::{MAX_HOSTS, units, wiring};
use crate::error::quote;
use crate::{Error, Result};

/// A network of hosts `host-0`, `host-1`, …, whose links are identical and full duplex.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    kind: String,
    /// A cluster's `topology` and `topo_parameters`.
    topology: Option<(&'static str, String)>,
    hosts: usize,
    bandwidth: String,
    latency: String,
}

impl Shape {
    /// The kinds, each with the form of its size and an example of that.
    pub const KINDS: [(&str, &str, &str); 4] = [
        ("ring", "HOSTS", "32"),
        ("switch", "HOSTS", "32"),
        ("torus", "LENGTHS", "4x4x2"),
        ("fattree", "CHILDREN", "8x4"),
    ];

    /// The bandwidth and the latency are those of each link, and need their units, as in `100Gbps`
    /// and `1us`.
    pub fn new(kind: &str, size: &str, bandwidth: &str, latency: &str) -> Result<Shape> {
        let shape = || {
            let list = String::from_iter(size.split_whitespace()).replace(['x', 'X', '×'], ",");
            let (hosts, topology) = match kind {
                "ring" | "switch" => (list.parse().unwrap_or(0), None),
                "torus" => (wiring::torus(&list)?.hosts(), Some(("TORUS", list))),
                "fattree" => {
                    let list = if list.contains(';') { list } else { full_bisection(&list) };
                    (wiring::fat_tree(&list)?.hosts(), Some(("FAT_TREE", list)))
                }
                _ => return Err(format!("{} is not ring, switch, torus or fattree", quote(kind))),
            };
            if !(1..=MAX_HOSTS).contains(&hosts) {
                return Err(format!("the number of hosts must be 1 to {MAX_HOSTS}"));
            }
            units::bandwidth(bandwidth)?;
            units::latency(latency)?;
            Ok(Shape {
                kind: kind.to_owned(),
                topology,
                hosts,
                bandwidth: simgrid_spelling(bandwidth)?,
                latency: simgrid_spelling(latency)?,
            })
        };
        shape().map_err(|cause| {
            Error::new(&format!("{kind}:{size},{bandwidth},{latency}"), None, cause)
        })
    }

    /// `None` if the text does not begin with a kind and a colon.
    pub(super) fn from_short_form(text: &str) -> Option<Result<Shape>> {
        let (kind, rest) = text.split_once(':')?;
        let (_, form, example) = Shape::KINDS.into_iter().find(|known| known.0 == kind)?;
        Some(match Vec::from_iter(rest.rsplitn(3, ','))[..] {
            [latency, bandwidth, size] => Shape::new(kind, size, bandwidth, latency),
            _ => {
                let form =
                    format!("{kind}:{form},BANDWIDTH,LATENCY, such as {kind}:{example},1Gbps,50us");
                Err(Error::new(text, None, format!("expected {form}")))
            }
        })
    }

    /// A name for its files, such as `ring-32`.
    pub fn name(&self) -> String {
        format!("{}-{}", self.kind, self.hosts)
    }

    /// Its host file.
    pub fn hostfile(&self) -> String {
        (0..self.hosts).map(|host| format!("host-{host}\n")).collect()
    }

    /// Its platform file.
    pub fn xml(&self) -> String {
        let body = if self.kind == "ring" { self.ring_xml() } else { self.cluster_xml() };
        format!(
            "<?xml version='1.0'?>\n\
             <!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n\
             <platform version=\"4.1\">\n{body}</platform>\n"
        )
    }

    fn ring_xml(&self) -> String {
        let Shape { hosts, bandwidth, latency, .. } = self;
        let links = if *hosts > 2 { *hosts } else { hosts - 1 };
        let mut lines = vec![r#"<zone id="ring" routing="Floyd">"#.to_owned()];
        lines.extend((0..*hosts).map(|host| format!(r#"  <host id="host-{host}" speed="1Gf"/>"#)));
        let attributes =
            format!(r#"bandwidth="{bandwidth}" latency="{latency}" sharing_policy="SPLITDUPLEX""#);
        lines.extend((0..links).map(|link| format!(r#"  <link id="link-{link}" {attributes}/>"#)));
        lines.extend((0..links).map(|link| {
            let hop = format!(r#"<link_ctn id="link-{link}" direction="UP"/>"#);
            format!(r#"  <route src="host-{link}" dst="host-{}">{hop}</route>"#, (link + 1) % hosts)
        }));
        lines.push("</zone>".to_owned());
        lines.iter().map(|line| format!("  {line}\n")).collect()
    }

    fn cluster_xml(&self) -> String {
        let Shape { kind, hosts, bandwidth, latency, .. } = self;
        let names = format!(r#"prefix="host-" suffix="" radical="0-{}""#, hosts - 1);
        let links = format!(r#"bw="{bandwidth}" lat="{latency}" sharing_policy="SPLITDUPLEX""#);
        let topology = self.topology.as_ref().map_or(String::new(), |(name, parameters)| {
            format!(r#" topology="{name}" topo_parameters="{parameters}""#)
        });
        format!("  <cluster id=\"{kind}\" {names} speed=\"1Gf\" {links}{topology}/>\n")
    }
}

/// The fat tree whose switches have so many `children`, and as many links up as down.
fn full_bisection(children: &str) -> String {
    let children = Vec::from_iter(children.split(','));
    let levels = children.len();
    let parents = [&["1"], &children[..levels - 1]].concat();
    format!("{levels};{};{};{}", children.join(","), parents.join(","), vec!["1"; levels].join(","))
}

/// A valid quantity, in the one spelling that SimGrid takes.
fn simgrid_spelling(quantity: &str) -> Result<String, String> {
    let text: String = quantity.split_whitespace().collect();
    if !text.ends_with(char::is_alphabetic) {
        return Err(format!("{} needs a unit, as in 100Mbps or 50us", quote(quantity)));
    }
    Ok(text.replace(['µ', 'μ'], "u").replace("Kb", "kb").replace("KB", "kB").replace("ki", "Ki"))
}
