//! Jobs on clusters of network namespaces, with real OpenSSH and real Slurm.
//!
//! These need root, so they run only when asked: `cargo test --test cluster -- --ignored`.

mod bad_networks;
mod campaign;
mod container;
mod files;
mod gateways;
mod harness;
mod losses;
mod network;
mod slow_links;
mod slurm;
mod ssh;
#[path = "../support/mod.rs"]
mod support;
