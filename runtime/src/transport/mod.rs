//! Transports: ordered, reliable byte streams between ranks, and the means to wait for them.
//!
//! A rank's [`Links`](links::Links) hold one or more transports, and give each peer one of them.
//! No layer above names a socket or any other descriptor.

pub(crate) mod links;
#[cfg(any(test, fuzzing))]
pub(crate) mod memory;
pub(crate) mod pacer;
pub(crate) mod shm;
pub(crate) mod sim;
pub(crate) mod tcp;
mod token_bucket;
pub(crate) mod waiter;

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut};

use self::shm::lending::Load;
use self::shm::publications::Awaited;
use self::waiter::Doorbell;
use crate::Pacing;

/// One rank's streams to some other ranks. No method blocks, and all are called under the rank's
/// lock. A peer is a rank of the whole job, and never this rank itself.
pub(crate) trait Transport: Send {
    /// Takes a prefix of `bytes`, and opens the link on first use. After it has taken less than all
    /// of them, or returned `WouldBlock`, an [`Event::Writable`] must follow.
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize>;

    /// About how many of `wanted` bytes a write would take, if the transport can tell. After 0, an
    /// [`Event::Writable`] must follow.
    fn room(&mut self, _peer: usize, wanted: usize) -> usize {
        wanted
    }

    /// How many of the bytes taken have yet to leave. A send ends only when its own have left.
    /// Whenever this falls, an [`Event::Writable`] must follow.
    fn unsent(&self, _peer: usize) -> u64 {
        0
    }

    /// The link's rate × its round trip without queues, as far as the transport knows.
    fn round_trip_bytes(&self, _peer: usize) -> usize {
        0
    }

    /// Reads what has arrived: `WouldBlock` if nothing has, and zero at the end of the stream.
    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize>;

    /// Whether its bytes can be looked at where they lie. Only then are `peek`, `take`,
    /// `spin_for_bytes` and the methods for loans called.
    fn is_in_memory(&self) -> bool {
        false
    }

    /// The first of the unread bytes, and how many are there to [`take`](Self::take).
    fn peek(&self, _peer: usize) -> (&[u8], usize) {
        (&[], 0)
    }

    /// Passes over `skipped` of the bytes that `peek` has shown, and reads the rest that it has
    /// counted into `into`, which must have their length.
    fn take(&mut self, _peer: usize, _skipped: usize, _into: &mut [u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Waits a microsecond or two for bytes from `peer`, and says whether any came.
    fn spin_for_bytes(&self, _peer: usize) -> bool {
        false
    }

    /// May offer `peer` to [`pull`](Self::pull) `bytes`, as message `id`, and says whether it has.
    /// An [`Event::LoanOver`] then follows, unless the loan is awaited or recalled. A link has
    /// one loan at a time.
    fn lend(&mut self, _peer: usize, _id: u32, _bytes: &[u8], _load: Load) -> bool {
        false
    }

    /// Ends the loan to `peer` within about the time of its copy, and says whether it has been pulled.
    fn await_loan(&mut self, _peer: usize) -> bool {
        false
    }

    /// Ends the loan to `peer` at once, and says whether it had been pulled.
    fn recall(&mut self, _peer: usize) -> bool {
        false
    }

    /// Whether `peer` lends its message `id`.
    fn is_on_loan(&self, _peer: usize, _id: u32) -> bool {
        false
    }

    /// Fills `into` with message `id`, if `peer` lends it. After false, `into` may hold anything.
    fn pull(&mut self, _peer: usize, _id: u32, _into: &mut [u8]) -> io::Result<bool> {
        Ok(false)
    }

    /// Appends what has happened. A link is reported readable for as long as it has unread bytes.
    fn events(&mut self, into: &mut Vec<Event>);

    /// Whether bytes or the end of a wait may have come, and not been taken. A rank that has read
    /// all, and still lacks bytes that a peer has written, is taken to be cut off.
    fn has_unread(&self) -> bool;

    /// Gives one [`Event::WatchOver`] when `peer` has done what is `awaited`. This and the next two
    /// are for a transport whose peers also publish in memory.
    fn watch(&mut self, _token: usize, _peer: usize, _awaited: Awaited) {}

    fn unwatch(&mut self, _token: usize) {}

    /// Whether the end of a watch or of a loan has yet to be reported.
    fn is_any_wait_over(&self) -> bool {
        false
    }

    /// Stops reporting a link that has ended or failed.
    fn close(&mut self, peer: usize);

    /// Holds all later writes, together, to the rate of `pacing`. Only a transport with a clock of its
    /// own needs to: in real time, the [`Pacer`](pacer::Pacer) does.
    fn pace(&mut self, _pacing: &Pacing) {}

    /// What wakes a rank that sleeps. `None` if the rank never does, as in a simulation.
    fn doorbell(&self) -> Option<Doorbell>;

    /// The rank is about to sleep: until [`end_sleep`](Self::end_sleep), every event must ring the
    /// doorbell. Returns false if there is an event already for which it has not rung.
    fn begin_sleep(&mut self) -> bool {
        true
    }

    /// A thread has woken. Unless others still sleep, the doorbell need not ring any more.
    fn end_sleep(&mut self, _do_others_sleep: bool) {}
}

/// What has happened on the link to one peer, or to one watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Readable(usize),
    Writable(usize),
    LoanOver {
        peer: usize,
        was_pulled: bool,
    },
    /// With the token that [`Transport::watch`] was given.
    WatchOver(usize),
}

/// Which transports a job may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransportChoice {
    /// Shared memory within a host where it can be set up, and else TCP.
    Auto,
    Tcp,
}

impl TransportChoice {
    pub(crate) fn of(settings: &BTreeMap<String, String>) -> Result<TransportChoice, String> {
        match settings.get("BSP_TRANSPORT").map_or("", |value| value.trim()) {
            "" | "auto" => Ok(TransportChoice::Auto),
            "tcp" => Ok(TransportChoice::Tcp),
            other => Err(format!("BSP_TRANSPORT is {other:?}, but must be auto or tcp")),
        }
    }
}
