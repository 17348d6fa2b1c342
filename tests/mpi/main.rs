//! The MPI interface: C programs on real processes, under our library and under MPICH.

mod abi;
mod building;
mod cluster;
mod diagnostics;
#[path = "../launcher/fake_hosts.rs"]
#[allow(dead_code, reason = "these tests use a part")]
mod fake_hosts;
#[path = "../cluster/harness.rs"]
#[allow(dead_code, reason = "one test uses a part")]
mod harness;
mod launching;
mod programs;
mod simulating;
mod standard;
#[path = "../support/mod.rs"]
mod support;
