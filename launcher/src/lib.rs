//! Superstep's launcher: agents, output and supervision.
