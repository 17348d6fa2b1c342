//! A rank's side of its job.

pub(crate) mod alone;
pub(crate) mod control_thread;
pub(crate) mod environment;
pub(crate) mod heartbeat;
mod link_monitor;
mod links;
pub(crate) mod membership;
pub(crate) mod process;
pub(crate) mod rendezvous;
