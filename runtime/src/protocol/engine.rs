//! A rank's protocol state, and one pass over its links. The engine sits behind the rank's lock.

use std::io;
use std::sync::Arc;
use std::task::Waker;

use slab::Slab;

use super::buffers::BufferPool;
use super::calls::{CallHistory, CallRecord, RemoteCall};
use super::credit::{Credit, WIDENING_BUDGET};
use super::diverting::Diversions;
use super::fast_path::FAST_RECEIVES;
use super::frame::{Header, Kind, Malformed};
use super::inbound::Inbound;
use super::matching::{MessageIndex, PostedReceives, Stamp};
use super::peer::{Peer, Traffic};
use super::publishing::Publications;
use super::request::{Memory, RequestEntry, RequestId};
use super::scattered::Scattered;
use crate::common::adaptive::Backoff;
use crate::transport::Event;
use crate::transport::links::Links;
use crate::{Error, Pacing};

/// How much one pass over the links reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effort {
    /// If only one request is pending, only its link, which saves a system call.
    AwaitedLink,
    /// All links, but not a long unmatched payload: its receive may come soon and save a copy.
    AllLinks,
    /// All that has arrived, except what a receive has just been woken to read.
    Exhaustive,
}

/// What the engine finds under the lock, for the rank to report outside it.
pub(crate) enum Alert {
    /// `ours` is `None` if this rank has no record of the call.
    Mismatch {
        ours: Option<Arc<CallRecord>>,
        peer: usize,
        theirs: Arc<RemoteCall>,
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
pub(crate) struct Notifications {
    /// Nearly always all wakers are the same one, which then needs no allocation.
    pub(crate) first_waker: Option<Waker>,
    pub(crate) other_wakers: Vec<Waker>,
    pub(crate) alerts: Vec<Alert>,
}

pub(crate) struct Engine {
    pub(crate) links: Links,
    pub(super) window: Credit,
    /// The bytes of credit that this rank can still give beyond that.
    pub(super) widening_left: usize,
    peers: Vec<Option<Box<Peer>>>,
    pub(super) buffers: BufferPool,
    events: Vec<Event>,
    /// The peers with control frames to write before the lock is released.
    unflushed: Vec<usize>,
    pub(super) notifications: Notifications,

    pub(super) requests: Slab<RequestEntry>,
    pub(super) pending_count: usize,
    pub(super) scattered: Slab<Box<dyn Scattered>>,
    /// No driver may be waiting for one of them. It stays set until a request begins alone.
    pub(crate) may_lack_driver: bool,
    pub(super) messages: Slab<Inbound>,
    last_stamp: Stamp,
    pub(super) posted: PostedReceives,
    pub(super) unmatched: MessageIndex,
    /// The probes that wait. Each blocks a thread, so there are few.
    pub(super) probes: Vec<RequestId>,
    /// This rank's deferred sends.
    pub(super) deferred: MessageIndex,
    /// The peers that defer their messages to this rank.
    pub(super) deferring_peers: Vec<usize>,
    pub(crate) calls: CallHistory,
    pub(super) publications: Publications,
    pub(super) diversions: Diversions,

    /// The request that last had to wait, and the peer from which it waits for a frame.
    pub(super) last_awaited: Option<(RequestId, usize)>,
    /// Ranks share cores, so that a read in vain keeps another rank from its work.
    pub(crate) is_crowded: bool,
    /// How many more receives may take the fast path before all links are served.
    pub(super) fast_receives_left: u32,
    pub(super) early_spin: Backoff,
    /// How often all links have been served.
    pub(crate) passes: u64,

    pub(crate) pacing: Pacing,
    pub(crate) failure: Option<Error>,
    /// A call was abandoned, so frames that nobody receives are to be expected.
    pub(crate) is_out_of_step: bool,
    pub(crate) is_closing: bool,
    pub(super) closer: Option<Waker>,
}

impl Engine {
    /// All ranks of a job must have the same `window`.
    pub(crate) fn new(links: Links, window: Credit) -> Engine {
        Engine {
            window,
            widening_left: WIDENING_BUDGET,
            peers: (0..links.size()).map(|_| None).collect(),
            links,
            buffers: BufferPool::new(),
            events: Vec::new(),
            unflushed: Vec::new(),
            notifications: Notifications::default(),
            requests: Slab::new(),
            pending_count: 0,
            scattered: Slab::new(),
            may_lack_driver: false,
            messages: Slab::new(),
            last_stamp: 0,
            posted: PostedReceives::default(),
            unmatched: MessageIndex::default(),
            probes: Vec::new(),
            deferred: MessageIndex::default(),
            deferring_peers: Vec::new(),
            calls: CallHistory::default(),
            publications: Publications::default(),
            diversions: Diversions::default(),
            last_awaited: None,
            is_crowded: false,
            fast_receives_left: 0,
            early_spin: Backoff::default(),
            passes: 0,
            pacing: Pacing::default(),
            failure: None,
            is_out_of_step: false,
            is_closing: false,
            closer: None,
        }
    }

    #[inline]
    pub(super) fn stamp(&mut self) -> Stamp {
        self.last_stamp += 1;
        self.last_stamp
    }

    #[inline(always)]
    pub(super) fn peer(&mut self, peer: usize) -> &mut Peer {
        self.peer_and_links(peer).0
    }

    #[inline(always)]
    pub(super) fn peer_and_links(
        &mut self,
        peer: usize,
    ) -> (&mut Peer, &mut Links, &mut BufferPool) {
        if self.peers[peer].is_none() {
            self.add_peer(peer);
        }
        let state = self.peers[peer].as_mut().expect("it has just been added");
        (state, &mut self.links, &mut self.buffers)
    }

    #[cold]
    fn add_peer(&mut self, peer: usize) {
        self.peers[peer] = Some(Box::new(Peer::new(self.window)));
        if self.is_closing {
            self.send_control(peer, Header::new(Kind::Goodbye, 0));
        }
    }

    /// The other ranks that this one has talked to, or waited for.
    pub(super) fn known_peers(&self) -> impl Iterator<Item = (usize, &Peer)> {
        let known =
            self.peers.iter().enumerate().filter_map(|(rank, peer)| Some((rank, peer.as_deref()?)));
        known.filter(|&(rank, _)| rank != self.links.own_rank())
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
        self.requests.iter().filter_map(|(_, entry)| entry.waker.as_ref()).chain(&self.closer)
    }

    pub(crate) fn set_pacing(&mut self, pacing: Pacing) {
        self.pacing = pacing;
        self.links.pace(&pacing);
    }

    /// Serves the links once, and says whether anything happened.
    pub(crate) fn pass(&mut self, effort: Effort) -> bool {
        if effort == Effort::AwaitedLink
            && self.pending_count == 1
            && (self.is_crowded || self.fast_receives_left > 0)
            && let Some((request, peer)) = self.last_awaited
            && self.requests.get(request).is_some_and(RequestEntry::is_pending)
        {
            return (!self.is_crowded && self.wake_to_spin(request))
                || self.read_link(peer, effort);
        }
        self.serve_links(effort, None)
    }

    /// The same for all links, though nothing is read from `except`.
    pub(super) fn serve_links(&mut self, effort: Effort, except: Option<usize>) -> bool {
        self.fast_receives_left = if self.is_crowded { 0 } else { FAST_RECEIVES };
        self.passes += 1;
        let mut events = std::mem::take(&mut self.events);
        self.links.events(&mut events);
        let mut has_moved = false;
        for event in events.drain(..) {
            has_moved |= match event {
                Event::Readable(peer) if except == Some(peer) => false,
                Event::Readable(peer) => self.read_link(peer, effort.max(Effort::AllLinks)),
                Event::Writable(peer) => {
                    self.resume_writing(peer);
                    true
                }
                Event::LoanOver { peer, was_pulled } => {
                    self.end_loan(peer, was_pulled);
                    true
                }
                Event::WatchOver(request) => {
                    self.wake(request);
                    true
                }
            };
        }
        self.events = events;
        has_moved
    }

    /// Whether [`settle`](Engine::settle) has nothing to do.
    #[inline]
    pub(crate) fn is_settled(&self) -> bool {
        self.unflushed.is_empty()
            && !self.links.has_own_bytes()
            && self.notifications.first_waker.is_none()
            && self.notifications.alerts.is_empty()
    }

    /// Ends a run of calls: writes the control frames that they queued, and reads what this rank has
    /// sent to itself, for which no event would come.
    pub(crate) fn settle(&mut self) -> Notifications {
        loop {
            if let Some(peer) = self.unflushed.pop() {
                self.flush(peer);
            } else if self.links.has_own_bytes() {
                self.read_through_buffer(self.links.own_rank());
            } else {
                return std::mem::take(&mut self.notifications);
            }
        }
    }

    /// Queues a frame without payload, which [`settle`](Engine::settle) writes.
    pub(super) fn send_control(&mut self, peer: usize, header: Header) {
        let state = self.peer(peer);
        let header = state.credit.pay_with(header);
        state.outbox.queue(header, &[]);
        if self.unflushed.last() != Some(&peer) {
            self.unflushed.push(peer);
        }
    }

    #[inline]
    pub(super) fn wake(&mut self, request: RequestId) {
        if let Some(waker) = self.requests[request].waker.take() {
            self.wake_later(waker);
        }
    }

    pub(super) fn wake_later(&mut self, waker: Waker) {
        match &self.notifications.first_waker {
            None => self.notifications.first_waker = Some(waker),
            Some(first) if first.will_wake(&waker) => {}
            Some(_) => self.notifications.other_wakers.push(waker),
        }
    }

    /// Wakes every request, and gives up all attached memory. Only the first failure is kept.
    pub(crate) fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        let requests: Vec<RequestId> = self.requests.iter().map(|(request, _)| request).collect();
        for request in requests {
            self.recall_loan(request);
            let memory = &mut self.requests[request].memory;
            if memory.is_attached() {
                *memory = Memory::Lent;
            }
            self.wake(request);
        }
        self.scattered.clear();
        self.wake_closer();
    }

    /// Records a call, and checks it against what other ranks have sent for it already.
    #[inline(always)]
    pub(crate) fn begin_call(&mut self, make: impl FnOnce() -> CallRecord) -> Arc<CallRecord> {
        let call = self.calls.record(make);
        if !self.unmatched.is_empty() {
            self.check_early_messages(&call);
        }
        call
    }

    #[inline(never)]
    fn check_early_messages(&mut self, call: &Arc<CallRecord>) {
        let mut early = self.unmatched.in_channel(call.channel);
        let mismatch = early.find_map(|message| self.messages[message].mismatch(call));
        self.notifications.alerts.extend(mismatch);
    }
}
