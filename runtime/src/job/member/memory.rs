//! A rank's attempt to get shared memory, which comes before its request to join.

use super::environment::{self, Launch};
use crate::job::protocol::HostConfig;
use crate::transport::TransportChoice;
use crate::transport::shm::handover::OfferedMemory;
use crate::transport::tcp::handshake::Identity;
use crate::transport::tcp::running_clock::within;

/// The memory or why there is none; `None` if the rank has no use for any.
pub(super) type Attempt = Option<Result<OfferedMemory, String>>;

/// `control_port` tells this job from others that have the same secret.
pub(super) fn obtain(
    launch: &Launch,
    config: &HostConfig,
    control_port: u16,
) -> impl Future<Output = Attempt> + use<> {
    let identity = Identity::new(&launch.secret, launch.rank);
    // Without an agent, a rank cannot know yet how many share its host.
    let ranks = if config.ranks_here == 0 { launch.size } else { config.ranks_here };
    let place = format!("{} {control_port}", config.host.name);
    let limit = config.network.host_timeout;
    async move {
        if ranks == 1 || TransportChoice::of(&environment::settings()) == Ok(TransportChoice::Tcp) {
            return None;
        }
        Some(match within(limit, OfferedMemory::obtain(identity, place, ranks)).await {
            Some(obtained) => obtained.map_err(|error| error.to_string()),
            None => Err("the rank that has it did not answer within the host timeout".to_owned()),
        })
    }
}
