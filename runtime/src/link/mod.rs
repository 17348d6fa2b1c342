//! Links: bounded frames between two ranks.

pub(crate) mod frame;
pub(crate) mod outbox;
pub(crate) mod pacing;
pub(crate) mod tcp;
pub(crate) mod wires;
