//! Max-min fair sharing of links: no transfer can go faster without slowing one that is no faster.
//!
//! Rates are found by progressive filling, and only for the transfers that are joined, through the
//! links that they share, to one that has begun or ended.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use slab::Slab;

#[derive(Default)]
struct SharedLink {
    capacity: f64,
    transfers: Vec<usize>,
    /// Whether it is in `Sharing::touched`.
    touched: bool,
    /// While filling: the capacity not yet given out, and the transfers whose rate is not yet fixed.
    spare: f64,
    unfixed: usize,
}

struct Transfer {
    owner: usize,
    links: Vec<usize>,
    /// The most that it can use, whatever its share.
    ceiling: f64,
    rate: f64,
    state: RateState,
}

#[derive(Clone, Copy, PartialEq)]
enum RateState {
    Fixed,
    Unfixed,
    Ended,
}

/// What limits a transfer's rate.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RateLimit {
    Link(usize),
    Ceiling(usize),
}

#[derive(Default)]
pub(crate) struct Sharing {
    links: Vec<SharedLink>,
    transfers: Slab<Transfer>,
    touched: Vec<usize>,
    begun: Vec<usize>,
    ended: Vec<usize>,
    /// Keyed by the bits of a rate: positive floats are ordered as their bits are.
    limits: BinaryHeap<Reverse<(u64, RateLimit)>>,
}

impl Sharing {
    pub(crate) fn add_link(&mut self, capacity: f64) -> usize {
        self.links.push(SharedLink { capacity, ..SharedLink::default() });
        self.links.len() - 1
    }

    /// Adds a transfer, which has no rate until `share`. Without links it needs a finite ceiling.
    pub(crate) fn begin(&mut self, owner: usize, links: Vec<usize>, ceiling: f64) -> usize {
        let id = self.transfers.vacant_key();
        for &link in &links {
            self.links[link].transfers.push(id);
        }
        self.begun.push(id);
        self.transfers.insert(Transfer {
            owner,
            links,
            ceiling,
            rate: 0.0,
            state: RateState::Fixed,
        })
    }

    pub(crate) fn end(&mut self, id: usize) {
        self.transfers[id].state = RateState::Ended;
        self.ended.push(id);
    }

    /// Calls `changed` with the owner and the new rate of each transfer whose rate changes.
    pub(crate) fn share(&mut self, mut changed: impl FnMut(usize, f64)) {
        self.collect_affected();
        while let Some(Reverse((level, limit))) = self.limits.pop() {
            let level = f64::from_bits(level);
            match limit {
                RateLimit::Ceiling(id) => self.fix_rate(id, level, &mut changed),
                RateLimit::Link(link) if self.links[link].unfixed == 0 => {}
                // A link's fair share only grows as rates are fixed, so an outdated entry is popped
                // too early, never too late, and can be pushed again.
                RateLimit::Link(link) if self.fair_share(link) > level => self.push_limit(link),
                RateLimit::Link(link) => {
                    for at in 0..self.links[link].transfers.len() {
                        self.fix_rate(self.links[link].transfers[at], level, &mut changed);
                    }
                }
            }
        }
    }

    /// Finds the transfers whose rates can have changed, and pushes their limits.
    fn collect_affected(&mut self) {
        for at in 0..self.ended.len() {
            self.touch_links_of(self.ended[at]);
        }
        let Sharing { links, transfers, touched, .. } = self;
        for &link in touched.iter() {
            links[link].transfers.retain(|&id| transfers[id].state != RateState::Ended);
        }
        while let Some(id) = self.begun.pop() {
            self.unfix_rate(id);
        }
        for id in self.ended.drain(..) {
            self.transfers.remove(id);
        }
        let mut next = 0;
        while let Some(&link) = self.touched.get(next) {
            for at in 0..self.links[link].transfers.len() {
                self.unfix_rate(self.links[link].transfers[at]);
            }
            next += 1;
        }
        while let Some(index) = self.touched.pop() {
            let link = &mut self.links[index];
            link.touched = false;
            link.spare = link.capacity;
            link.unfixed = link.transfers.len();
            if link.unfixed > 0 {
                self.push_limit(index);
            }
        }
    }

    fn unfix_rate(&mut self, id: usize) {
        let transfer = &mut self.transfers[id];
        if transfer.state == RateState::Fixed {
            transfer.state = RateState::Unfixed;
            if transfer.ceiling.is_finite() {
                self.limits.push(Reverse((transfer.ceiling.to_bits(), RateLimit::Ceiling(id))));
            }
            self.touch_links_of(id);
        }
    }

    fn touch_links_of(&mut self, id: usize) {
        for &link in &self.transfers[id].links {
            if !self.links[link].touched {
                self.links[link].touched = true;
                self.touched.push(link);
            }
        }
    }

    fn fair_share(&self, link: usize) -> f64 {
        self.links[link].spare / self.links[link].unfixed as f64
    }

    fn push_limit(&mut self, link: usize) {
        self.limits.push(Reverse((self.fair_share(link).to_bits(), RateLimit::Link(link))));
    }

    fn fix_rate(&mut self, id: usize, rate: f64, changed: &mut impl FnMut(usize, f64)) {
        let transfer = &mut self.transfers[id];
        if transfer.state != RateState::Unfixed {
            return;
        }
        transfer.state = RateState::Fixed;
        for &link in &transfer.links {
            self.links[link].spare -= rate;
            self.links[link].unfixed -= 1;
        }
        if transfer.rate != rate {
            transfer.rate = rate;
            changed(transfer.owner, rate);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::super::jitter::Jitter;
    use super::*;

    /// An allocation is max-min fair exactly when it fits, and every transfer is at its ceiling or
    /// is among the fastest on a full link.
    #[test]
    fn every_transfer_has_a_bottleneck() {
        let mut random = Jitter::new(7);
        let mut sharing = Sharing::default();
        let capacities: Vec<f64> = (0..12).map(|_| 1.0 + random.below(20) as f64).collect();
        for &capacity in &capacities {
            sharing.add_link(capacity);
        }
        let (mut live, mut rates) = (Vec::new(), BTreeMap::new());
        for owner in 0..2000 {
            let first = random.below(12);
            let links: Vec<usize> = (first..12).take(random.below(4)).collect();
            let unbounded = !links.is_empty() && random.below(4) > 0;
            let ceiling = if unbounded { f64::INFINITY } else { 1.0 + random.below(5) as f64 };
            live.push((sharing.begin(owner, links.clone(), ceiling), owner, links, ceiling));
            while live.len() > 6 + random.below(20) {
                sharing.end(live.swap_remove(random.below(live.len())).0);
            }
            if random.below(3) == 0 {
                continue;
            }
            sharing.share(|owner, rate| _ = rates.insert(owner, rate));
            let on = |link| live.iter().filter(move |t| t.2.contains(&link)).map(|t| rates[&t.1]);
            let slack = |link: usize| capacities[link] - on(link).sum::<f64>();
            assert!((0..12).all(|link| slack(link) > -1e-9));
            for (_, owner, links, ceiling) in &live {
                let rate = rates[owner];
                let holds = |&link: &usize| slack(link) < 1e-9 && on(link).all(|r| r < rate + 1e-9);
                assert!(rate == *ceiling || rate < *ceiling && links.iter().any(holds));
            }
        }
    }
}
