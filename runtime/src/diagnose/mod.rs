//! Status, deadlocks and profiles, made from the events and snapshots of the layers below.

pub(crate) mod deadlock;
pub(crate) mod profile;
mod snapshot;
pub(crate) mod status;
