//! Receives: posting them, pairing them with messages, and moving the bytes.

use std::task::{Poll, Waker};

use super::engine::Engine;
use super::fast_path::COPY_LIMIT;
use super::frame::{Header, Kind};
use super::inbound::{Inbound, Owner};
use super::request::{Envelope, Memory, Outcome, Purpose, RequestId, Spin, State};

impl Engine {
    /// Posts a receive. Its `memory` is owned or lent, and lent memory may be attached afterwards.
    #[inline]
    pub(crate) fn start_receive(&mut self, purpose: Purpose, memory: Memory) -> RequestId {
        debug_assert!(!memory.is_attached(), "only `attach` may attach memory");
        let pattern = purpose.pattern;
        let receive = self.add_request(purpose, State::Posted(Spin::NotYet), memory);
        if !self.unmatched.is_empty()
            && let Some(message) = self.unmatched.oldest(pattern)
            && self.agrees(receive, message)
        {
            self.unmatched.remove(message);
            self.pair(receive, message);
            return receive;
        }
        let stamp = self.stamp();
        self.posted.add(pattern, stamp, receive);
        if !self.deferring_peers.is_empty() {
            self.query_for_receive(pattern);
        }
        receive
    }

    /// Gives a message to the receive that waits for it, or keeps it for a later one.
    pub(super) fn place(&mut self, message: usize) {
        let address = self.messages[message].address;
        if let Some(receive) = self.posted.oldest(address)
            && self.agrees(receive, message)
        {
            self.posted.remove(self.requests[receive].purpose.pattern, receive);
            return self.pair(receive, message);
        }
        let inbound = &self.messages[message];
        self.unmatched.add(address, inbound.stamp, message);
        if inbound.call.is_some() {
            let published = || self.publications.call_in(address.channel);
            let differs = || inbound.mismatch(self.calls.find(address.channel).or_else(published)?);
            let mismatch = if self.is_closing { self.stray(inbound) } else { differs() };
            self.notifications.alerts.extend(mismatch);
        }
        self.wake_probes(|pattern| pattern.fits(&address));
    }

    /// Whether both belong to the same call. If not, the job fails, and the receive with it.
    #[inline]
    pub(super) fn agrees(&mut self, receive: RequestId, message: usize) -> bool {
        let ours = self.requests[receive].purpose.call.as_ref();
        let Some(mismatch) = ours.and_then(|ours| self.messages[message].mismatch(ours)) else {
            return true;
        };
        self.notifications.alerts.push(mismatch);
        false
    }

    /// Joins a receive and a message, both of which have been taken out of matching.
    #[inline(never)]
    pub(super) fn pair(&mut self, receive: RequestId, message: usize) {
        self.requests[receive].state = State::Matched { message, is_woken_to_read: false };
        let inbound = &mut self.messages[message];
        inbound.owner = Owner::Request(receive);
        let (peer, id) = (inbound.address.peer, inbound.id);
        let price = std::mem::take(&mut inbound.price);
        if std::mem::take(&mut inbound.awaits_grant) {
            self.send_control(peer, Header::new(Kind::Grant, id));
        }
        self.refund(peer, price);
        self.resume_receive(receive, message);
    }

    /// Moves a receive with attached memory on as far as its message has come, and wakes any other.
    #[allow(unsafe_code)]
    pub(super) fn resume_receive(&mut self, receive: RequestId, message: usize) {
        let span = match self.requests[receive].memory {
            Memory::Attached(span) => span,
            Memory::Scattered(key) => return self.resume_scattered(receive, message, key),
            Memory::Owned | Memory::Lent => return self.wake(receive),
        };
        if self.may_pull(message) {
            // SAFETY: the span is attached to a receive that has not ended.
            self.pull(message, unsafe { span.bytes_mut() });
        }
        let inbound = &mut self.messages[message];
        // SAFETY: as above.
        self.buffers.give(inbound.unbuffer(unsafe { span.bytes_mut() }));
        if inbound.is_whole() {
            let envelope = self.remove_message(message).envelope();
            self.complete(receive, Outcome::Received(envelope, Vec::new()));
        }
    }

    /// Polls a receive whose memory is owned, or else lent as `into`.
    pub(crate) fn poll_receive(
        &mut self,
        receive: RequestId,
        mut into: Option<&mut [u8]>,
        waker: &Waker,
    ) -> Poll<Outcome> {
        if let State::Posted(spin @ Spin::Due) = &mut self.requests[receive].state {
            *spin = Spin::Over;
            if let Some(outcome) = self.spin(receive, into.as_deref_mut()) {
                return Poll::Ready(outcome);
            }
        }
        match (&mut self.requests[receive].state, into) {
            (State::Posted(_), into) => {
                self.expect_length(receive, into.map_or(0, |into| into.len()))
            }
            (State::Matched { message, is_woken_to_read }, Some(into)) => {
                *is_woken_to_read = false;
                let message = *message;
                self.deliver(receive, message, into);
            }
            (&mut State::Matched { message, .. }, None) => {
                self.pull_to_own_buffer(receive, message)
            }
            _ => {}
        }
        if let State::Matched { message, .. } = self.requests[receive].state
            && self.messages[message].is_whole()
        {
            self.remove_request(receive);
            let inbound = self.remove_message(message);
            return Poll::Ready(Outcome::Received(inbound.envelope(), inbound.buffer));
        }
        self.poll(receive, waker)
    }

    /// The message that a receive has been matched with, while its bytes are on their way.
    #[inline]
    pub(crate) fn matched(&self, receive: RequestId) -> Option<Envelope> {
        let State::Matched { message, .. } = self.requests[receive].state else { return None };
        Some(self.messages[message].envelope())
    }

    #[inline]
    pub(super) fn expect_length(&mut self, receive: RequestId, length: usize) {
        if let Some(peer) = self.requests[receive].purpose.pattern.peer {
            self.peer(peer).expects_long_message = length > COPY_LIMIT;
        }
    }

    /// Moves into `into` what was buffered, then what the link has.
    fn deliver(&mut self, receive: RequestId, message: usize, into: &mut [u8]) {
        let peer = self.messages[message].address.peer;
        self.peer(peer).expects_long_message = false;
        if self.may_pull(message) {
            self.pull(message, into);
        }
        // The sender may abandon the message in any frame that is read here.
        while matches!(self.requests[receive].state, State::Matched { .. }) {
            let inbound = &mut self.messages[message];
            let start = inbound.arrived;
            self.buffers.give(inbound.unbuffer(into));
            let Some(left) = self.peer(peer).readable_payload(message) else { return };
            match into.get_mut(start..start + left) {
                Some(room) => {
                    let (read, next_header) = self.read_payload(peer, room);
                    self.messages[message].arrived += read;
                    self.take_bytes(peer, next_header.as_slice());
                }
                None => _ = self.read_through_buffer(peer),
            }
        }
    }

    /// Returns a message that no receive has taken any of to its place in the order.
    pub(super) fn put_back(&mut self, message: usize) {
        let inbound = &mut self.messages[message];
        if inbound.is_revoked && inbound.awaits_grant {
            return self.revoke(message);
        }
        inbound.owner = Owner::Nobody;
        if inbound.is_early { self.put_back_early(message) } else { self.place(message) }
    }

    pub(super) fn discard(&mut self, message: usize) {
        let inbound = &mut self.messages[message];
        inbound.owner = Owner::Discarded;
        inbound.buffer = Vec::new();
        if inbound.is_whole() {
            self.remove_message(message);
        }
    }

    /// Agrees to the cancellation of a message that has not been granted.
    pub(super) fn revoke(&mut self, message: usize) {
        let Inbound { address, id, .. } = self.messages[message];
        self.withdraw(message);
        self.send_control(address.peer, Header::new(Kind::Revoked, id));
    }

    /// Removes a message whose sender has taken it back, and says who had it.
    pub(super) fn withdraw(&mut self, message: usize) -> Owner {
        let was_unmatched = self.messages[message].owner == Owner::Nobody;
        if was_unmatched {
            self.take_unmatched(message);
        }
        let inbound = self.remove_message(message);
        self.refund(inbound.address.peer, inbound.price);
        if was_unmatched && inbound.is_early {
            self.query_again(inbound.address);
        }
        inbound.owner
    }

    /// Takes a message that has no owner out of matching.
    pub(super) fn take_unmatched(&mut self, message: usize) {
        if self.messages[message].is_early {
            self.take_early(message);
        } else {
            self.unmatched.remove(message);
        }
    }

    #[inline]
    pub(super) fn remove_message(&mut self, message: usize) -> Inbound {
        let inbound = self.messages.remove(message);
        let state = self.peer(inbound.address.peer);
        if state.open_messages.get(&inbound.id) == Some(&message) {
            state.open_messages.remove(&inbound.id);
        }
        if inbound.is_early
            && let Some(queries) = &mut state.queries
        {
            queries.forget(inbound.stamp);
        }
        inbound
    }
}
