//! A profile in a temporary folder, and its events.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use superstep::testing::{Processes, Simulated};
use tempfile::TempDir;

pub const BANDWIDTH: f64 = 1e7;
pub const LATENCY: Duration = Duration::from_micros(50);

pub struct Trace(TempDir);

impl Trace {
    pub fn new() -> Trace {
        Trace(TempDir::new().unwrap())
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("run.json")
    }

    pub fn processes(&self, ranks: usize) -> Processes {
        Processes::new(ranks).setting("BSP_PROFILE", self.path().to_str().unwrap())
    }

    pub fn simulated(&self, ranks: usize) -> Simulated {
        let job = Simulated::new(ranks).switch(BANDWIDTH, LATENCY);
        job.setting("BSP_PROFILE", self.path().to_str().unwrap())
    }

    pub fn events(&self) -> Vec<Value> {
        let mut file: Value = serde_json::from_slice(&fs::read(self.path()).unwrap()).unwrap();
        assert_eq!(file["superstepProfile"], 1);
        serde_json::from_value(file["traceEvents"].take()).unwrap()
    }

    /// The events of one rank and one category, in the file's order.
    pub fn of(&self, rank: usize, category: &str) -> Vec<Value> {
        let mut events = self.events();
        events.retain(|event| event["pid"] == rank && event["cat"] == category);
        events
    }

    pub fn bytes_sent(&self, from: usize, to: usize) -> u64 {
        let part = |event: &Value| event["args"]["bytes_to"][to.to_string()].as_u64();
        self.of(from, "traffic").iter().filter_map(part).sum()
    }
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

pub fn names(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["name"].as_str().unwrap()).collect()
}
