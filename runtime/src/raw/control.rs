//! What launchers and faces need of the job layer.

pub use crate::job::codec::{Codec, MAX_FRAME};
pub use crate::job::coordinator::server::ControlServer;
pub use crate::job::coordinator::{Action, Coordinator, Exit};
pub use crate::job::member::environment::{launched, settings};
pub use crate::job::member::process::{has_launcher, report_fatal, set_crash_hint};
pub use crate::job::protocol::{FromRank, Recipient, ToRank};
pub use crate::job::silence::SilenceTimer;
pub use crate::job::system::raise_descriptor_limit;
pub use crate::transport::tcp::connector::{Connecting, Connector};
pub use crate::transport::tcp::network::{Network, parse_ports};
pub use crate::transport::tcp::secret::Secret;
