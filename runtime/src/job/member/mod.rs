//! A rank's side of its job.

pub(crate) mod alone;
pub(crate) mod control_thread;
mod draining;
mod early_failure;
pub(crate) mod environment;
pub(crate) mod heartbeat;
pub(crate) mod helpers;
mod link_monitor;
mod links;
pub(crate) mod membership;
mod memory;
pub(crate) mod process;
pub(crate) mod rendezvous;
