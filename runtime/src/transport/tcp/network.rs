//! Which addresses and ports a rank listens on.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::time::Duration;

use if_addrs::IfAddr;
use serde::{Deserialize, Serialize};

use super::listener::Listener;
use crate::common::sorting;
use crate::sys;

/// The most addresses that a rank listens on.
const MOST_ADDRESSES: usize = 16;

/// How the ranks of one host use its network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The interfaces to use: names or CIDR blocks, separated by commas.
    pub interface: Option<String>,
    /// The host name, address or interface to use for data. It overrides `interface`.
    pub adapter: Option<String>,
    /// The ports to listen on.
    pub ports: Option<RangeInclusive<u16>>,
    /// How long a silent host is given.
    pub host_timeout: Duration,
}

impl Default for Network {
    fn default() -> Network {
        Network {
            interface: None,
            adapter: None,
            ports: None,
            host_timeout: Duration::from_secs(10),
        }
    }
}

/// Reads `FIRST-LAST`, or one port.
pub fn parse_ports(text: &str) -> Result<RangeInclusive<u16>, String> {
    let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if 0 < first && first <= last => Ok(first..=last),
        _ => Err(format!("`{text}` is not a range of ports from 1 to 65535, such as 40000-40100")),
    }
}

/// An address with the length of its network's prefix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Subnet {
    pub(crate) address: IpAddr,
    prefix: u32,
}

impl Subnet {
    fn parse(text: &str) -> Option<Subnet> {
        let (address, prefix) = text.split_once('/').map_or((text, None), |(a, p)| (a, Some(p)));
        let address: IpAddr = address.parse().ok()?;
        let bits = if address.is_ipv4() { 32 } else { 128 };
        let prefix = prefix.map_or(Ok(bits), str::parse).ok()?;
        (prefix <= bits).then_some(Subnet { address, prefix })
    }

    pub(crate) fn contains(&self, other: IpAddr) -> bool {
        let shared_bits = match (self.address, other) {
            (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
            _ => return false,
        };
        shared_bits >= self.prefix
    }
}

#[derive(Clone, Debug)]
struct Interface {
    name: String,
    subnet: Subnet,
}

fn interfaces() -> io::Result<Vec<Interface>> {
    let describe = |interface: if_addrs::Interface| {
        let prefix = match &interface.addr {
            IfAddr::V4(address) => address.prefixlen,
            // Such an address means nothing without the caller's own name for the link.
            IfAddr::V6(address) if address.ip.is_unicast_link_local() => return None,
            IfAddr::V6(address) => address.prefixlen,
        };
        let subnet = Subnet { address: interface.ip(), prefix: prefix.into() };
        Some(Interface { name: interface.name, subnet })
    };
    Ok(sys::above_stdio(if_addrs::get_if_addrs)?.into_iter().filter_map(describe).collect())
}

impl Network {
    /// This host's subnets that the job may use, IPv4 first.
    pub(crate) fn subnets(&self) -> Result<Vec<Subnet>, String> {
        // Resolving an adapter's name opens files and sockets.
        let _reservation = sys::StdioReservation::new();
        let all = interfaces().map_err(|error| format!("cannot list the interfaces: {error}"))?;
        let mut subnets = self.choose(&all)?;
        sorting::sort_by_key(&mut subnets, |subnet| subnet.address.is_ipv6());
        subnets.truncate(MOST_ADDRESSES);
        Ok(subnets)
    }

    fn choose(&self, all: &[Interface]) -> Result<Vec<Subnet>, String> {
        let matching = |wanted: &dyn Fn(&Interface) -> bool| {
            let subnets: Vec<_> = all.iter().filter(|i| wanted(i)).map(|i| i.subnet).collect();
            Some(subnets).filter(|subnets| !subnets.is_empty())
        };
        let none_fits = |what: String| {
            let list =
                all.iter().map(|i| format!("{} {}/{}", i.name, i.subnet.address, i.subnet.prefix));
            format!(
                "no interface fits {what}; this host has {}",
                list.collect::<Vec<_>>().join(", ")
            )
        };
        if let Some(adapter) = &self.adapter {
            if let Some(subnets) = matching(&|interface| interface.is(adapter)) {
                return Ok(subnets);
            }
            let resolved = (adapter.as_str(), 0).to_socket_addrs().into_iter().flatten();
            let resolved: Vec<IpAddr> = resolved.map(|address| address.ip()).collect();
            // Debian resolves a host's own name to 127.0.1.1, which says nothing about the network.
            if resolved.is_empty() || !resolved.iter().all(IpAddr::is_loopback) {
                return matching(&|interface| resolved.contains(&interface.subnet.address))
                    .ok_or_else(|| none_fits(format!("adapter({adapter})")));
            }
        }
        match &self.interface {
            Some(list) => {
                matching(&|interface| list.split(',').any(|word| interface.is(word.trim())))
                    .ok_or_else(|| none_fits(format!("`--interface {list}`")))
            }
            None => matching(&|interface| !interface.subnet.address.is_loopback())
                .or_else(|| matching(&|_| true))
                .ok_or_else(|| "this host has no network address".to_owned()),
        }
    }

    /// Listens on each of `addresses` that can be bound: one may be configured and not yet usable.
    pub(crate) fn listen(
        &self,
        addresses: &[IpAddr],
        ranks_here: usize,
    ) -> Result<Vec<Listener>, String> {
        let mut listeners = Vec::new();
        let mut unusable = String::new();
        for &address in addresses {
            match self.listen_on(address, ranks_here)? {
                Ok(listener) => listeners.push(listener),
                Err(error) => unusable = format!("cannot listen on {address}: {error}"),
            }
        }
        if listeners.is_empty() { Err(unusable) } else { Ok(listeners) }
    }

    /// The outer error is a lack of ports, and the inner one a fault of this address alone.
    fn listen_on(
        &self,
        address: IpAddr,
        ranks_here: usize,
    ) -> Result<io::Result<Listener>, String> {
        let Some(ports) = &self.ports else {
            return Ok(Listener::bind(SocketAddr::new(address, 0)));
        };
        let shortage = |problem: &str| {
            format!(
                "`--ports {}-{}` {problem}: {ranks_here} are needed, one for each rank on this host",
                ports.start(),
                ports.end()
            )
        };
        if ports.len() < ranks_here {
            return Err(shortage(&format!("is too narrow with {}", ports.len())));
        }
        let is_taken = |error: &io::Error| error.kind() == ErrorKind::AddrInUse;
        let mut attempts = ports.clone().map(|port| Listener::bind(SocketAddr::new(address, port)));
        let bound = attempts.find(|attempt| !attempt.as_ref().is_err_and(is_taken));
        bound.ok_or_else(|| shortage("has too few free ports"))
    }
}

impl Interface {
    fn is(&self, word: &str) -> bool {
        self.name == word
            || Subnet::parse(word).is_some_and(|net| net.contains(self.subnet.address))
    }
}
