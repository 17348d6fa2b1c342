//! The choice of algorithms: the model's parameters, forcing, the search, and the tuning file.

#[path = "../support/mod.rs"]
mod support;

mod agreement;
mod commands;
mod file;
mod forcing;
mod loading;
mod observing;
mod saving;

use std::time::Duration;

use superstep::prelude::*;
use superstep::testing::Simulated;
use superstep_collectives::raw::tuning::{Case, Operation, choice_for};

/// 100 Mbit/s, in bytes a second.
const RATE: f64 = 12.5e6;
/// From host to host, which is two links.
const LATENCY: Duration = Duration::from_micros(100);

/// One rank a host on a switch, under the machine name `lab`.
fn switched_hosts(ranks: usize) -> Simulated {
    Simulated::new(ranks).switch(RATE, LATENCY / 2).setting("BSP_COLL_MACHINE", "lab")
}

/// What a call would run now.
async fn chosen(comm: &Comm, operation: Operation, bytes: usize) -> superstep::Result<String> {
    Ok(choice_for(comm, &Case::new(operation, bytes), None).await?.to_string())
}

/// The value on which all ranks must agree.
fn agreed<T: PartialEq + std::fmt::Debug>(values: superstep::Result<Vec<T>>) -> T {
    let mut values = values.unwrap();
    assert!(values.iter().all(|value| *value == values[0]), "the ranks differ: {values:?}");
    values.swap_remove(0)
}

/// A tuning file with `entries`, which lasts as long as the value.
fn tuning_file(entries: &str) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, format!("format = 1\n{entries}")).unwrap();
    path
}
