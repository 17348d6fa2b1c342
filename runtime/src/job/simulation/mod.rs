//! A job whose ranks all run on one thread, over a simulated network. The real runtime moves real
//! bytes between them, and time passes only in the network and in declared computation.

mod environment;
mod framing;
mod ready;
pub(crate) mod request;
mod scheduler;

pub(crate) use request::{MARKER, refuse_if_requested, requested};
pub(crate) use scheduler::Simulation;
