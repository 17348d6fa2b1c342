//! Reading links. A long payload goes straight to its destination, and all else through one buffer.

use std::io::IoSliceMut;
use std::sync::Arc;

use super::buffers::READ_BUFFER;
use super::calls::RemoteCall;
use super::engine::{Alert, Effort, Engine};
use super::frame::{HEADER, Malformed, Piece};
use super::inbound::{Owner, RESERVE_LIMIT, copy_what_fits};
use super::peer::Reading;
use super::request::{Memory, State};
use super::scattered::unpack_what_fits;
use crate::common::span::Span;

/// Enough for the frames that come before a long payload.
const HEADERS: usize = 512;
/// From this length on, the rest of a frame is worth a read of its own.
const LONG_PAYLOAD: usize = 4 << 10;

impl Engine {
    /// Reads from `peer`, or wakes the receive that should. Says whether it did either.
    pub(super) fn read_link(&mut self, peer: usize, effort: Effort) -> bool {
        // What follows these stays in the link, since its receive may come soon and save a copy.
        if self.links.is_in_memory(peer)
            && std::iter::from_fn(|| self.deliver_in_place(peer)).count() > 0
        {
            return true;
        }
        let has_wildcards = self.posted.has_wildcards() || !self.probes.is_empty();
        let state = self.peer(peer);
        if state.has_ended {
            return false;
        }
        state.may_have_bytes = true;
        let left = state.decoder.payload_left();
        let is_awaited = state.pending_count > 0 || has_wildcards;
        let message = match state.reading {
            Reading::Message(message) if left >= LONG_PAYLOAD => message,
            _ => return self.read_through_buffer(peer),
        };
        // Only an event says that there are bytes to wake a receive for, or to make room for.
        if effort == Effort::AwaitedLink {
            return self.pass(Effort::AllLinks);
        }
        match self.messages[message].owner {
            Owner::Discarded => return self.read_through_buffer(peer),
            Owner::Nobody if effort != Effort::Exhaustive && !is_awaited => return false,
            Owner::Nobody => {}
            Owner::Request(receive) => {
                let entry = &mut self.requests[receive];
                match (entry.memory, &mut entry.state) {
                    (Memory::Attached(span), _) => return self.read_to_span(peer, message, span),
                    (Memory::Scattered(_), _) => return self.read_through_buffer(peer),
                    (Memory::Lent, State::Matched { is_woken_to_read: is_woken @ false, .. }) => {
                        *is_woken = true;
                        self.wake(receive);
                        return true;
                    }
                    _ => {}
                }
            }
        }
        self.read_to_own_buffer(peer, message, left)
    }

    #[allow(unsafe_code)]
    fn read_to_span(&mut self, peer: usize, message: usize, span: Span) -> bool {
        let mut has_read = false;
        while let Some(left) = self.peer(peer).readable_payload(message) {
            let Some(part) = span.part(self.messages[message].arrived, left) else {
                return self.read_through_buffer(peer) || has_read;
            };
            // SAFETY: the span is attached to the message's receive, which has not ended.
            let (read, next_header) = self.read_payload(peer, unsafe { part.bytes_mut() });
            let is_last = self.note_arrival(message, read);
            self.take_bytes(peer, next_header.as_slice());
            has_read |= read > 0;
            // The next message may have this one's index, and must not get its span.
            if is_last {
                break;
            }
        }
        has_read
    }

    fn read_to_own_buffer(&mut self, peer: usize, message: usize, left: usize) -> bool {
        let mut buffer = std::mem::take(self.buffer_of(message));
        let start = buffer.len();
        buffer.resize(start + left, 0);
        let (read, next_header) = self.read_payload(peer, &mut buffer[start..]);
        buffer.truncate(start + read);
        self.messages[message].buffer = buffer;
        self.note_arrival(message, read);
        self.take_bytes(peer, next_header.as_slice());
        read > 0
    }

    /// The buffer for the bytes of `message` that no receive can take yet. It gets its whole size at
    /// once: it may wait long among many others, and growing would leave holes in the heap.
    #[inline]
    fn buffer_of(&mut self, message: usize) -> &mut Vec<u8> {
        let inbound = &mut self.messages[message];
        if inbound.buffer.capacity() == 0 {
            inbound.buffer =
                self.buffers.take((inbound.total - inbound.arrived).min(RESERVE_LIMIT));
        }
        &mut inbound.buffer
    }

    /// Reads the rest of the current frame into `into`, which has its length, and with the same
    /// system call the next header. The caller counts the payload, then passes that to `take_bytes`.
    pub(super) fn read_payload(&mut self, peer: usize, into: &mut [u8]) -> (usize, NextHeader) {
        let (wanted, mut next) = (into.len(), NextHeader { bytes: [0; HEADER], length: 0 });
        let read = self.read(peer, &mut [IoSliceMut::new(into), IoSliceMut::new(&mut next.bytes)]);
        next.length = read.saturating_sub(wanted);
        self.peer(peer).decoder.skip(read.min(wanted));
        (read.min(wanted), next)
    }

    pub(super) fn read_through_buffer(&mut self, peer: usize) -> bool {
        let mut buffer = std::mem::take(&mut self.buffers.read);
        let room = if self.peer(peer).expects_long_message { HEADERS } else { READ_BUFFER };
        let read = self.read(peer, &mut [IoSliceMut::new(&mut buffer[..room])]);
        // If that was not the long message, what follows may be many short ones.
        self.peer(peer).expects_long_message &= read < room;
        self.take_bytes(peer, &buffer[..read]);
        self.buffers.read = buffer;
        read > 0
    }

    #[inline]
    pub(super) fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> usize {
        let read = self.links.read(peer, into).unwrap_or_else(|cause| {
            self.end_link(peer, Alert::LinkLost { peer, cause });
            0
        });
        let state = self.peer(peer);
        state.bytes_read += read as u64;
        state.may_have_bytes = read == into.iter().map(|slice| slice.len()).sum();
        read
    }

    /// Acts on the next bytes of the stream from `peer`.
    pub(super) fn take_bytes(&mut self, peer: usize, mut bytes: &[u8]) {
        let mut take_all = || {
            while !bytes.is_empty() {
                if self.deliver_whole(peer, &mut bytes).is_some() {
                    continue;
                }
                match self.peer(peer).decoder.next(&mut bytes)? {
                    Some(Piece::Header(header)) => self.take_header(peer, &header)?,
                    Some(Piece::Payload(payload)) => self.take_payload(peer, payload),
                    None => {}
                }
            }
            Ok(())
        };
        if let Err(what) = take_all() {
            self.refuse_frame(peer, what);
        }
    }

    #[cold]
    pub(super) fn refuse_frame(&mut self, peer: usize, what: Malformed) {
        self.peer(peer).reading = Reading::Nothing;
        self.end_link(peer, Alert::Malformed { peer, what });
    }

    #[allow(unsafe_code)]
    fn take_payload(&mut self, peer: usize, payload: &[u8]) {
        let state = self.peer(peer);
        match &mut state.reading {
            Reading::Nothing => {}
            Reading::Description { slot, hash, text } => {
                text.extend_from_slice(payload);
                if state.decoder.payload_left() == 0 {
                    let text = String::from_utf8_lossy(text).into_owned();
                    let call = RemoteCall { hash: *hash, text };
                    state.descriptions[usize::from(*slot)] = Some(Arc::new(call));
                }
            }
            &mut Reading::Message(message) => {
                let inbound = &self.messages[message];
                let memory = match inbound.owner {
                    Owner::Request(receive) => Some(self.requests[receive].memory),
                    Owner::Nobody => Some(Memory::Owned),
                    Owner::Discarded => None,
                };
                match memory {
                    Some(Memory::Attached(span)) => {
                        // SAFETY: the span is attached to a receive that has not ended.
                        copy_what_fits(payload, unsafe { span.bytes_mut() }, inbound.arrived);
                    }
                    Some(Memory::Scattered(key)) => {
                        unpack_what_fits(payload, &mut *self.scattered[key], inbound.arrived);
                    }
                    Some(_) => self.buffer_of(message).extend_from_slice(payload),
                    None => {}
                }
                self.note_arrival(message, payload.len());
            }
        }
    }

    /// Counts bytes of `message` that have been stored, and says whether they were its last.
    fn note_arrival(&mut self, message: usize, bytes: usize) -> bool {
        let inbound = &mut self.messages[message];
        inbound.arrived += bytes;
        let is_whole = inbound.is_whole();
        match inbound.owner {
            Owner::Request(receive) => match self.requests[receive].memory {
                Memory::Lent => self.wake(receive),
                Memory::Owned if is_whole => self.wake(receive),
                Memory::Attached(_) | Memory::Scattered(_) if is_whole => {
                    self.resume_receive(receive, message)
                }
                _ => {}
            },
            Owner::Discarded if is_whole => drop(self.remove_message(message)),
            _ => {}
        }
        is_whole
    }
}

/// The bytes that came after a payload.
pub(super) struct NextHeader {
    bytes: [u8; HEADER],
    length: usize,
}

impl NextHeader {
    pub(super) fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}
