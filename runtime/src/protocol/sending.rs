//! The engine's side of a send.

use std::task::{Poll, Waker};

use super::engine::{Engine, Fault};
use super::frame::{DESCRIPTIONS, Header, Kind, MAX_DESCRIPTION};
use super::ledger::CallRecord;
use super::matching::Channel;
use super::operation::{Purpose, State};
use super::peer::{MESSAGE_OVERHEAD, Peer};

/// A message that is to be sent.
pub(crate) struct Letter<'a> {
    pub(crate) peer: usize,
    pub(crate) channel: Channel,
    pub(crate) tag: u32,
    pub(crate) call: Option<&'a CallRecord>,
    pub(crate) bytes: &'a [u8],
    pub(crate) is_rendezvous: bool,
}

/// How far one send has come. Its future holds this, and lends the bytes for each poll.
pub(crate) struct Outgoing {
    peer: usize,
    id: u32,
    /// The bytes that the link has taken.
    sent: usize,
    /// Where the message ends in the stream, once all of it is there.
    end: Option<u64>,
    operation: usize,
}

impl Engine {
    /// Opens a message. Most are done with that; the others return what `poll_send` needs.
    #[inline]
    pub(crate) fn start_send(
        &mut self,
        letter: Letter<'_>,
        purpose: impl FnOnce() -> Purpose,
    ) -> Option<Outgoing> {
        let Letter { peer, channel, tag, call, bytes, is_rendezvous } = letter;
        let (window, price) = (self.window, bytes.len() + MESSAGE_OVERHEAD);
        let state = self.peer(peer);
        let id = state.next_id;
        state.next_id = id.wrapping_add(1);
        let eager = !is_rendezvous && price <= state.credit;
        let opening = Header {
            slot: call.map_or(0, |call| state.describe(call)),
            team: channel.team,
            call: channel.call,
            tag,
            total: bytes.len() as u64,
            ..Header::new(if eager { Kind::Eager } else { Kind::Announce }, id)
        };
        if !eager {
            self.send_control(peer, opening);
            let operation = self.add_operation(purpose(), State::Announced);
            let state = self.peer(peer);
            state.announced.insert(id, operation);
            if !is_rendezvous && price <= window {
                state.short_of_credit.push_back((id, price));
            }
            return Some(Outgoing { peer, id, sent: 0, end: None, operation });
        }
        state.credit -= price;
        let opening = state.with_credit(opening);
        let sent = self.write(peer, opening, bytes);
        if sent == bytes.len() && self.departed(peer) == self.peer(peer).outbox.end() {
            return None;
        }
        let operation = self.add_operation(purpose(), State::Sending);
        let mut outgoing = Outgoing { peer, id, sent, end: None, operation };
        self.await_link(&mut outgoing, bytes.len());
        Some(outgoing)
    }

    pub(crate) fn poll_send(
        &mut self,
        outgoing: &mut Outgoing,
        bytes: &[u8],
        waker: &Waker,
    ) -> Poll<()> {
        let Outgoing { peer, id, operation, .. } = *outgoing;
        let pending = &self.operations[operation];
        // A waker that is still in place means that nothing has changed.
        if pending.state == State::Sending && pending.waker.is_none() && outgoing.end.is_none() {
            if outgoing.sent < bytes.len() {
                let (header, rest) = (Header::new(Kind::Data, id), &bytes[outgoing.sent..]);
                outgoing.sent += self.write(peer, header, rest);
            }
            self.await_link(outgoing, bytes.len());
        }
        if outgoing.end.is_some_and(|end| end <= self.departed(peer)) {
            self.remove_operation(operation);
            return Poll::Ready(());
        }
        self.suspend(operation, waker)
    }

    fn await_link(&mut self, outgoing: &mut Outgoing, length: usize) {
        let departed = self.departed(outgoing.peer);
        let state = self.peer(outgoing.peer);
        if outgoing.sent < length {
            return state.short_of_room.push(outgoing.operation);
        }
        let end = *outgoing.end.insert(state.outbox.end());
        if end > departed {
            state.departing.push_back((end, outgoing.operation));
        }
    }

    /// `culprit` is this rank, unless it only gives up because another has dropped a send.
    pub(crate) fn abandon_send(&mut self, outgoing: &Outgoing, culprit: usize) {
        self.remove_operation(outgoing.operation);
        self.peer(outgoing.peer).announced.remove(&outgoing.id);
        if outgoing.end.is_none() && self.failure.is_none() {
            let cancel = Header { tag: culprit as u32, ..Header::new(Kind::Cancel, outgoing.id) };
            self.send_control(outgoing.peer, cancel);
        }
    }

    /// Lets the announced message `id` go, unless it has gone or been abandoned.
    pub(crate) fn release(&mut self, peer: usize, id: u32) {
        if let Some(operation) = self.peer(peer).announced.remove(&id) {
            self.operations[operation].state = State::Sending;
            self.wake(operation);
        }
        self.spend_credit(peer);
    }

    /// Pays for as many of the announced messages as the credit covers, oldest first.
    pub(crate) fn spend_credit(&mut self, peer: usize) {
        loop {
            let state = self.peer(peer);
            let Some(&(id, price)) = state.short_of_credit.front() else { return };
            if state.announced.contains_key(&id) && price > state.credit {
                return;
            }
            state.short_of_credit.pop_front();
            if let Some(operation) = state.announced.remove(&id) {
                state.credit -= price;
                self.send_control(
                    peer,
                    Header { total: price as u64, ..Header::new(Kind::Charge, id) },
                );
                self.operations[operation].state = State::Sending;
                self.wake(operation);
            }
        }
    }

    pub(crate) fn resume_writing(&mut self, peer: usize) {
        self.peer(peer).outbox.unblock();
        self.flush(peer);
        if self.peer(peer).outbox.is_empty() {
            for operation in std::mem::take(&mut self.peer(peer).short_of_room) {
                self.wake(operation);
            }
        }
    }

    pub(crate) fn flush(&mut self, peer: usize) {
        let (state, wires) = self.peer_and_wires(peer);
        match state.outbox.flush(wires, peer) {
            Ok(()) => self.wake_departed(peer),
            Err(cause) => self.end_link(peer, Fault::LinkLost { peer, cause }),
        }
    }

    fn write(&mut self, peer: usize, header: Header, bytes: &[u8]) -> usize {
        let (state, wires) = self.peer_and_wires(peer);
        let result = state.outbox.send(wires, peer, header, bytes);
        self.wake_departed(peer);
        result.unwrap_or_else(|cause| {
            self.end_link(peer, Fault::LinkLost { peer, cause });
            0
        })
    }

    fn wake_departed(&mut self, peer: usize) {
        while let Some(&(end, operation)) = self.peer(peer).departing.front()
            && end <= self.departed(peer)
        {
            self.peer(peer).departing.pop_front();
            self.wake(operation);
        }
        if self.closing {
            self.wake_closer();
        }
    }

    /// The position in the stream to `peer` up to which everything has left.
    fn departed(&mut self, peer: usize) -> u64 {
        self.peer(peer).outbox.written() - self.wires.unsent(peer)
    }
}

impl Peer {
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
