//! Jobs on clusters of network namespaces, with real OpenSSH and real Slurm.
//!
//! These need root, so they run only when asked: `cargo test --test cluster -- --ignored`.

mod container;
mod harness;
mod losses;
mod network;
mod slurm;
mod ssh;
#[path = "../launcher/support.rs"]
mod support;
