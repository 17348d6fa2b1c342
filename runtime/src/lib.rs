//! Superstep's links, messages, teams and supersteps.

mod error;
mod roster;
mod seam;

pub use error::{Error, Report, Result};
