//! The seam between a rank and its surroundings: a real job over TCP, or a simulation.
//!
//! Nothing above these traits reads a clock, opens a socket or starts a thread.

use std::io::{self, IoSlice, IoSliceMut};
use std::pin::Pin;
use std::time::Duration;

use crate::{Error, Pacing, Result};

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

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

/// A rank's time.
pub(crate) trait Clock: Send + Sync {
    /// The time since the rank joined.
    fn now(&self) -> Duration;

    /// Lets declared computation pass. Real computation has taken its time already.
    fn compute(&self, duration: Duration) -> BoxFuture<()>;

    /// Gives way to other ranks after a poll that found nothing, so that a polling loop ends.
    fn give_way(&self) -> BoxFuture<()>;
}

/// Whoever runs the job. No method blocks or calls back into the rank before it returns.
pub(crate) trait Supervisor: Send + Sync {
    /// This rank has found a fault that ends the job.
    fn report(&self, error: &Error);

    /// The link to `peer` ended without a goodbye. That is usually the echo of another failure, so
    /// the rank waits on: the supervisor owes it a verdict through `Rank::fail`.
    fn link_lost(&self, peer: usize, cause: &str);

    /// Hands `data` to whoever launched the job, such as a piece of a profile.
    fn emit(&self, topic: &str, data: Vec<u8>);

    /// This rank has finished. Resolves when all have, or when the job has failed.
    fn leave(&self) -> BoxFuture<Result<()>>;
}
