//! What launchers and the C library need of the job layer.

pub use super::codec::{Codec, MAX_FRAME};
pub use super::coordinator::{Action, Coordinator, Exit, Failure};
pub use super::environment::{launched, settings};
pub use super::network::{Network, parse_ports};
pub use super::port::Port;
pub use super::process::{follow_rank_zero, report_fatal, set_crash_hint, set_default_settings};
pub use super::protocol::{Down, To, Up};
pub use super::secret::Secret;
pub use super::switchboard::Switchboard;
pub use super::system::raise_descriptor_limit;
