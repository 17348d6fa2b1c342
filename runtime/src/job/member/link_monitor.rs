//! Watches a rank's TCP connections through the kernel's counters, which move even while the
//! program computes. What it reports has a bounded size, however many links the rank has.

use std::net::TcpStream;
use std::time::Duration;

use crate::diagnose::status::StuckLink;
use crate::job::protocol::LinkReport;
use crate::sys::{TcpInfo, WeakSocket};

/// A round trip that is longer than this is not explained by a delayed acknowledgement, which
/// takes at most 200 ms.
const SLOW_ROUND_TRIP: Duration = Duration::from_millis(250);
/// The most peers that one report names.
const MOST_PEERS: usize = 8;

/// Where a link leads.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PeerHost {
    Own,
    Coordinators,
    Other,
}

pub(crate) struct LinkMonitor {
    links: Vec<MonitoredLink>,
    /// Moves on with each report, so that all active peers are named in turn.
    rotation: usize,
}

struct MonitoredLink {
    peer: usize,
    host: PeerHost,
    socket: WeakSocket,
    at_last_report: TcpInfo,
    /// How many bytes were acknowledged at the last survey, if more were waiting to be.
    acked_at_last_survey: Option<u64>,
}

impl LinkMonitor {
    pub(crate) fn new(rank: usize) -> LinkMonitor {
        LinkMonitor { links: Vec::new(), rotation: rank }
    }

    pub(crate) fn add(&mut self, peer: usize, host: PeerHost, stream: &TcpStream) {
        if let Some(socket) = WeakSocket::new(stream) {
            let at_last_report = TcpInfo::default();
            let acked_at_last_survey = None;
            self.links.push(MonitoredLink {
                peer,
                host,
                socket,
                at_last_report,
                acked_at_last_survey,
            });
        }
    }

    /// What the links to other hosts have done since the last call.
    pub(crate) fn report(&mut self) -> LinkReport {
        let mut report = LinkReport::default();
        for link in self.links.iter_mut().filter(|link| link.host != PeerHost::Own) {
            let Some(now) = link.socket.info() else { continue };
            let before = std::mem::replace(&mut link.at_last_report, now);
            let acked = now.bytes_acked - before.bytes_acked;
            report.bytes += acked + now.bytes_received - before.bytes_received;
            let is_slow = now.round_trip > SLOW_ROUND_TRIP;
            let is_congested = is_slow || now.losses != before.losses;
            // A stopped process acknowledges too, so that counts only where heartbeats may starve.
            if now.segments_received != before.segments_received || (acked > 0 && is_congested) {
                report.heard_from.push(link.peer);
                report.excuses_coordinator |= is_congested || link.host == PeerHost::Coordinators;
                if is_slow {
                    report.round_trip = report.round_trip.max(now.round_trip);
                }
            }
        }
        if report.heard_from.len() > MOST_PEERS {
            let first = self.rotation % report.heard_from.len();
            report.heard_from.rotate_left(first);
            report.heard_from.truncate(MOST_PEERS);
            self.rotation += MOST_PEERS;
        }
        report
    }

    /// Some of the links that have had bytes to deliver since the last call, and delivered none.
    pub(crate) fn stuck_links(&mut self) -> Vec<StuckLink> {
        let mut unanswered = Vec::new();
        let mut held_back = Vec::new();
        for link in &mut self.links {
            let now = link.socket.info().unwrap_or_default();
            let acked = (now.awaits_ack || now.has_unsent).then_some(now.bytes_acked);
            if std::mem::replace(&mut link.acked_at_last_survey, acked) == Some(now.bytes_acked)
                && acked.is_some()
            {
                let list = if now.awaits_ack { &mut unanswered } else { &mut held_back };
                list.push(StuckLink { peer: link.peer, delivered: now.bytes_acked });
            }
        }
        // A closed window most likely means a receiver that computes, so those come last.
        unanswered.into_iter().chain(held_back).take(MOST_PEERS).collect()
    }
}
