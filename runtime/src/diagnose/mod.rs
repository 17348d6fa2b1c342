//! Status, deadlocks and profiles, made from the events and snapshots of the layers below.

pub(crate) mod deadlock;
pub(crate) mod profile;
pub(crate) mod simulated;
mod snapshot;
pub(crate) mod status;
