//! Finding that a job can never go on, and saying who waits for whom.
//!
//! `census` decides whether one rank can be woken by anything but a message. `watch` decides from
//! two surveys of all ranks whether any message can still come. `report` puts it into words.

mod census;
mod report;
mod watch;

pub(crate) use report::{diagnose, overview};
pub(crate) use watch::{Finding, Watch};
