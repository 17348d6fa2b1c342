//! The job layer: joining, failing, deadlocks, and the test harness itself.

mod broken_links;
mod control_traffic;
mod cores;
mod deadlocks;
mod descriptors;
mod endurance;
mod harness;
mod helpers;
mod joining;
mod mistakes;
mod mock;
mod own_runtime;
mod proxy;
mod rendezvous;
mod shared_memory;
mod stops;
#[path = "../support/mod.rs"]
mod support;
mod unauthenticated;
