//! The job layer: joining, failing, deadlocks, and the test harness itself.

mod deadlocks;
mod harness;
