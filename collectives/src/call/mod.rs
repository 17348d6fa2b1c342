//! The path that every collective on slices or bytes takes: checks, choice of algorithm, and run.

mod arguments;
mod running;
mod staging;
mod team_state;

pub(crate) use arguments::{CallArguments, no_such_root, total};
pub(crate) use running::{BegunCall, Geometry};
pub(crate) use team_state::TeamState;
