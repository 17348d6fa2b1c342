//! Running a closure on many ranks from a plain `#[test]`.

mod family;
mod processes;
mod replay;
mod simulated;

pub use processes::{Processes, processes};
pub use simulated::{Simulated, simulated};
