//! Sends: opening a message, paying for it, and writing its bytes.

use std::task::{Poll, Waker};

use super::calls::CallRecord;
use super::element::Element;
use super::engine::{Alert, Engine};
use super::frame::{DESCRIPTIONS, Header, Kind, MAX_DESCRIPTION, Scope};
use super::matching::Address;
use super::peer::Peer;
use super::pulling::Lent;
use super::request::{Memory, Outcome, Purpose, RequestId, State};

/// A message that is to be sent.
pub(crate) struct Outbound<'a> {
    pub(crate) to: Address,
    pub(crate) call: Option<&'a CallRecord>,
    pub(crate) bytes: &'a [u8],
    /// Its bytes wait for the receive, whatever the credit.
    pub(crate) is_rendezvous: bool,
    pub(crate) element: Element,
}

/// How far one send has come.
#[derive(Clone, Copy)]
pub(super) struct Outgoing {
    pub(super) peer: usize,
    pub(super) id: u32,
    pub(super) length: usize,
    /// The bytes that the link has taken.
    pub(super) sent: usize,
    pub(super) is_rendezvous: bool,
    pub(super) element: Element,
    pub(super) stage: SendStage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SendStage {
    /// The receiver has not been told of it.
    Deferred,
    /// It waits for a grant, or for credit.
    Announced,
    /// It waits for a grant, or for the receiver to agree to its cancellation.
    Revoking,
    /// It waits for the receiver to pull its bytes.
    OnLoan,
    Writable,
    /// It waits for the link to take more.
    Blocked,
    /// It waits for the stream to have left up to this position.
    Leaving(u64),
}

impl Outgoing {
    pub(super) fn awaits_receiver(&self) -> bool {
        matches!(self.stage, SendStage::Deferred | SendStage::Announced | SendStage::Revoking)
    }
}

impl Engine {
    /// Opens a message. Most need `bytes` no longer when this returns; the others get a request,
    /// with lent memory.
    #[inline]
    pub(crate) fn start_send(
        &mut self,
        message: Outbound<'_>,
        purpose: impl FnOnce() -> Purpose,
    ) -> Option<RequestId> {
        let Outbound { to, call, bytes, is_rendezvous, element } = message;
        let (peer, length) = (to.peer, bytes.len());
        let state = self.peer(peer);
        let mut outgoing = Outgoing { element, ..state.number(peer, length, is_rendezvous) };
        let (id, may_open) = (outgoing.id, state.may_open());
        if !may_open || !state.can_pay_for(&outgoing) {
            let request = self.add_request(purpose(), State::Send(outgoing), Memory::Lent);
            if may_open {
                self.open(request, Scope::Link);
            } else if !is_rendezvous && self.may_copy(peer, length) {
                self.defer_copy(request, to, bytes);
                return None;
            } else {
                self.defer(request, to);
            }
            return Some(request);
        }
        let opening = state.opening(&outgoing, to, call, Scope::Link);
        let opening = state.credit.pay_with(opening);
        let first = match self.try_lend(peer, opening, call, bytes) {
            None => opening,
            Some(Lent::Withdrawn) => Header::new(Kind::Data, id),
            Some(Lent::Pulled) => return None,
            Some(Lent::Lasting) => {
                let request = self.add_request(purpose(), State::Send(outgoing), Memory::Lent);
                self.keep_loan(peer, request);
                return Some(request);
            }
        };
        outgoing.sent = self.write(peer, first, bytes);
        if outgoing.sent == length
            && self.peer(peer).outbox.is_empty()
            && self.links.unsent(peer) == 0
        {
            return None;
        }
        let request = self.add_request(purpose(), State::Send(outgoing), Memory::Lent);
        self.await_link(request);
        Some(request)
    }

    /// Polls a send, which must be lent the same `bytes` each time.
    pub(crate) fn poll_send(
        &mut self,
        request: RequestId,
        bytes: &[u8],
        waker: &Waker,
    ) -> Poll<Outcome> {
        self.write_rest(request, bytes);
        self.poll(request, waker)
    }

    /// The send in this entry, if the entry is still there and is one.
    pub(super) fn outgoing(&mut self, request: RequestId) -> Option<&mut Outgoing> {
        match &mut self.requests.get_mut(request)?.state {
            State::Send(outgoing) => Some(outgoing),
            _ => None,
        }
    }

    /// Tells the receiver of a message, which is the oldest unopened one in `scope`.
    pub(super) fn open(&mut self, request: RequestId, scope: Scope) {
        let Some(&mut outgoing) = self.outgoing(request) else { return };
        let purpose = &self.requests[request].purpose;
        let to = purpose.pattern.exact().expect("a send has a peer and a tag");
        let call = purpose.call.clone();
        let state = self.peer(to.peer);
        let opening = state.opening(&outgoing, to, call.as_deref(), scope);
        let is_short = opening.kind == Kind::Announce && !outgoing.is_rendezvous;
        let is_first_short = is_short && state.short_of_credit.is_empty();
        if opening.kind == Kind::Announce {
            state.announced.insert(outgoing.id, request);
        }
        if is_short && outgoing.length <= state.credit.sending.bytes {
            state.short_of_credit.push_back(outgoing.id);
        }
        self.send_control(to.peer, opening);
        if is_first_short {
            self.ask_to_widen(to.peer, outgoing.length);
        }
        let is_eager = opening.kind == Kind::Eager;
        self.set_stage(request, if is_eager { SendStage::Writable } else { SendStage::Announced });
    }

    pub(super) fn set_stage(&mut self, request: RequestId, stage: SendStage) {
        if let Some(outgoing) = self.outgoing(request) {
            outgoing.stage = stage;
            if stage == SendStage::Writable {
                self.resume_send(request);
            }
        }
    }

    /// Moves a send with attached memory on, and wakes any other.
    #[allow(unsafe_code)]
    pub(super) fn resume_send(&mut self, request: RequestId) {
        match self.requests[request].memory {
            // SAFETY: the span is attached to a send that has not ended.
            Memory::Attached(span) => self.write_rest(request, unsafe { span.bytes() }),
            Memory::Scattered(key) => self.write_scattered(request, key),
            _ => self.wake(request),
        }
    }

    fn write_rest(&mut self, request: RequestId, bytes: &[u8]) {
        let Some(&mut Outgoing { peer, id, sent, stage: SendStage::Writable, .. }) =
            self.outgoing(request)
        else {
            return;
        };
        if sent < bytes.len() {
            let written = self.write(peer, Header::new(Kind::Data, id), &bytes[sent..]);
            self.outgoing(request).expect("only this send can end itself").sent += written;
        }
        self.await_link(request);
    }

    /// After a write: waits for room, or for the last byte to leave, or ends the send.
    pub(super) fn await_link(&mut self, request: RequestId) {
        let Some(&mut Outgoing { peer, sent, length, .. }) = self.outgoing(request) else { return };
        let departed = self.departed(peer);
        let state = self.peer(peer);
        let end = state.outbox.end();
        if sent < length {
            state.short_of_room.push_back(request);
            self.set_stage(request, SendStage::Blocked);
        } else if end > departed {
            state.leaving.push_back((end, request));
            self.set_stage(request, SendStage::Leaving(end));
        } else {
            self.complete(request, Outcome::Sent);
        }
    }

    pub(super) fn cancel_send(&mut self, request: RequestId) {
        let Some(&mut Outgoing { peer, id, stage, .. }) = self.outgoing(request) else { return };
        match stage {
            SendStage::Deferred => {
                self.drop_deferred(request);
                self.complete(request, Outcome::Cancelled);
            }
            SendStage::Announced => {
                self.set_stage(request, SendStage::Revoking);
                self.send_control(peer, Header::new(Kind::Revoke, id));
                self.spend_credit(peer);
            }
            _ => {}
        }
    }

    pub(super) fn abandon_send(&mut self, request: RequestId, culprit: usize) {
        let Some(&mut Outgoing { peer, id, stage, .. }) = self.outgoing(request) else { return };
        self.peer(peer).announced.remove(&id);
        match stage {
            SendStage::Deferred => self.drop_deferred(request),
            SendStage::Leaving(_) => {}
            SendStage::OnLoan if self.recall_loan(request) => {}
            _ if self.failure.is_some() => {}
            _ => {
                let abandon = Header { tag: culprit as u32, ..Header::new(Kind::Abandon, id) };
                self.send_control(peer, abandon);
            }
        }
        self.remove_request(request);
    }

    /// The announced message `id` may go, unless it has gone or been abandoned.
    pub(super) fn take_grant(&mut self, peer: usize, id: u32) {
        if let Some(request) = self.peer(peer).announced.remove(&id) {
            self.set_stage(request, SendStage::Writable);
            self.spend_credit(peer);
        }
    }

    pub(super) fn take_revoked(&mut self, peer: usize, id: u32) {
        if let Some(request) = self.peer(peer).announced.remove(&id) {
            self.complete(request, Outcome::Cancelled);
        }
    }

    /// Pays for as many announced messages as the credit covers, then opens deferred ones.
    pub(super) fn spend_credit(&mut self, peer: usize) {
        while let Some(&id) = self.peer(peer).short_of_credit.front() {
            if let Some(&request) = self.peer(peer).announced.get(&id)
                && let Some(&mut Outgoing { length, stage: SendStage::Announced, .. }) =
                    self.outgoing(request)
            {
                let state = self.peer(peer);
                if length > state.credit.available.bytes {
                    break;
                }
                state.credit.available.bytes -= length;
                state.announced.remove(&id);
                let charge = Header { total: length as u64, ..Header::new(Kind::Charge, id) };
                self.send_control(peer, charge);
                self.set_stage(request, SendStage::Writable);
            }
            self.peer(peer).short_of_credit.pop_front();
        }
        self.open_deferred(peer);
    }

    pub(super) fn resume_writing(&mut self, peer: usize) {
        self.peer(peer).outbox.unblock();
        self.flush(peer);
        // A send that fills the link again goes to the back, and the rest wait for the next event.
        for _ in 0..self.peer(peer).short_of_room.len() {
            let state = self.peer(peer);
            if state.outbox.is_blocked() {
                return;
            }
            if let Some(request) = state.short_of_room.pop_front()
                && self.outgoing(request).is_some_and(|send| send.stage == SendStage::Blocked)
            {
                self.set_stage(request, SendStage::Writable);
            }
        }
    }

    pub(super) fn flush(&mut self, peer: usize) {
        let (state, links, buffers) = self.peer_and_links(peer);
        let result = state.outbox.flush(links, peer);
        state.outbox.release(&mut buffers.write);
        match result {
            Ok(()) => self.complete_departed(peer),
            Err(cause) => self.end_link(peer, Alert::LinkLost { peer, cause }),
        }
    }

    /// Returns how many of `bytes` are written or queued.
    #[inline]
    pub(super) fn write(&mut self, peer: usize, header: Header, bytes: &[u8]) -> usize {
        let (state, links, buffers) = self.peer_and_links(peer);
        let result = state.outbox.send(links, peer, header, bytes, &mut buffers.write);
        state.outbox.release(&mut buffers.write);
        if !state.leaving.is_empty() || self.is_closing {
            self.complete_departed(peer);
        }
        result.unwrap_or_else(|cause| {
            self.end_link(peer, Alert::LinkLost { peer, cause });
            0
        })
    }

    fn complete_departed(&mut self, peer: usize) {
        while let Some(&(end, request)) = self.peer(peer).leaving.front()
            && end <= self.departed(peer)
        {
            self.peer(peer).leaving.pop_front();
            let is_it =
                |send: &mut Outgoing| (send.peer, send.stage) == (peer, SendStage::Leaving(end));
            if self.outgoing(request).is_some_and(is_it) {
                self.complete(request, Outcome::Sent);
            }
        }
        if self.is_closing {
            self.wake_closer();
        }
    }

    /// The position in the stream to `peer` up to which everything has left.
    #[inline]
    fn departed(&mut self, peer: usize) -> u64 {
        self.peer(peer).outbox.written() - self.links.unsent(peer)
    }
}

impl Peer {
    /// The next message to this peer.
    #[inline]
    pub(super) fn number(&mut self, peer: usize, length: usize, is_rendezvous: bool) -> Outgoing {
        let id = self.next_id;
        self.next_id = id.wrapping_add(1);
        let (element, stage) = (Element::UNKNOWN, SendStage::Deferred);
        Outgoing { peer, id, length, sent: 0, is_rendezvous, element, stage }
    }

    /// Whether the peer has room to be told of another message.
    #[inline]
    pub(super) fn may_open(&self) -> bool {
        self.credit.available.messages > 0 && self.deferred.is_none()
    }

    #[inline]
    fn can_pay_for(&self, send: &Outgoing) -> bool {
        !send.is_rendezvous && send.length <= self.credit.available.bytes
    }

    /// Pays for a message, with its bytes if they can go at once, and gives its first header.
    #[inline]
    fn opening(
        &mut self,
        send: &Outgoing,
        to: Address,
        call: Option<&CallRecord>,
        scope: Scope,
    ) -> Header {
        let kind = if self.can_pay_for(send) { Kind::Eager } else { Kind::Announce };
        if kind == Kind::Eager {
            self.credit.available.bytes -= send.length;
        }
        if scope == Scope::Link {
            self.credit.available.messages -= 1;
        }
        Header {
            scope,
            slot: call.map_or(send.element.0, |call| self.describe(call)),
            team: to.channel.team,
            call: to.channel.call,
            tag: to.tag,
            total: send.length as u64,
            ..Header::new(kind, send.id)
        }
    }

    /// The slot where the peer has the description of `call`, which is queued if it has not.
    fn describe(&mut self, call: &CallRecord) -> u8 {
        let key = call.description_key();
        if let Some(slot) = self.described.iter().position(|&known| known == key) {
            return slot as u8;
        }
        let slot = self.next_id as usize % DESCRIPTIONS;
        let slot = self.described.iter().position(|&known| known == 0).unwrap_or(slot);
        self.described[slot] = key;
        let text = call.to_string();
        let header =
            Header { slot: slot as u8, total: call.hash, ..Header::new(Kind::Describe, 0) };
        self.outbox.queue(header, &text.as_bytes()[..text.floor_char_boundary(MAX_DESCRIPTION)]);
        slot as u8
    }
}
