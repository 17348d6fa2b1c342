//! Rings and switches, written as platform files.

use super::{MAX_HOSTS, units};
use crate::error::quote;
use crate::{Error, Result};

/// A ring or a switch of hosts `host-0`, `host-1`, …, whose links are identical and full duplex.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    ring: bool,
    hosts: usize,
    bandwidth: String,
    latency: String,
}

impl Shape {
    /// `kind` is `ring` or `switch`. The bandwidth and the latency are those of each link, and need
    /// their units, as in `100Gbps` and `1us`.
    pub fn new(kind: &str, hosts: &str, bandwidth: &str, latency: &str) -> Result<Shape> {
        let shape = || {
            let ring = match kind {
                "ring" => true,
                "switch" => false,
                _ => return Err(format!("{} is neither ring nor switch", quote(kind))),
            };
            let hosts = hosts.trim().parse().ok().filter(|count| (1..=MAX_HOSTS).contains(count));
            let hosts = hosts.ok_or(format!("the number of hosts must be 1 to {MAX_HOSTS}"))?;
            units::bandwidth(bandwidth)?;
            units::latency(latency)?;
            Ok(Shape {
                ring,
                hosts,
                bandwidth: simgrid_spelling(bandwidth)?,
                latency: simgrid_spelling(latency)?,
            })
        };
        shape().map_err(|cause| {
            Error::new(&format!("{kind}:{hosts},{bandwidth},{latency}"), None, cause)
        })
    }

    /// `None` if the text does not begin with `ring:` or `switch:`.
    pub(super) fn from_short_form(text: &str) -> Option<Result<Shape>> {
        let (kind, rest) =
            text.split_once(':').filter(|(kind, _)| ["ring", "switch"].contains(kind))?;
        Some(match rest.split(',').collect::<Vec<_>>()[..] {
            [hosts, bandwidth, latency] => Shape::new(kind, hosts, bandwidth, latency),
            _ => {
                let form = format!("{kind}:HOSTS,BANDWIDTH,LATENCY, such as {kind}:32,1Gbps,50us");
                Err(Error::new(text, None, format!("expected {form}")))
            }
        })
    }

    /// A name for its files, such as `ring-32`.
    pub fn name(&self) -> String {
        format!("{}-{}", if self.ring { "ring" } else { "switch" }, self.hosts)
    }

    /// Its host file.
    pub fn hostfile(&self) -> String {
        (0..self.hosts).map(|host| format!("host-{host}\n")).collect()
    }

    /// Its platform file.
    pub fn xml(&self) -> String {
        let body = if self.ring { self.ring_xml() } else { self.switch_xml() };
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

    fn switch_xml(&self) -> String {
        let Shape { hosts, bandwidth, latency, .. } = self;
        let names = format!(r#"prefix="host-" suffix="" radical="0-{}""#, hosts - 1);
        let links = format!(r#"bw="{bandwidth}" lat="{latency}" sharing_policy="SPLITDUPLEX""#);
        format!("  <cluster id=\"switch\" {names} speed=\"1Gf\" {links}/>\n")
    }
}

/// A valid quantity, in the one spelling that SimGrid takes.
fn simgrid_spelling(quantity: &str) -> Result<String, String> {
    let text: String = quantity.split_whitespace().collect();
    if !text.ends_with(char::is_alphabetic) {
        return Err(format!("{} needs a unit, as in 100Mbps or 50us", quote(quantity)));
    }
    Ok(text.replace(['µ', 'μ'], "u").replace("Kb", "kb").replace("KB", "kB").replace("ki", "Ki"))
}
