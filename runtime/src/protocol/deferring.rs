//! The sender's side of deferred messages: those for which the receiver has no room at all.
//!
//! They are opened in order as credit returns. The receiver may need a later one first, so it can
//! ask for the oldest one of a channel or a tag. `querying` is its side.
//!
//! Each start of deferring makes the receiver ask about all its receives. So the sender goes on
//! deferring, with the queries standing, until half its window has come back.

use std::collections::VecDeque;

use super::credit::RECORD;
use super::engine::Engine;
use super::frame::{Header, Kind, Scope};
use super::matching::{Address, Pattern};
use super::request::RequestId;
use super::sending::{Outgoing, SendStage};
use crate::common::quick_map::{QuickMap, QuickSet};

/// The deferred messages to one peer.
#[derive(Default)]
pub(super) struct Deferred {
    /// The id and the request of each, oldest first. Some have been opened or cancelled since.
    queue: VecDeque<(u32, RequestId)>,
    /// How many have not.
    count: usize,
    /// The peer's queries that no message has fitted yet.
    standing: QuickSet<Pattern>,
}

/// The bytes of the messages to one peer whose sends have returned although they were deferred.
#[derive(Default)]
pub(super) struct Copies {
    by_request: QuickMap<RequestId, Vec<u8>>,
    /// Their lengths, and a record for each.
    memory: usize,
}

impl Copies {
    pub(super) fn release(&mut self, request: RequestId) {
        if let Some(copy) = self.by_request.remove(&request) {
            self.memory -= copy.len() + RECORD;
        }
    }
}

impl Header {
    /// The pattern that a query from `peer`, or an answer, is about.
    pub(super) fn pattern(&self, peer: usize) -> Pattern {
        let tag = (self.scope == Scope::Tag).then_some(self.tag);
        Pattern { tag, ..self.address(peer).into() }
    }

    /// A frame about `pattern`.
    pub(super) fn about(pattern: Pattern, kind: Kind, id: u32) -> Header {
        Header {
            scope: if pattern.tag.is_some() { Scope::Tag } else { Scope::Channel },
            team: pattern.channel.team,
            call: pattern.channel.call,
            tag: pattern.tag.unwrap_or(0),
            ..Header::new(kind, id)
        }
    }
}

impl Engine {
    #[cold]
    pub(super) fn defer(&mut self, request: RequestId, to: Address) {
        let Some(&mut Outgoing { peer, id, .. }) = self.outgoing(request) else { return };
        if self.peer(peer).deferred.is_none() {
            self.send_control(peer, Header::new(Kind::Deferring, id));
        }
        let stamp = self.stamp();
        self.deferred.add(to, stamp, request);
        let deferred = self.peer(peer).deferred.get_or_insert_default();
        deferred.queue.push_back((id, request));
        deferred.count += 1;
        if self.peer(peer).credit.available.messages > 0 {
            return self.open_deferred(peer);
        }
        let deferred = self.peer(peer).deferred.get_or_insert_default();
        let is_tag_wanted = deferred.standing.remove(&to.into());
        if deferred.standing.remove(&Pattern { tag: None, ..to.into() }) {
            self.undefer(request, Some(Scope::Channel));
        } else if is_tag_wanted {
            self.undefer(request, Some(Scope::Tag));
        }
    }

    /// Sends that wait for their receives must not hold up a short one, however many they are. So
    /// behind them, up to a window of bytes is copied.
    #[cold]
    pub(super) fn may_copy(&mut self, peer: usize, length: usize) -> bool {
        let window = self.window.bytes;
        let state = self.peer(peer);
        let is_behind_others = !state.announced.is_empty()
            || state.deferred.as_ref().is_some_and(|deferred| deferred.count > 0);
        is_behind_others && state.copies.memory + length + RECORD <= window
    }

    /// Defers a copy of `bytes`, and lets the request end by itself.
    #[allow(unsafe_code)]
    pub(super) fn defer_copy(&mut self, request: RequestId, to: Address, bytes: &[u8]) {
        let copies = &mut self.peer(to.peer).copies;
        copies.memory += bytes.len() + RECORD;
        let span = copies.by_request.entry(request).or_insert(bytes.to_vec())[..].into();
        self.requests[request].purpose.is_background = true;
        // SAFETY: the copy is not touched until `complete` releases it.
        unsafe { self.attach(request, span) };
        self.detach(request);
        self.defer(request, to);
    }

    /// Opens as many deferred messages as the credit covers, oldest first.
    pub(super) fn open_deferred(&mut self, peer: usize) {
        loop {
            let state = self.peer(peer);
            let Some(deferred) = &mut state.deferred else { return };
            if state.credit.available.messages == 0 {
                return;
            }
            let Some((id, request)) = deferred.queue.pop_front() else {
                if state.credit.has_messages_to_spare() {
                    state.deferred = None;
                    self.send_control(peer, Header::new(Kind::CaughtUp, 0));
                }
                return;
            };
            if self.is_deferred(peer, id, request) {
                self.undefer(request, Some(Scope::Link));
            }
        }
    }

    pub(super) fn take_query(&mut self, peer: usize, query: &Header) {
        // The query may have crossed the frame that said that nothing is deferred any more.
        if self.peer(peer).deferred.is_none() {
            return;
        }
        let pattern = query.pattern(peer);
        if let Some(request) = self.deferred.oldest(pattern) {
            let scope = if pattern.tag.is_some() { Scope::Tag } else { Scope::Channel };
            return self.undefer(request, Some(scope));
        }
        let state = self.peer(peer);
        let no_match = Header::about(pattern, Kind::NoMatch, state.next_id);
        state.deferred.get_or_insert_default().standing.insert(pattern);
        self.send_control(peer, no_match);
    }

    pub(super) fn forget_queries(&mut self, peer: usize) {
        if let Some(deferred) = &mut self.peer(peer).deferred {
            deferred.standing.clear();
        }
    }

    /// Takes back a deferred message, of which the receiver knows nothing.
    pub(super) fn drop_deferred(&mut self, request: RequestId) {
        self.undefer(request, None);
    }

    /// Takes a message out of the deferred ones, and opens it if there is a `scope`.
    fn undefer(&mut self, request: RequestId, scope: Option<Scope>) {
        let Some(&mut Outgoing { peer, .. }) = self.outgoing(request) else { return };
        self.deferred.remove(request);
        if let Some(scope) = scope {
            self.open(request, scope);
        }
        let Some(mut deferred) = self.peer(peer).deferred.take() else { return };
        deferred.count -= 1;
        // While the oldest message stays, the entries of those that pass it would pile up.
        if deferred.queue.len() > 2 * deferred.count {
            deferred
                .queue
                .retain(|&(id, other)| other != request && self.is_deferred(peer, id, other));
        }
        self.peer(peer).deferred = Some(deferred);
    }

    fn is_deferred(&mut self, peer: usize, id: u32, request: RequestId) -> bool {
        let send = self.outgoing(request);
        send.is_some_and(|send| (send.peer, send.id, send.stage) == (peer, id, SendStage::Deferred))
    }
}
