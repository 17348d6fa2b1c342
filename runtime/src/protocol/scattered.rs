//! Messages whose bytes are scattered over memory. They are packed and unpacked piece by piece as
//! the link takes or gives them, so both ends work at once and neither holds a whole copy.

use super::calls::CallRecord;
use super::engine::Engine;
use super::frame::{Header, Kind, Scope};
use super::matching::Address;
use super::request::{Memory, Outcome, Purpose, RequestId, State};
use super::sending::{Outbound, Outgoing, SendStage};

/// How much is packed at a time: little enough to stay in the first-level cache, and for the
/// receiver to begin soon.
const PIECE_IN_MEMORY: usize = 8 << 10;
/// On a socket, each piece costs a system call.
const PIECE_ON_SOCKET: usize = 64 << 10;

/// The bytes of a message, wherever they lie. The methods run under the rank's lock, on any thread.
pub trait Scattered: Send {
    /// How many there are.
    fn length(&self) -> usize;

    /// Fills `into` with those from `offset` on, which are enough.
    fn pack(&self, offset: usize, into: &mut [u8]);

    /// Overwrites those from `offset` on, which are enough, with `bytes`.
    fn unpack(&mut self, offset: usize, bytes: &[u8]);
}

impl Scattered for Vec<u8> {
    fn length(&self) -> usize {
        self.len()
    }

    fn pack(&self, offset: usize, into: &mut [u8]) {
        into.copy_from_slice(&self[offset..][..into.len()]);
    }

    fn unpack(&mut self, offset: usize, bytes: &[u8]) {
        self[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Engine {
    /// Opens a message. It gets a request unless it has gone whole.
    pub(crate) fn start_scattered_send(
        &mut self,
        to: Address,
        call: Option<&CallRecord>,
        source: impl Scattered + 'static,
        is_rendezvous: bool,
        purpose: impl FnOnce() -> Purpose,
    ) -> Option<RequestId> {
        let length = source.length();
        if length <= self.piece(to.peer) {
            let mut packed = self.take_packing_buffer(length);
            source.pack(0, &mut packed[..length]);
            let bytes = &packed[..length];
            let message = Outbound { to, call, bytes, is_rendezvous, element: Default::default() };
            let request = self.start_send(message, purpose);
            self.buffers.packing = packed;
            self.attach_scattered(request?, Box::new(source));
            return request;
        }
        let outgoing = self.peer(to.peer).number(to.peer, length, is_rendezvous);
        let request = self.add_request(purpose(), State::Send(outgoing), Memory::Lent);
        self.attach_scattered(request, Box::new(source));
        if self.peer(to.peer).may_open() {
            self.open(request, Scope::Link);
        } else {
            self.defer(request, to);
        }
        Some(request)
    }

    /// As [`attach`](Engine::attach). The engine drops `memory` with the request.
    pub(crate) fn attach_scattered(&mut self, request: RequestId, memory: Box<dyn Scattered>) {
        let key = self.scattered.insert(memory);
        // Its bytes pass through the read buffer whatever their number, so no length is expected.
        self.set_memory(request, Memory::Scattered(key), 0);
    }

    /// Packs and writes until the link is full.
    pub(super) fn write_scattered(&mut self, request: RequestId, key: usize) {
        let Some(&mut Outgoing { peer, id, length, mut sent, stage: SendStage::Writable, .. }) =
            self.outgoing(request)
        else {
            return;
        };
        let piece = self.piece(peer);
        let mut packed = self.take_packing_buffer(piece);
        while sent < length && !self.peer(peer).outbox.is_blocked() {
            let bytes = &mut packed[..piece.min(length - sent)];
            self.scattered[key].pack(sent, bytes);
            let written = self.write(peer, Header::new(Kind::Data, id), bytes);
            sent += written;
            if written < bytes.len() {
                break;
            }
        }
        self.buffers.packing = packed;
        self.outgoing(request).expect("only this send can end itself").sent = sent;
        self.await_link(request);
    }

    /// Unpacks what has been buffered for `receive`, and ends it if that was all.
    pub(super) fn resume_scattered(&mut self, receive: RequestId, message: usize, key: usize) {
        self.pull_to_own_buffer(receive, message);
        let inbound = &mut self.messages[message];
        let buffer = std::mem::take(&mut inbound.buffer);
        unpack_what_fits(&buffer, &mut *self.scattered[key], inbound.arrived - buffer.len());
        self.buffers.give(buffer);
        if inbound.is_whole() {
            let envelope = self.remove_message(message).envelope();
            self.complete(receive, Outcome::Received(envelope, Vec::new()));
        }
    }

    fn piece(&self, peer: usize) -> usize {
        if self.links.is_in_memory(peer) { PIECE_IN_MEMORY } else { PIECE_ON_SOCKET }
    }

    fn take_packing_buffer(&mut self, least: usize) -> Vec<u8> {
        let mut buffer = std::mem::take(&mut self.buffers.packing);
        buffer.resize(buffer.len().max(least), 0);
        buffer
    }
}

/// Unpacks `bytes` from `offset` on, and drops those that lie past the end.
pub(super) fn unpack_what_fits(bytes: &[u8], into: &mut dyn Scattered, offset: usize) {
    let length = bytes.len().min(into.length().saturating_sub(offset));
    if length > 0 {
        into.unpack(offset, &bytes[..length]);
    }
}
