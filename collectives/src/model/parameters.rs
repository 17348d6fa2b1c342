//! The cost model's constants for a machine.

use serde::{Deserialize, Serialize};

use super::Layout;
use crate::toolkit::InFlight;

/// What messages and computation cost, in seconds. The cost model needs more than the BSP
/// [`Parameters`](crate::Parameters) hold, and estimates those from these.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelParameters {
    /// An empty message between two hosts, one way, `overhead` included.
    pub alpha: f64,
    /// A byte on a host's link, sustained.
    pub beta: f64,
    /// The processor time of a message, at its sender and its receiver together.
    pub overhead: f64,
    /// The processor time of a byte, at its sender and its receiver together.
    pub copy: f64,
    /// The processor time to combine a byte.
    pub combine: f64,
    /// The bytes that a message adds to a link: headers, its last packet's, and an acknowledgement.
    pub framing: f64,
    /// How much longer bytes take when several flows compete for a port. After a loss, TCP halves its
    /// rate and climbs back, so it averages three quarters of the link's.
    pub contention: f64,
}

impl ModelParameters {
    /// TCP within one host.
    pub const LOOPBACK: ModelParameters = ModelParameters {
        alpha: 6e-6,
        beta: 2e-10,
        overhead: 6e-6,
        copy: 2e-10,
        combine: 5e-11,
        framing: 160.0,
        contention: 1.0 / 3.0,
    };

    /// Shared memory, with a core for each rank. A byte is copied into a ring and out of it, and a
    /// third time if it comes before its receive.
    pub const SHARED_MEMORY: ModelParameters = ModelParameters {
        alpha: 8e-7,
        beta: 1.5e-10,
        overhead: 8e-7,
        copy: 1.5e-10,
        ..ModelParameters::LOOPBACK
    };

    /// The same on shared cores, where a rank comes back to cold caches after every wait.
    pub const CROWDED_SHARED_MEMORY: ModelParameters =
        ModelParameters { alpha: 2e-6, overhead: 2e-6, ..ModelParameters::SHARED_MEMORY };

    /// Switched gigabit Ethernet.
    pub const GIGABIT: ModelParameters = ModelParameters {
        alpha: 40e-6,
        beta: 8.5e-9,
        overhead: 12e-6,
        ..ModelParameters::LOOPBACK
    };

    /// The simulator, where only the network takes time and flows share it perfectly.
    pub const SIMULATED: ModelParameters = ModelParameters {
        overhead: 0.0,
        copy: 0.0,
        combine: 0.0,
        framing: 40.0,
        contention: 0.0,
        ..ModelParameters::GIGABIT
    };

    /// What a link between the hosts of `layout` carries during one latency.
    pub fn in_flight(&self, layout: &Layout) -> InFlight {
        let byte = self.beta.max(self.copy);
        InFlight(if layout.hosts() > 1 { (self.alpha / byte) as usize } else { 0 })
    }
}
