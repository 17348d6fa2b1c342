//! The collectives, on real processes, against sequential answers.

mod check;
mod defaults;
mod errors;
mod grid;
mod halos;
mod hosts;
mod memory;
mod nonblocking;
mod observing;
mod operators;
mod raw;
mod shared_memory;
#[path = "../support/mod.rs"]
mod support;
mod teams;
mod types;
mod uneven;
mod values;
