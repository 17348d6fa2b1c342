//! A rank's link to each peer, over the transport that was chosen for that peer.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};

use super::pacer::Pacer;
use super::shm::lending::Load;
use super::shm::publications::Awaited;
use super::waiter::Waiter;
use super::{Event, Transport};
use crate::Pacing;

/// The link from a rank to itself is a queue in memory. Unlike in a [`Transport`], having to wait
/// is 0 bytes here, and the end of a stream is an error.
pub(crate) struct Links {
    own_rank: usize,
    transports: Vec<Box<dyn Transport>>,
    /// For each rank of the job, an index into `transports`.
    transport_of: Vec<u8>,
    is_in_memory: Vec<bool>,
    to_self: VecDeque<u8>,
    sleeping_threads: usize,
    pacer: Option<Pacer>,
}

impl Links {
    /// `transport_of` has an index into `transports` for each rank. Both ends of a link must choose
    /// the same transport for it.
    pub(crate) fn new(
        own_rank: usize,
        transports: Vec<Box<dyn Transport>>,
        transport_of: Vec<u8>,
    ) -> Links {
        let to_self = VecDeque::new();
        let is_in_memory = (transport_of.iter().enumerate())
            .map(|(peer, &index)| peer != own_rank && transports[usize::from(index)].is_in_memory())
            .collect();
        Links {
            own_rank,
            transports,
            transport_of,
            is_in_memory,
            to_self,
            sleeping_threads: 0,
            pacer: None,
        }
    }

    /// For transports that work in real time.
    pub(crate) fn paced_by(self, pacer: Pacer) -> Links {
        Links { pacer: Some(pacer), ..self }
    }

    /// One transport for all of the job's `size` ranks.
    pub(crate) fn over(transport: impl Transport + 'static, own_rank: usize, size: usize) -> Links {
        Links::new(own_rank, vec![Box::new(transport)], vec![0; size])
    }

    pub(crate) fn own_rank(&self) -> usize {
        self.own_rank
    }

    /// The number of ranks in the job.
    pub(crate) fn size(&self) -> usize {
        self.transport_of.len()
    }

    #[inline]
    fn transport(&mut self, peer: usize) -> &mut dyn Transport {
        &mut *self.transports[usize::from(self.transport_of[peer])]
    }

    #[inline(always)]
    pub(crate) fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        if peer == self.own_rank {
            return self.to_self.write_vectored(bytes);
        }
        let transport = &mut *self.transports[usize::from(self.transport_of[peer])];
        zero_if_blocked(match &mut self.pacer {
            Some(pacer) if pacer.is_active() => pacer.write(transport, peer, bytes),
            _ => transport.write(peer, bytes),
        })
    }

    #[inline]
    pub(crate) fn room(&mut self, peer: usize, wanted: usize) -> usize {
        if peer == self.own_rank { wanted } else { self.transport(peer).room(peer, wanted) }
    }

    #[inline]
    pub(crate) fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if peer == self.own_rank {
            return self.to_self.read(&mut into[0]);
        }
        match self.transport(peer).read(peer, into) {
            Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")),
            other => zero_if_blocked(other),
        }
    }

    #[inline]
    pub(crate) fn unsent(&mut self, peer: usize) -> u64 {
        if self.is_in_memory[peer] || peer == self.own_rank {
            0
        } else {
            self.transport(peer).unsent(peer)
        }
    }

    pub(crate) fn round_trip_bytes(&mut self, peer: usize) -> usize {
        if peer == self.own_rank { 0 } else { self.transport(peer).round_trip_bytes(peer) }
    }

    /// Whether the rank has written bytes to itself. No event reports those.
    #[inline]
    pub(crate) fn has_own_bytes(&self) -> bool {
        !self.to_self.is_empty()
    }

    pub(crate) fn events(&mut self, into: &mut Vec<Event>) {
        for transport in &mut self.transports {
            transport.events(into);
        }
        if let Some(pacer) = &mut self.pacer {
            pacer.events(into);
        }
    }

    pub(crate) fn watch(&mut self, token: usize, peer: usize, awaited: Awaited) {
        self.transport(peer).watch(token, peer, awaited);
    }

    pub(crate) fn unwatch(&mut self, token: usize, peer: usize) {
        self.transport(peer).unwatch(token);
    }

    pub(crate) fn is_any_wait_over(&self) -> bool {
        self.transports.iter().any(|transport| transport.is_any_wait_over())
    }

    /// Whether the bytes from `peer` can be looked at where they lie.
    #[inline]
    pub(crate) fn is_in_memory(&self, peer: usize) -> bool {
        self.is_in_memory[peer]
    }

    pub(crate) fn is_all_in_memory(&self) -> bool {
        self.transports.iter().all(|transport| transport.is_in_memory())
    }

    #[inline]
    pub(crate) fn spin_for_bytes(&mut self, peer: usize) -> bool {
        self.transport(peer).spin_for_bytes(peer)
    }

    #[inline]
    pub(crate) fn peek(&mut self, peer: usize) -> (&[u8], usize) {
        self.transport(peer).peek(peer)
    }

    #[inline]
    pub(crate) fn take(&mut self, peer: usize, skipped: usize, into: &mut [u8]) -> io::Result<()> {
        self.transport(peer).take(peer, skipped, into)
    }

    pub(crate) fn lend(&mut self, peer: usize, id: u32, bytes: &[u8], load: Load) -> bool {
        !self.is_paced() && self.transport(peer).lend(peer, id, bytes, load)
    }

    pub(crate) fn await_loan(&mut self, peer: usize) -> bool {
        self.transport(peer).await_loan(peer)
    }

    pub(crate) fn recall(&mut self, peer: usize) -> bool {
        self.transport(peer).recall(peer)
    }

    pub(crate) fn is_on_loan(&mut self, peer: usize, id: u32) -> bool {
        self.transport(peer).is_on_loan(peer, id)
    }

    pub(crate) fn pull(&mut self, peer: usize, id: u32, into: &mut [u8]) -> io::Result<bool> {
        self.transport(peer).pull(peer, id, into)
    }

    pub(crate) fn has_unread(&self) -> bool {
        self.transports.iter().any(|transport| transport.has_unread())
    }

    pub(crate) fn close(&mut self, peer: usize) {
        if peer != self.own_rank {
            self.transport(peer).close(peer);
        }
    }

    pub(crate) fn pace(&mut self, pacing: &Pacing) {
        for transport in &mut self.transports {
            transport.pace(pacing);
        }
        if let Some(pacer) = &mut self.pacer {
            pacer.pace(pacing);
        }
    }

    #[inline]
    pub(crate) fn is_paced(&self) -> bool {
        self.pacer.as_ref().is_some_and(Pacer::is_active)
    }

    /// A means for one thread at a time to sleep until any transport has an event.
    pub(crate) fn waiter(&self) -> io::Result<Waiter> {
        let doorbells = self.transports.iter().filter_map(|transport| transport.doorbell());
        Waiter::new(doorbells.chain(self.pacer.as_ref().map(Pacer::doorbell)).collect())
    }

    /// A thread is about to sleep, unless this returns false. Either way it calls `end_sleep` next.
    pub(crate) fn begin_sleep(&mut self) -> bool {
        self.sleeping_threads += 1;
        self.transports.iter_mut().all(|transport| transport.begin_sleep())
    }

    pub(crate) fn end_sleep(&mut self) {
        self.sleeping_threads -= 1;
        for transport in &mut self.transports {
            transport.end_sleep(self.sleeping_threads > 0);
        }
    }
}

#[inline]
fn zero_if_blocked(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        other => other,
    }
}
