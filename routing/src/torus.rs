//! A torus, routed one dimension after another.

use serde::{Deserialize, Serialize};

use crate::cluster::{Hop, product};

/// The length of each dimension. Hosts that follow one another differ in the first. Each host has a
/// cable up to the next one in each dimension.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Torus(pub Vec<usize>);

impl Torus {
    pub(crate) fn hosts(&self) -> usize {
        product(self.0.iter().copied())
    }

    pub(crate) fn walk(&self, mut host: usize, to: usize, mut pass: impl FnMut(Hop)) {
        let mut stride = 1;
        for (dimension, &length) in self.0.iter().enumerate() {
            let (mut at, goal) = (host / stride % length, to / stride % length);
            let (ahead, half) = ((goal + length - at) % length, length / 2);
            // From the middle, SimGrid goes down to 0, though that is as far as going up.
            let is_up = ahead <= half && (goal > at || at > half);
            while at != goal {
                let step = (at + if is_up { 1 } else { length - 1 }) % length;
                let next = host - at * stride + step * stride;
                let owner = if is_up { host } else { next };
                pass(Hop::Device(host));
                pass(Hop::Cable { number: owner * self.0.len() + dimension, is_up });
                (host, at) = (next, step);
            }
            stride *= length;
        }
        pass(Hop::Device(to));
    }
}
