//! Running a closure on many ranks from a plain `#[test]`.

#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
mod parent;
mod processes;
mod replay;
mod simulated;

pub use processes::{Processes, processes};
pub use simulated::{Simulated, simulated};
