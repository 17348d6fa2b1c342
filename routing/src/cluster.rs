//! Clusters whose cables follow a rule, so that no route needs to be listed.

use serde::{Deserialize, Serialize};

use crate::{Dragonfly, FatTree, Link, Torus};

/// The rule. Each numbers its cables and its devices, of which the hosts come first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Wiring {
    Torus(Torus),
    FatTree(FatTree),
    Dragonfly(Dragonfly),
}

/// What a path passes.
pub(crate) enum Hop {
    Cable { number: usize, is_up: bool },
    Device(usize),
}

/// What a cluster is made of.
#[derive(Clone, Copy)]
pub struct ClusterLinks {
    /// Each cable.
    pub cable: Link,
    /// Whether a cable is a link for each direction.
    pub is_duplex: bool,
    /// What all traffic through a host or a switch shares.
    pub limiter: Option<Link>,
    /// From each host to itself.
    pub loopback: Option<Link>,
}

/// A wiring, and the first link of each kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    wiring: Wiring,
    is_duplex: bool,
    cables: usize,
    limiters: Option<usize>,
    loopbacks: Option<usize>,
}

/// A product that stops at `usize::MAX`, so that any size can be checked against a limit.
pub(crate) fn product(factors: impl IntoIterator<Item = usize>) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul)
}

pub(crate) fn sum(terms: impl IntoIterator<Item = usize>) -> usize {
    terms.into_iter().fold(0, usize::saturating_add)
}

impl Wiring {
    /// How many hosts it has.
    pub fn hosts(&self) -> usize {
        match self {
            Wiring::Torus(torus) => torus.hosts(),
            Wiring::FatTree(tree) => tree.width(0),
            Wiring::Dragonfly(dragonfly) => dragonfly.hosts(),
        }
    }

    fn devices(&self) -> usize {
        match self {
            Wiring::Torus(torus) => torus.hosts(),
            Wiring::FatTree(tree) => tree.devices_below(tree.0.len() + 1),
            Wiring::Dragonfly(dragonfly) => sum([dragonfly.hosts(), dragonfly.routers()]),
        }
    }

    /// Its cables, as so many in a row that are bundles of so many.
    fn bundles(&self) -> Vec<(usize, usize)> {
        match self {
            Wiring::Torus(torus) => vec![(product([torus.hosts(), torus.0.len()]), 1)],
            Wiring::FatTree(tree) => vec![(tree.cables_below(tree.0.len()), 1)],
            Wiring::Dragonfly(dragonfly) => dragonfly.bundles().to_vec(),
        }
    }
}

impl Cluster {
    /// Adds the cluster's links to `links`. `None` if those would then be more than `most`.
    pub fn new(
        wiring: Wiring,
        parts: ClusterLinks,
        links: &mut Vec<Link>,
        most: usize,
    ) -> Option<Cluster> {
        let ClusterLinks { cable, is_duplex, limiter, loopback } = parts;
        let mut add = |link, count| {
            let first = links.len();
            (sum([first, count]) <= most).then(|| links.resize(first + count, link))?;
            Some(first)
        };
        let cables = add(cable, 0)?;
        for (count, bundled) in wiring.bundles() {
            let bundle = Link { bandwidth: cable.bandwidth * bundled as f64, ..cable };
            add(bundle, product([count, 1 + usize::from(is_duplex)]))?;
        }
        let mut add_any =
            |link: Option<Link>, count| link.map_or(Some(None), |it| add(it, count).map(Some));
        let limiters = add_any(limiter, wiring.devices())?;
        let loopbacks = add_any(loopback, wiring.hosts())?;
        Some(Cluster { wiring, is_duplex, cables, limiters, loopbacks })
    }

    pub(crate) fn path(&self, from: usize, to: usize, links: &mut Vec<usize>) {
        if let Some(first) = self.loopbacks.filter(|_| from == to) {
            return links.push(first + from);
        }
        let pass = |hop| {
            links.extend(match hop {
                Hop::Cable { number, is_up } if self.is_duplex => {
                    Some(self.cables + 2 * number + usize::from(!is_up))
                }
                Hop::Cable { number, .. } => Some(self.cables + number),
                Hop::Device(number) => self.limiters.map(|first| first + number),
            })
        };
        match &self.wiring {
            Wiring::Torus(torus) => torus.walk(from, to, pass),
            Wiring::FatTree(tree) => tree.walk(from, to, pass),
            Wiring::Dragonfly(dragonfly) => dragonfly.walk(from, to, pass),
        }
    }
}
