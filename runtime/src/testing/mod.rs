//! Running a closure on many ranks from a plain `#[test]`.

mod family;
mod processes;
mod replay;

pub use processes::{Processes, processes};
