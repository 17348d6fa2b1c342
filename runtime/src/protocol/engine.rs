//! A rank's link and matching state. It sits behind the rank's one lock, and never blocks.

use std::io;
use std::sync::Arc;
use std::task::{Poll, Waker};

use slab::Slab;

use super::frame::{Header, Kind, Malformed};
use super::incoming::{Inbound, READ_BUFFER};
use super::ledger::{CallRecord, Description, Ledger};
use super::matching::Matcher;
use super::operation::{Operation, Purpose, State};
use super::peer::Traffic;
use super::peer::{Peer, credit_window};
use super::shortcut::SHORTCUTS;
use crate::Error;
use crate::Pacing;
use crate::transport::Event;
use crate::transport::Links;
use crate::transport::links::Wires;

/// How hard one pass over the links tries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Read only the link that the one waiting operation waits on, which saves a system call.
    Glance,
    /// Leave a long unmatched payload in its link: its receive may come soon and save a copy.
    Patient,
    /// Leave nothing unread but what a receive has just been woken for.
    Thorough,
}

/// What the engine finds under the lock, for the rank to act on outside it.
pub(crate) enum Fault {
    /// `ours` is `None` if this rank has no record of the call.
    Mismatch {
        ours: Option<Arc<CallRecord>>,
        peer: usize,
        theirs: Arc<Description>,
    },
    Malformed {
        peer: usize,
        what: Malformed,
    },
    LinkLost {
        peer: usize,
        cause: io::Error,
    },
}

/// What must happen once the lock is released.
#[derive(Default)]
pub(crate) struct Aftermath {
    /// Nearly always all wakers are the same one, which then needs no allocation.
    pub(crate) first_waker: Option<Waker>,
    pub(crate) other_wakers: Vec<Waker>,
    pub(crate) faults: Vec<Fault>,
}

pub(crate) struct Engine {
    pub(crate) own_rank: usize,
    pub(crate) wires: Wires,
    pub(crate) window: usize,
    pub(crate) peers: Vec<Option<Box<Peer>>>,
    pub(crate) operations: Slab<Operation>,
    pub(crate) messages: Slab<Inbound>,
    pub(crate) matcher: Matcher,
    pub(crate) ledger: Ledger,
    pub(crate) read_buffer: Vec<u8>,
    events: Vec<Event>,
    /// The peers with control frames to write before the lock is released.
    unflushed: Vec<usize>,
    /// The operation that last had to wait, and the peer from which it waits to hear.
    last_awaited: Option<(usize, usize)>,
    /// Ranks share cores, so that a read in vain keeps another rank from its work.
    pub(crate) is_crowded: bool,
    /// How many more receives may take the shortcut before all links are served.
    pub(crate) shortcuts_left: u32,
    pub(crate) aftermath: Aftermath,
    pub(crate) failure: Option<Error>,
    pub(crate) pacing: Pacing,
    /// A call was abandoned, so frames that nobody receives are to be expected.
    pub(crate) out_of_step: bool,
    pub(crate) closing: bool,
    closer: Option<Waker>,
    /// How often all links have been served.
    pub(crate) passes: u64,
}

impl Engine {
    pub(crate) fn new(own_rank: usize, size: usize, links: Box<dyn Links>) -> Engine {
        Engine {
            own_rank,
            wires: Wires::new(own_rank, links),
            window: credit_window(size),
            peers: (0..size).map(|_| None).collect(),
            operations: Slab::new(),
            messages: Slab::new(),
            matcher: Matcher::default(),
            ledger: Ledger::default(),
            read_buffer: vec![0; READ_BUFFER],
            events: Vec::new(),
            unflushed: Vec::new(),
            last_awaited: None,
            is_crowded: false,
            shortcuts_left: 0,
            aftermath: Aftermath::default(),
            failure: None,
            pacing: Pacing::default(),
            out_of_step: false,
            closing: false,
            closer: None,
            passes: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn peer(&mut self, peer: usize) -> &mut Peer {
        self.peer_and_wires(peer).0
    }

    #[inline(always)]
    pub(crate) fn peer_and_wires(&mut self, peer: usize) -> (&mut Peer, &mut Wires) {
        if self.peers[peer].is_none() {
            self.meet(peer);
        }
        (self.peers[peer].as_mut().expect("it has been met"), &mut self.wires)
    }

    #[cold]
    fn meet(&mut self, peer: usize) {
        self.peers[peer] = Some(Box::new(Peer { credit: self.window, ..Peer::default() }));
        if self.closing {
            self.send_control(peer, Header::new(Kind::Goodbye, 0));
        }
    }

    fn known_peers(&self) -> impl Iterator<Item = (usize, &Peer)> {
        let known =
            self.peers.iter().enumerate().filter_map(|(rank, peer)| Some((rank, peer.as_deref()?)));
        known.filter(|&(rank, _)| rank != self.own_rank)
    }

    pub(crate) fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.known_peers().map(|(peer, state)| Traffic {
            peer,
            sent: state.outbox.end(),
            written: state.outbox.written(),
            received: state.bytes_read,
        })
    }

    /// The wakers that it holds.
    pub(crate) fn wakers(&self) -> impl Iterator<Item = &Waker> {
        self.operations
            .iter()
            .filter_map(|(_, operation)| operation.waker.as_ref())
            .chain(&self.closer)
    }

    pub(crate) fn set_pacing(&mut self, pacing: Pacing) {
        self.pacing = pacing;
        self.wires.links.pace(&pacing);
    }

    /// Serves the links once, and says whether anything happened.
    pub(crate) fn pass(&mut self, effort: Effort) -> bool {
        if effort == Effort::Glance
            && self.operations.len() == 1
            && (self.is_crowded || self.shortcuts_left > 0)
            && let Some((operation, peer)) = self.last_awaited
            && self.operations.contains(operation)
        {
            return (!self.is_crowded && self.invite(operation)) || self.read_link(peer, effort);
        }
        self.shortcuts_left = if self.is_crowded { 0 } else { SHORTCUTS };
        self.passes += 1;
        let mut events = std::mem::take(&mut self.events);
        self.wires.links.events(&mut events);
        let mut moved = false;
        for event in events.drain(..) {
            moved |= match event {
                Event::Readable(peer) => self.read_link(peer, effort),
                Event::Writable(peer) => {
                    self.resume_writing(peer);
                    true
                }
            };
        }
        self.events = events;
        moved
    }

    /// Whether [`settle`](Engine::settle) has nothing to do.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.unflushed.is_empty()
            && !self.wires.has_own_bytes()
            && self.aftermath.first_waker.is_none()
            && self.aftermath.faults.is_empty()
    }

    /// Writes the control frames queued under this hold of the lock, and reads what this rank has
    /// sent to itself, for which no event would come.
    pub(crate) fn settle(&mut self) -> Aftermath {
        loop {
            if let Some(peer) = self.unflushed.pop() {
                self.flush(peer);
            } else if self.wires.has_own_bytes() {
                self.read_through_buffer(self.own_rank);
            } else {
                break;
            }
        }
        std::mem::take(&mut self.aftermath)
    }

    pub(crate) fn send_control(&mut self, peer: usize, header: Header) {
        let state = self.peer(peer);
        let header = state.with_credit(header);
        state.outbox.queue(header, &[]);
        if self.unflushed.last() != Some(&peer) {
            self.unflushed.push(peer);
        }
    }

    pub(crate) fn add_operation(&mut self, purpose: Purpose, state: State) -> usize {
        if let Some(peer) = purpose.pattern.source {
            self.peer_waiters(peer, 1);
        }
        self.operations.insert(Operation { purpose, waker: None, state })
    }

    pub(crate) fn remove_operation(&mut self, operation: usize) -> Operation {
        let operation = self.operations.remove(operation);
        if let Some(peer) = operation.purpose.pattern.source {
            self.peer_waiters(peer, -1);
        }
        operation
    }

    fn peer_waiters(&mut self, peer: usize, change: isize) {
        let waiters = &mut self.peer(peer).waiters;
        *waiters = waiters.wrapping_add_signed(change);
    }

    pub(crate) fn suspend<T>(&mut self, key: usize, waker: &Waker) -> Poll<T> {
        let operation = &mut self.operations[key];
        match &mut operation.waker {
            Some(old) => old.clone_from(waker),
            none => *none = Some(waker.clone()),
        }
        let peer = operation.purpose.pattern.source.filter(|_| operation.state != State::Sending);
        self.last_awaited = peer.map(|peer| (key, peer));
        Poll::Pending
    }

    pub(crate) fn wake(&mut self, operation: usize) {
        let waker = self.operations.get_mut(operation).and_then(|operation| operation.waker.take());
        self.wake_later(waker);
    }

    fn wake_later(&mut self, waker: Option<Waker>) {
        match (waker, &self.aftermath.first_waker) {
            (Some(waker), Some(first)) if !first.will_wake(&waker) => {
                self.aftermath.other_wakers.push(waker)
            }
            (waker, None) => self.aftermath.first_waker = waker,
            _ => {}
        }
    }

    pub(crate) fn wake_closer(&mut self) {
        let closer = self.closer.take();
        self.wake_later(closer);
    }

    /// Makes every pending and later operation return `error`, unless an earlier one stands.
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        let waiting: Vec<usize> = self.operations.iter().map(|(operation, _)| operation).collect();
        waiting.into_iter().for_each(|operation| self.wake(operation));
        self.wake_closer();
    }

    pub(crate) fn end_link(&mut self, peer: usize, fault: Fault) {
        let state = self.peer(peer);
        if std::mem::replace(&mut state.ended, true) {
            return;
        }
        if !state.said_goodbye {
            self.aftermath.faults.push(fault);
        }
        if peer != self.own_rank {
            self.wires.links.close(peer);
        }
        self.wake_closer();
    }

    /// Records a call, and checks it against what other ranks have sent for it already.
    pub(crate) fn begin_call(&mut self, call: Arc<CallRecord>) {
        if !self.messages.is_empty() {
            let mut early = self.matcher.messages_in(call.channel);
            let fault = early.find_map(|(_, message)| self.messages[message].mismatch(&call));
            self.aftermath.faults.extend(fault);
        }
        self.ledger.record(call);
    }

    /// Says goodbye on every link. Ready once every peer has too, and so all frames have been read.
    pub(crate) fn poll_close(&mut self, waker: &Waker) -> Poll<Result<(), Error>> {
        if !std::mem::replace(&mut self.closing, true) {
            let peers: Vec<usize> = self.known_peers().map(|(rank, _)| rank).collect();
            peers
                .into_iter()
                .for_each(|peer| self.send_control(peer, Header::new(Kind::Goodbye, 0)));
            let stray = self.messages.iter().find_map(|(_, message)| self.stray(message));
            self.aftermath.faults.extend(stray);
        }
        if let Some(failure) = &self.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        let is_done =
            |(_, peer): (usize, &Peer)| peer.said_goodbye && (peer.outbox.is_empty() || peer.ended);
        if self.aftermath.faults.is_empty() && self.known_peers().all(is_done) {
            return Poll::Ready(Ok(()));
        }
        self.closer = Some(waker.clone());
        Poll::Pending
    }

    /// The fault that `message` is at the end of a job, if it belongs to a collective.
    pub(crate) fn stray(&self, message: &Inbound) -> Option<Fault> {
        let theirs = message.description.clone().filter(|_| !self.out_of_step)?;
        let ours = self.ledger.find(message.address.channel).cloned();
        Some(Fault::Mismatch { ours, peer: message.address.source, theirs })
    }
}
