//! The path that every collective on slices or bytes takes: checks, choice of algorithm, and run.

pub(crate) mod arguments;
pub(crate) mod running;

pub(crate) use arguments::no_such_root;
pub(crate) use running::TeamState;
