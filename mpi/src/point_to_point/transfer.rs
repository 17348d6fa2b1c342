//! A send or a receive of a buffer, as a request of the core's.

use std::mem::MaybeUninit;
use std::task::Waker;

use superstep_runtime::raw::{self, Completion, RawRequest, SendMode};
use superstep_runtime::{Comm, Envelope};

use crate::abi::Status;
use crate::datatypes::buffer::Buffer;
use crate::failure::{Result, fail};
use crate::requests::Outcome;

pub struct Transfer {
    request: RawRequest,
    receiver: Receiver,
}

/// What turns an envelope into a status.
#[derive(Clone, Copy, Default)]
pub struct Receiver {
    /// The team's number for the communicator's rank 0.
    pub first_peer: usize,
    /// The length of the buffer.
    pub room: usize,
}

impl Receiver {
    #[inline]
    pub fn status(self, Envelope { source, tag, length, .. }: Envelope) -> Status {
        Status::new((source - self.first_peer) as _, tag as _, length.min(self.room))
    }

    #[inline(always)]
    pub fn outcome(self, envelope: Envelope) -> Outcome {
        let (status, length, room) = (self.status(envelope), envelope.length, self.room);
        let truncated = || {
            let Status { source, tag, .. } = status;
            fail!(
                ERR_TRUNCATE,
                "the message from rank {source} with tag {tag} has {length} bytes, but the buffer holds {room}"
            )
        };
        Outcome { status, failure: (length > room).then(truncated) }
    }
}

impl Transfer {
    #[inline]
    pub fn new(request: RawRequest, receiver: Receiver) -> Transfer {
        Transfer { request, receiver }
    }

    #[inline]
    pub fn send(
        team: &Comm,
        name: &'static str,
        to: usize,
        tag: u32,
        buffer: &Buffer,
        mode: SendMode,
    ) -> Result<Transfer> {
        let request = match buffer.lend() {
            // SAFETY: see `Buffer`.
            Some(bytes) => unsafe { raw::post_send(team, name, to, tag, bytes.into(), mode) },
            None => raw::post_scattered_send(team, name, to, tag, buffer.clone(), mode),
        };
        Ok(Transfer::new(request?, Receiver::default()))
    }

    #[inline]
    pub fn receive(
        team: &Comm,
        name: &'static str,
        from: Option<usize>,
        tag: Option<u32>,
        buffer: &Buffer,
        first_peer: usize,
    ) -> Result<Transfer> {
        let request = match buffer.lend_mut() {
            // SAFETY: see `Buffer`.
            Some(bytes) => unsafe { raw::post_receive(team, name, from, tag, bytes.into()) },
            None => raw::post_scattered_receive(team, name, from, tag, Box::new(buffer.clone())),
        };
        Ok(Transfer::new(request?, Receiver { first_peer, room: buffer.length }))
    }

    /// Whether it is known to have ended.
    #[inline]
    pub fn has_ended(&self) -> bool {
        self.request.has_ended()
    }

    /// See [`RawRequest::check`].
    #[inline]
    pub fn check(&mut self, waker: Option<&Waker>) -> Option<Outcome> {
        let ended = self.request.check(waker)?;
        Some(outcome(ended, self.receiver))
    }

    /// For a future that is not the program's own wait.
    pub async fn end(self) -> Result {
        outcome(self.request.await, self.receiver).result()
    }

    pub fn cancel(&mut self) {
        self.request.cancel();
    }

    /// Lets it go on with nobody to learn how it ends.
    pub fn detach(self) {
        // SAFETY: a program that frees a pending request keeps the buffer until it knows the end.
        unsafe { self.request.detach() };
    }
}

#[inline(always)]
pub fn outcome(ended: superstep_runtime::Result<Completion>, receiver: Receiver) -> Outcome {
    match ended {
        Ok(Completion::Sent) => Status::EMPTY.into(),
        Ok(Completion::Received(envelope) | Completion::Truncated(envelope)) => {
            receiver.outcome(envelope)
        }
        Ok(Completion::Cancelled) => Status::EMPTY.with_cancelled(true).into(),
        Err(error) => Err(error.into()).into(),
    }
}

/// From this length on, a message is moved in the background. A link seldom holds up a shorter one, and
/// the progress thread costs a rank some of its core.
pub const LONG: usize = 64 << 10;
/// The longest buffer with gaps that a blocking call packs whole, which is quicker than a request.
pub const SHORT: usize = 4096;

/// Lends `work` so many bytes, at most [`SHORT`], on the stack.
#[inline(always)]
pub fn with_scratch<T>(length: usize, work: impl FnOnce(&mut [u8]) -> T) -> T {
    let mut memory = [MaybeUninit::uninit(); SHORT];
    memory[..length].fill(MaybeUninit::new(0));
    // SAFETY: they have just been written.
    work(unsafe { memory[..length].assume_init_mut() })
}
