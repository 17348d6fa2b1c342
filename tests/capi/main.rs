//! The C interface: programs built with `bspcc`, and run on real processes with `bsprun`.

mod cluster;
mod compiler;
#[path = "../cluster/harness.rs"]
#[allow(dead_code, reason = "one test uses a part")]
mod harness;
mod host_process;
#[path = "../runtime/instructions.rs"]
mod instructions;
mod life_cycle;
mod registrations;
mod rules;
#[path = "../support/mod.rs"]
mod support;
mod toolchain;
