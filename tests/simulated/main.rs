//! The simulated network, and what runs on it.

mod commands;
mod costs;
mod network;
mod scheduling;
#[path = "../support/mod.rs"]
mod support;

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}
