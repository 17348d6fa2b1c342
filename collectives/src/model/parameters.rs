//! The cost model's figures for a machine, and what is assumed until they have been observed.

use serde::{Deserialize, Serialize};

use super::Layout;
use crate::toolkit::InFlight;

/// What messages and computation cost, in seconds unless it says otherwise. The cost model needs
/// more than the BSP [`Parameters`](crate::Parameters) hold, and estimates those from these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelParameters {
    /// An empty message between two hosts, one way, `overhead` included.
    pub alpha: f64,
    /// A byte on a host's link, sustained.
    pub beta: f64,
    /// The processor time of a message, at its sender and its receiver together. It is one between
    /// hosts if the team has several.
    pub overhead: f64,
    /// The same for a byte.
    pub copy: f64,
    /// A message between ranks of one host, in a team that has several hosts.
    pub local_overhead: f64,
    /// The same for a byte.
    pub local_copy: f64,
    /// The processor time to combine a byte, or to read one that another rank has published.
    pub combine: f64,
    /// Making or viewing a publication: a cache miss, and a little bookkeeping.
    pub view: f64,
    /// What a pulled byte costs, as a multiple of `combine`, while the block fits in a cache.
    pub pull: f64,
    /// The same for each byte beyond that, where one core does the work of two and pins the pages.
    pub long_pull: f64,
    /// The bytes that a message adds to a link: headers, its last packet's, and an acknowledgement.
    pub framing: f64,
    /// How much longer bytes take when several flows compete for a port. After a loss, TCP halves its
    /// rate and climbs back, so it averages three quarters of the link's.
    pub contention: f64,
}

impl ModelParameters {
    /// A message's byte is copied into a ring and out of it, and again if it comes before its receive.
    pub(crate) const RING_COPIES: f64 = 3.0;

    /// TCP within one host.
    const LOOPBACK: ModelParameters = ModelParameters {
        alpha: 6e-6,
        beta: 2e-10,
        overhead: 6e-6,
        copy: 2e-10,
        local_overhead: 6e-6,
        local_copy: 2e-10,
        combine: 5e-11,
        view: 1.2e-7,
        pull: 0.7,
        long_pull: 2.5,
        framing: 160.0,
        contention: 1.0 / 3.0,
    };

    /// Switched gigabit Ethernet.
    const GIGABIT: ModelParameters = ModelParameters {
        alpha: 40e-6,
        beta: 8.5e-9,
        overhead: 12e-6,
        ..ModelParameters::LOOPBACK
    };

    /// The simulator, where only the network takes time and flows share it perfectly.
    pub const SIMULATED: ModelParameters = ModelParameters {
        overhead: 0.0,
        copy: 0.0,
        local_overhead: 0.0,
        local_copy: 0.0,
        combine: 0.0,
        framing: 40.0,
        contention: 0.0,
        ..ModelParameters::GIGABIT
    };

    /// Common hardware, for a team that has observed nothing yet.
    pub(crate) fn assumed(layout: &Layout, is_simulated: bool) -> ModelParameters {
        let loopback = ModelParameters::LOOPBACK;
        if is_simulated {
            ModelParameters::SIMULATED
        } else if layout.hosts() > 1 {
            ModelParameters::GIGABIT
        } else if layout.can_publish() {
            // On shared cores, a rank comes back to cold caches after every wait.
            let overhead = if layout.ranks_per_core() > 1.0 { 2e-6 } else { 8e-7 };
            let copy = ModelParameters::RING_COPIES * loopback.combine;
            ModelParameters { overhead, copy, ..loopback }
        } else {
            loopback
        }
    }

    /// What a link between the hosts of `layout` carries during one latency.
    pub fn in_flight(&self, layout: &Layout) -> InFlight {
        let byte = self.beta.max(self.copy);
        InFlight(if layout.hosts() > 1 { (self.alpha / byte) as usize } else { 0 })
    }
}
