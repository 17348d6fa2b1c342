//! `bsprun`, run as a user would run it, on this machine alone.

mod endings;
mod fake_hosts;
mod input;
mod output;
mod remote;
mod signals;
mod staging;
#[path = "../support/mod.rs"]
mod support;
mod usage;
