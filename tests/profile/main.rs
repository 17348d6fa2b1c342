//! Profiles: what ranks record, the file, and `bspbench report`.

mod failures;
mod recording;
mod report;
mod trace;
