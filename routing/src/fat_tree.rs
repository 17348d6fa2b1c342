//! A generalised fat tree, routed upwards by the destination's number ("D mod k").
//!
//! A device's address has a digit for each level. Those of the levels above it say which child it
//! descends from, and the others which parent it is. The first digit varies fastest.

use serde::{Deserialize, Serialize};

use crate::cluster::{Hop, product, sum};

/// Its levels of switches, from the hosts up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FatTree(pub Vec<Level>);

/// How a level of switches is joined to the devices below it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// Of each switch.
    pub children: usize,
    /// Of each device below.
    pub parents: usize,
    /// Between a child and its parent.
    pub cables: usize,
}

impl Level {
    fn up_ports(self) -> usize {
        product([self.parents, self.cables])
    }
}

impl FatTree {
    /// How many values each digit of an address has at `height`, where the hosts are at 0.
    fn radices(&self, height: usize) -> impl DoubleEndedIterator<Item = usize> + ExactSizeIterator {
        let radix = move |(index, level): (usize, &Level)| match index < height {
            true => level.parents,
            false => level.children,
        };
        self.0.iter().enumerate().map(radix)
    }

    pub(crate) fn width(&self, height: usize) -> usize {
        product(self.radices(height))
    }

    pub(crate) fn devices_below(&self, height: usize) -> usize {
        sum((0..height).map(|lower| self.width(lower)))
    }

    pub(crate) fn cables_below(&self, height: usize) -> usize {
        sum((0..height).map(|lower| product([self.width(lower), self.0[lower].up_ports()])))
    }

    fn address_of(&self, mut host: usize) -> Vec<usize> {
        let digit = |radix| {
            let digit = host % radix;
            host /= radix;
            digit
        };
        self.radices(0).map(digit).collect()
    }

    pub(crate) fn walk(&self, from: usize, to: usize, mut pass: impl FnMut(Hop)) {
        let index = |height, address: &[usize]| {
            let digits = self.radices(height).zip(address).rev();
            digits.fold(0, |index, (radix, digit)| index * radix + digit)
        };
        let device =
            |height, at: &[usize]| Hop::Device(self.devices_below(height) + index(height, at));
        let cable = |height: usize, child: &[usize], port, is_up| {
            let first =
                self.cables_below(height) + index(height, child) * self.0[height].up_ports();
            Hop::Cable { number: first + port, is_up }
        };
        let (mut at, goal) = (self.address_of(from), self.address_of(to));
        let top = 1 + at.iter().zip(&goal).rposition(|(one, other)| one != other).unwrap_or(0);
        let mut choice = to;
        for (height, level) in self.0[..top].iter().enumerate() {
            let port = choice % level.up_ports();
            pass(device(height, &at));
            pass(cable(height, &at, port, true));
            (at[height], choice) = (port % level.parents, choice / level.parents);
        }
        let mut last_port = None;
        for (height, level) in self.0[..top].iter().enumerate().rev() {
            // Of parallel cables the source picks one. But SimGrid first looks among the ports whose
            // numbers are above that of the port which it has just taken.
            let port = |parallel| parallel * level.children + goal[height];
            let later = last_port.and_then(|last| (0..level.cables).find(|&it| port(it) > last));
            let parallel = later.unwrap_or(from % level.cables);
            last_port = Some(port(parallel));
            pass(device(height + 1, &at));
            let parent = std::mem::replace(&mut at[height], goal[height]);
            pass(cable(height, &at, parallel * level.parents + parent, false));
        }
        pass(Hop::Device(to));
    }
}
