//! A simulated network. Real bytes move through it, on a clock of its own.

pub(crate) mod description;
pub(crate) mod endpoint;
pub(crate) mod flow;
pub(crate) mod jitter;
pub(crate) mod network;
pub(crate) mod sharing;
pub(crate) mod topology;
pub(crate) mod world;

pub use description::{Description, SimHost};
