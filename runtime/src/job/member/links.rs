//! Choosing a transport for each peer.

use std::sync::Arc;

use crate::Result;
use crate::common::roster::Roster;
use crate::common::setup;
use crate::executor::rank::Rank;
use crate::executor::supervisor::Supervisor;
use crate::transport::links::Links;
use crate::transport::tcp::{Handoff, TcpTransport};

/// Makes rank `number` of a real job. `dial` asks for a TCP connection to a peer, which then comes
/// through the handoff.
pub(super) fn connect_rank(
    number: usize,
    roster: Arc<Roster>,
    dial: Box<dyn Fn(usize) + Send>,
    supervisor: Arc<dyn Supervisor>,
) -> Result<(Arc<Rank>, Arc<Handoff>)> {
    let (tcp, handoff) = TcpTransport::new(roster.size(), dial)
        .map_err(|error| setup(format!("cannot watch sockets: {error}")))?;
    let links = Links::over(tcp, number, roster.size());
    Ok((Rank::new(roster, links, supervisor)?, handoff))
}
