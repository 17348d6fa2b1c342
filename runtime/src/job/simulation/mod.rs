//! A job whose ranks all run on one thread, over a simulated network.

pub(crate) mod handover;
pub(crate) mod ready;
pub(crate) mod scheduler;
pub(crate) mod seat;
pub(crate) mod world;

pub(crate) use handover::{MARKER, refuse_if_requested, requested};
pub(crate) use scheduler::Simulation;
