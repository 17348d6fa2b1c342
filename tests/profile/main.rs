//! Profiles: what ranks record, the file, and `bspbench report`.

mod failures;
mod flag;
mod recording;
mod report;
#[path = "../support/mod.rs"]
mod support;
mod trace;
