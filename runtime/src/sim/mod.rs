//! A simulated network behind the seam. All ranks run on one thread, the real runtime moves real
//! bytes between them, and time passes only in the network and in declared computation.

mod description;
mod flow;
mod handover;
mod jitter;
mod network;
mod ready;
mod routes;
mod scheduler;
mod seat;
mod sharing;
mod topology;
mod world;

pub use description::{Description, Link, Route, Routing};
pub use handover::{Handover, marker};
pub(crate) use handover::{MARKER, refuse_if_requested, requested};
pub(crate) use scheduler::Simulation;
