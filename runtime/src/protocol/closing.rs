//! The end of a link, and of all links when the rank finishes.

use std::task::{Poll, Waker};

use super::engine::{Alert, Engine};
use super::frame::{Header, Kind};
use super::inbound::Inbound;
use super::peer::Peer;
use crate::Result;

impl Engine {
    /// Says goodbye on every link. Ready once every peer has too, and so all frames have been read.
    pub(crate) fn poll_close(&mut self, waker: &Waker) -> Poll<Result<()>> {
        if !std::mem::replace(&mut self.is_closing, true) {
            let peers: Vec<usize> = self.known_peers().map(|(rank, _)| rank).collect();
            for peer in peers {
                self.send_control(peer, Header::new(Kind::Goodbye, 0));
            }
            let stray = self.messages.iter().find_map(|(_, message)| self.stray(message));
            self.notifications.alerts.extend(stray);
        }
        if let Some(failure) = &self.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        let is_done = |(_, peer): (usize, &Peer)| {
            peer.has_said_goodbye && (peer.outbox.is_empty() || peer.has_ended)
        };
        if self.notifications.alerts.is_empty() && self.known_peers().all(is_done) {
            return Poll::Ready(Ok(()));
        }
        self.closer = Some(waker.clone());
        Poll::Pending
    }

    /// The mismatch that `message` shows at the end of a job, if it belongs to a collective.
    pub(super) fn stray(&self, message: &Inbound) -> Option<Alert> {
        let theirs = message.call.clone().filter(|_| !self.is_out_of_step)?;
        let ours = self.calls.find(message.address.channel).cloned();
        Some(Alert::Mismatch { ours, peer: message.address.peer, theirs })
    }

    pub(super) fn wake_closer(&mut self) {
        if let Some(closer) = self.closer.take() {
            self.wake_later(closer);
        }
    }

    /// Stops using the link to `peer`. Unless the peer has said goodbye, `alert` is reported.
    #[cold]
    pub(super) fn end_link(&mut self, peer: usize, alert: Alert) {
        let state = self.peer(peer);
        if std::mem::replace(&mut state.has_ended, true) {
            return;
        }
        if !state.has_said_goodbye {
            self.notifications.alerts.push(alert);
        }
        self.links.close(peer);
        self.wake_closer();
    }
}
