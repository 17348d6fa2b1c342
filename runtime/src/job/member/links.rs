//! Choosing a transport for each peer.

use std::sync::Arc;

use crate::Result;
use crate::common::roster::Roster;
use crate::common::setup;
use crate::executor::rank::Rank;
use crate::executor::supervisor::Supervisor;
use crate::transport::links::Links;
use crate::transport::pacer::Pacer;
use crate::transport::shm::ShmTransport;
use crate::transport::shm::segment::Segment;
use crate::transport::tcp::{Handoff, TcpTransport};
use crate::transport::{Transport, TransportChoice};

/// Makes rank `number` of a real job, with the `segment` of its host if that has one. `dial` asks
/// for a TCP connection to a peer, which then comes through the handoff.
pub(super) fn connect_rank(
    number: usize,
    roster: Arc<Roster>,
    segment: Option<Arc<Segment>>,
    dial: Box<dyn Fn(usize) + Send>,
    supervisor: Arc<dyn Supervisor>,
) -> Result<(Arc<Rank>, Arc<Handoff>)> {
    TransportChoice::of(&roster.settings).map_err(setup)?;
    let cannot_watch = |error| setup(format!("cannot watch sockets: {error}"));
    let (tcp, handoff) = TcpTransport::new(roster.size(), dial).map_err(cannot_watch)?;
    let mut transports: Vec<Box<dyn Transport>> = Vec::new();
    let mut transport_of = vec![0; roster.size()];
    if let Some(segment) = &segment {
        transports.push(Box::new(ShmTransport::new(segment.clone())));
        for (peer, transport) in transport_of.iter_mut().enumerate() {
            *transport = segment.place(peer).is_none().into();
        }
    }
    // Asking TCP for its events is a system call, which a job on one host can do without.
    if transport_of.contains(&(transports.len() as u8)) {
        transports.push(Box::new(tcp));
    }
    let links = Links::new(number, transports, transport_of);
    let links = links.paced_by(Pacer::new().map_err(cannot_watch)?);
    Ok((Rank::new(roster, links, segment, supervisor)?, handoff))
}
