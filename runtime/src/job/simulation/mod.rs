//! Jobs on a simulated network. The real runtime moves real bytes, and time passes only in the network
//! and in computation. The ranks all run on one thread, or else in [`processes`] that take turns.

mod environment;
mod framing;
pub(crate) mod processes;
mod ready;
pub(crate) mod request;
mod scheduler;
mod watchdog;

pub(crate) use request::{JOIN_MARKER, RUN_MARKER, requested};
pub(crate) use scheduler::Simulation;
