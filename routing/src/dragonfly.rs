//! A dragonfly as in Cray's Cascade, with minimal routing.
//!
//! Green cables join all blades of a chassis, black ones the like blades of all chassis in a group, and
//! blue ones all groups. The blue cable to group g is on blade g of the first chassis.

use serde::{Deserialize, Serialize};

use crate::cluster::{Hop, product, sum};

/// Each pair is a count, and how many cables are bundled between two of those. There may be no more
/// groups than blades in a chassis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dragonfly {
    /// In all.
    pub groups: (usize, usize),
    /// In a group.
    pub chassis: (usize, usize),
    /// In a chassis. Each has a router.
    pub blades: (usize, usize),
    /// On a blade.
    pub hosts: usize,
}

#[derive(Clone, Copy, PartialEq)]
struct Blade {
    group: usize,
    chassis: usize,
    slot: usize,
}

fn pairs(count: usize) -> usize {
    product([count, count.saturating_sub(1)]) / 2
}

impl Dragonfly {
    pub(crate) fn routers(&self) -> usize {
        product([self.groups.0, self.chassis.0, self.blades.0])
    }

    pub(crate) fn hosts(&self) -> usize {
        product([self.routers(), self.hosts])
    }

    /// The hosts' own cables, then the green, the black and the blue.
    pub(crate) fn bundles(&self) -> [(usize, usize); 4] {
        let Dragonfly { groups, chassis, blades, .. } = *self;
        [
            (self.hosts(), 1),
            (product([groups.0, chassis.0, pairs(blades.0)]), blades.1),
            (product([groups.0, blades.0, pairs(chassis.0)]), chassis.1),
            (pairs(groups.0), groups.1),
        ]
    }

    fn blade_of(&self, host: usize) -> Blade {
        let (router, chassis, blades) = (host / self.hosts, self.chassis.0, self.blades.0);
        Blade {
            group: router / blades / chassis,
            chassis: router / blades % chassis,
            slot: router % blades,
        }
    }

    fn router(&self, at: Blade) -> Hop {
        Hop::Device(
            self.hosts() + (at.group * self.chassis.0 + at.chassis) * self.blades.0 + at.slot,
        )
    }

    /// The cable between two blades that differ in their group, or else in one other respect.
    fn cable(&self, from: Blade, to: Blade) -> Hop {
        let (chassis, blades) = (self.chassis.0, self.blades.0);
        let (colour, clique, size, ends) = if from.group != to.group {
            (3, 0, self.groups.0, (from.group, to.group))
        } else if from.chassis != to.chassis {
            (2, from.group * blades + from.slot, chassis, (from.chassis, to.chassis))
        } else {
            (1, from.group * chassis + from.chassis, blades, (from.slot, to.slot))
        };
        let first = sum(self.bundles()[..colour].iter().map(|bundle| bundle.0));
        let pair = pairs(ends.0.max(ends.1)) + ends.0.min(ends.1);
        Hop::Cable { number: first + clique * pairs(size) + pair, is_up: ends.0 < ends.1 }
    }

    pub(crate) fn walk(&self, from: usize, to: usize, mut pass: impl FnMut(Hop)) {
        let (mut at, goal) = (self.blade_of(from), self.blade_of(to));
        pass(Hop::Device(from));
        pass(Hop::Cable { number: from, is_up: true });
        let mut go = |at: Blade, next: Blade| {
            if at != next {
                pass(self.router(at));
                pass(self.cable(at, next));
            }
            next
        };
        if at.group != goal.group {
            at = go(at, Blade { slot: goal.group, ..at });
            at = go(at, Blade { chassis: 0, ..at });
            at = go(at, Blade { group: goal.group, chassis: 0, slot: at.group });
        }
        if at.slot != goal.slot {
            // After a green cable, SimGrid goes on from the first chassis, whichever it was in.
            at = Blade { chassis: 0, ..go(at, Blade { slot: goal.slot, ..at }) };
        }
        go(at, goal);
        pass(self.router(goal));
        pass(Hop::Cable { number: to, is_up: false });
        pass(Hop::Device(to));
    }
}
