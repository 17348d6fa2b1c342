//! The job layer: joining, failing, deadlocks, and the test harness itself.

mod deadlocks;
mod endurance;
mod harness;
mod joining;
mod mock;
mod own_runtime;
mod strangers;
#[path = "../support/mod.rs"]
mod support;
