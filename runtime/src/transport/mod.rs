//! The seam between a rank and its surroundings: a real job over TCP, or a simulation.
//!
//! Nothing above these traits reads a clock, opens a socket or starts a thread.

pub(crate) mod links;
pub(crate) mod sim;
pub(crate) mod tcp;

use std::io::{self, IoSlice, IoSliceMut};

use crate::Pacing;

/// Ordered, reliable byte streams to the other ranks. No method blocks, and all are called under
/// the rank's lock. Peers are ranks of the whole job, never this rank itself.
pub(crate) trait Links: Send {
    /// Takes a prefix of `bytes`, opening the link on first use. After taking less than all of
    /// them, or `WouldBlock`, the link owes an [`Event::Writable`].
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize>;

    /// How many of the bytes taken have yet to leave. A send returns only when its own have left.
    /// While this is above zero, the link owes an [`Event::Writable`] whenever it falls.
    fn unsent(&self, _peer: usize) -> u64 {
        0
    }

    /// Reads what has arrived: `WouldBlock` if nothing has, and zero at the end of the stream.
    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize>;

    /// Appends what has happened. A link is reported readable for as long as it has unread bytes.
    fn events(&mut self, into: &mut Vec<Event>);

    /// Stops reporting a link that has ended or failed.
    fn close(&mut self, peer: usize);

    /// Holds all later writes, together, to the rate of `pacing`.
    fn pace(&mut self, _pacing: &Pacing) {}
}

/// News of the link to one peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Readable(usize),
    Writable(usize),
}
