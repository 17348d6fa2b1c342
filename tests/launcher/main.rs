//! `bsprun`, run as a user would run it, on this machine alone.

mod debugging;
mod endings;
mod environment;
mod fake_hosts;
mod fetching;
mod input;
mod inputs;
mod mpirun;
mod output;
mod remote;
mod signals;
mod sites;
mod staging;
#[path = "../support/mod.rs"]
mod support;
mod usage;
