//! How a writer that is held up by a full ring asks for it to be emptied.
//!
//! A send must not wait for its receiver while it has credit. Over TCP the kernel's buffers see to
//! that. A ring is shorter than the credit, so the receiver's control thread has to stand in for
//! the kernel while the program computes.

use std::io;
use std::sync::Arc;

use tokio::net::UnixDatagram;

use super::segment::Segment;
use crate::sys::above_stdio;

impl Segment {
    pub(super) fn request_drain(&self, reader: usize) -> io::Result<()> {
        if !self.region(reader).signals.drain.claim() {
            return Ok(());
        }
        self.doorbells.request_drain(self.ranks[reader])
    }
}

/// The requests that reach one rank.
pub(crate) struct DrainRequests {
    segment: Arc<Segment>,
    socket: UnixDatagram,
}

impl DrainRequests {
    /// Needs a tokio runtime.
    pub(crate) fn new(segment: Arc<Segment>) -> io::Result<DrainRequests> {
        let socket = above_stdio(|| segment.doorbells.drain_requests.try_clone())?;
        Ok(DrainRequests { socket: UnixDatagram::from_std(socket)?, segment })
    }

    /// Waits for a request. No other comes before [`allow_next`](Self::allow_next).
    pub(crate) async fn next(&self) -> io::Result<()> {
        self.socket.recv(&mut []).await.map(drop)
    }

    /// The caller must look at the rings once more, for a writer that has just refrained from asking.
    pub(crate) fn allow_next(&self) {
        self.segment.region(self.segment.own).signals.drain.clear();
    }
}
