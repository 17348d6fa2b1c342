//! Reading links, and what each kind of frame does.

use std::io::IoSliceMut;
use std::sync::Arc;

use super::engine::{Effort, Engine, Fault};
use super::frame::{HEADER, Header, Kind, Malformed, Piece};
use super::ledger::{CallRecord, Description};
use super::matching::{Address, Channel, Stamp};
use super::operation::State;
use super::peer::{MESSAGE_OVERHEAD, Reading};

/// The bytes of the one buffer from which a rank carves small frames.
pub(crate) const READ_BUFFER: usize = 16 << 10;
/// Enough for the frames that come before a long payload.
const HEADERS: usize = 512;
/// From this length on, the rest of a frame is worth a read of its own, straight to its destination.
const LONG_PAYLOAD: usize = 4 << 10;
/// The most that a message's own word about its length reserves. Beyond, the buffer grows as bytes come.
const RESERVE_LIMIT: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    Unmatched,
    By(usize),
    /// Its receive was dropped; what is still to come is thrown away.
    Discarded,
}

/// A message from its first frame until a receive has all of it.
pub(crate) struct Inbound {
    pub(crate) address: Address,
    pub(crate) stamp: Stamp,
    pub(crate) id: u32,
    pub(crate) description: Option<Arc<Description>>,
    pub(crate) total: usize,
    pub(crate) arrived: usize,
    /// The last of the arrived bytes: those that no receive has taken.
    pub(crate) buffer: Vec<u8>,
    pub(crate) claim: Claim,
    /// The credit that a match gives back.
    pub(crate) charge: usize,
    /// Whether the sender waits for a grant.
    pub(crate) held: bool,
}

impl Inbound {
    pub(crate) fn mismatch(&self, ours: &Arc<CallRecord>) -> Option<Fault> {
        let theirs = self.description.as_ref().filter(|theirs| theirs.hash != ours.hash)?;
        Some(Fault::Mismatch {
            ours: Some(ours.clone()),
            peer: self.address.source,
            theirs: theirs.clone(),
        })
    }
}

impl Engine {
    /// Reads once from `peer`, or wakes the receive that should. Says whether it did either.
    pub(crate) fn read_link(&mut self, peer: usize, effort: Effort) -> bool {
        let inexact_receives = self.matcher.has_inexact_receives();
        let state = self.peer(peer);
        if state.ended {
            return false;
        }
        state.may_have_bytes = true;
        let left = state.decoder.payload_left();
        let nobody_waits = state.waiters == 0 && !inexact_receives;
        let message = match state.reading {
            Reading::Message(message) if left >= LONG_PAYLOAD => message,
            _ => return self.read_through_buffer(peer),
        };
        match self.messages[message].claim {
            // Only an event says that there is something to offer, or to make room for.
            _ if effort == Effort::Glance => return self.pass(Effort::Patient),
            Claim::Discarded => return self.read_through_buffer(peer),
            Claim::Unmatched if effort != Effort::Thorough && nobody_waits => return false,
            Claim::Unmatched => {}
            Claim::By(receive) => {
                if let State::Matched { borrowed: true, offered: offered @ false, .. } =
                    &mut self.operations[receive].state
                {
                    *offered = true;
                    self.wake(receive);
                    return true;
                }
            }
        }
        let inbound = &mut self.messages[message];
        let (mut buffer, kept) =
            (std::mem::take(&mut inbound.buffer), inbound.total - inbound.arrived);
        buffer.reserve(kept.min(RESERVE_LIMIT));
        let start = buffer.len();
        buffer.resize(start + left, 0);
        let (read, next_header) = self.read_payload(peer, &mut buffer[start..]);
        buffer.truncate(start + read);
        self.messages[message].buffer = buffer;
        self.note_arrival(message, read);
        self.take_bytes(peer, next_header.as_slice());
        read > 0
    }

    /// Reads the rest of the current frame into `into`, which has its length, and with the same
    /// system call the next header. The caller passes that to `take_bytes` once its books are right.
    pub(crate) fn read_payload(&mut self, peer: usize, into: &mut [u8]) -> (usize, NextHeader) {
        let (wanted, mut next) = (into.len(), NextHeader { bytes: [0; HEADER], length: 0 });
        let read = self.read(peer, &mut [IoSliceMut::new(into), IoSliceMut::new(&mut next.bytes)]);
        next.length = read.saturating_sub(wanted);
        self.peer(peer).decoder.skip(read.min(wanted));
        (read.min(wanted), next)
    }

    pub(crate) fn read_through_buffer(&mut self, peer: usize) -> bool {
        let mut buffer = std::mem::take(&mut self.read_buffer);
        let room = if self.peer(peer).awaits_bulk { HEADERS } else { READ_BUFFER };
        let read = self.read(peer, &mut [IoSliceMut::new(&mut buffer[..room])]);
        // If that was not the long message, what follows may be many short ones.
        self.peer(peer).awaits_bulk &= read < room;
        self.take_bytes(peer, &buffer[..read]);
        self.read_buffer = buffer;
        read > 0
    }

    #[inline]
    pub(crate) fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> usize {
        let read = self.wires.read(peer, into).unwrap_or_else(|cause| {
            self.end_link(peer, Fault::LinkLost { peer, cause });
            0
        });
        let state = self.peer(peer);
        state.bytes_read += read as u64;
        state.may_have_bytes = read == into.iter().map(|slice| slice.len()).sum();
        read
    }

    pub(crate) fn take_bytes(&mut self, peer: usize, mut bytes: &[u8]) {
        let mut take_all = || {
            while let Some(piece) = self.peer(peer).decoder.next(&mut bytes)? {
                match piece {
                    Piece::Header(header) => self.take_header(peer, header)?,
                    Piece::Payload(payload) => self.take_payload(peer, payload),
                }
            }
            Ok(())
        };
        if let Err(what) = take_all() {
            self.peer(peer).reading = Reading::Nothing;
            self.end_link(peer, Fault::Malformed { peer, what });
        }
    }

    fn take_header(&mut self, peer: usize, header: Header) -> Result<(), Malformed> {
        let window = self.window;
        let state = self.peer(peer);
        state.reading = Reading::Nothing;
        if header.credit > 0 {
            state.credit += header.credit as usize;
            if state.credit > window {
                return Err("more credit than was spent");
            }
            self.spend_credit(peer);
        }
        match header.kind {
            Kind::Eager | Kind::Announce => self.open_message(peer, header)?,
            Kind::Data => {
                let message = self.named_by(peer, header).ok_or("bytes of an unknown message")?;
                let inbound = &self.messages[message];
                if inbound.held
                    || header.payload == 0
                    || header.payload as usize > inbound.total - inbound.arrived
                {
                    return Err("bytes that were not asked for");
                }
                self.peer(peer).reading = Reading::Message(message);
            }
            Kind::Grant => self.release(peer, header.id),
            Kind::Charge => {
                let charge = self.charge(peer, header.total)?;
                match self.named_by(peer, header).map(|message| &mut self.messages[message]) {
                    Some(inbound) if inbound.held && inbound.total <= charge => {
                        (inbound.held, inbound.charge) = (false, charge)
                    }
                    // The charge has crossed a grant.
                    _ => self.give_back(peer, charge),
                }
            }
            Kind::Cancel => {
                if let Some(message) = self.named_by(peer, header) {
                    self.cancel_message(message, header.tag as usize);
                }
            }
            Kind::Credit => {}
            Kind::Describe => {
                self.peer(peer).reading =
                    Reading::Description { slot: header.slot, hash: header.total, text: Vec::new() }
            }
            Kind::Goodbye => {
                self.peer(peer).said_goodbye = true;
                self.wake_closer();
            }
        }
        Ok(())
    }

    fn named_by(&mut self, peer: usize, header: Header) -> Option<usize> {
        self.peer(peer).open_messages.get(&header.id).copied()
    }

    fn charge(&mut self, peer: usize, price: u64) -> Result<usize, Malformed> {
        let window = self.window;
        let state = self.peer(peer);
        let price = usize::try_from(price)
            .ok()
            .filter(|&price| price <= window - state.spent)
            .ok_or("a message beyond its credit")?;
        state.spent += price;
        Ok(price)
    }

    /// Credit rides on the next frame, and gets one of its own only when there is much of it.
    pub(crate) fn give_back(&mut self, peer: usize, credit: usize) {
        let state = self.peer(peer);
        state.owed += credit;
        if state.owed >= self.window / 2 {
            self.send_control(peer, Header::new(Kind::Credit, 0));
        }
    }

    fn open_message(&mut self, peer: usize, header: Header) -> Result<(), Malformed> {
        let total = usize::try_from(header.total)
            .ok()
            .filter(|&total| total >= header.payload as usize)
            .ok_or("a message shorter than its frame")?;
        let held = header.kind == Kind::Announce;
        let charge = if held {
            0
        } else {
            self.charge(peer, header.total.saturating_add(MESSAGE_OVERHEAD as u64))?
        };
        let description = match header.call {
            0 => None,
            _ => Some(
                self.peer(peer).descriptions[usize::from(header.slot)]
                    .clone()
                    .ok_or("a call that was never described")?,
            ),
        };
        if self.named_by(peer, header).is_some() {
            return Err("two open messages with one number");
        }
        let address = Address {
            channel: Channel { team: header.team, call: header.call },
            source: peer,
            tag: header.tag,
        };
        let (stamp, id, claim) = (self.matcher.stamp(), header.id, Claim::Unmatched);
        let message = self.messages.insert(Inbound {
            address,
            stamp,
            id,
            description,
            total,
            arrived: 0,
            buffer: Vec::new(),
            claim,
            charge,
            held,
        });
        let state = self.peer(peer);
        if held || (header.payload as usize) < total {
            state.open_messages.insert(id, message);
        }
        if header.payload > 0 {
            state.reading = Reading::Message(message);
        }
        self.place_message(message);
        // The sender may have announced only for want of the credit that is held back here.
        if held && self.peer(peer).owed > 0 {
            self.send_control(peer, Header::new(Kind::Credit, 0));
        }
        Ok(())
    }

    fn take_payload(&mut self, peer: usize, payload: &[u8]) {
        let state = self.peer(peer);
        match &mut state.reading {
            Reading::Nothing => {}
            Reading::Description { slot, hash, text } => {
                text.extend_from_slice(payload);
                if state.decoder.payload_left() == 0 {
                    let description = Description {
                        hash: *hash,
                        text: String::from_utf8_lossy(text).into_owned(),
                    };
                    state.descriptions[usize::from(*slot)] = Some(Arc::new(description));
                }
            }
            &mut Reading::Message(message) => {
                let inbound = &mut self.messages[message];
                // It may wait long among many, and growing would leave holes in the heap.
                if inbound.claim == Claim::Unmatched && inbound.arrived == 0 {
                    inbound.buffer.reserve_exact(inbound.total.min(RESERVE_LIMIT));
                }
                if inbound.claim != Claim::Discarded {
                    inbound.buffer.extend_from_slice(payload);
                }
                self.note_arrival(message, payload.len());
            }
        }
    }

    fn note_arrival(&mut self, message: usize, bytes: usize) {
        let inbound = &mut self.messages[message];
        inbound.arrived += bytes;
        let is_whole = inbound.arrived == inbound.total;
        match inbound.claim {
            Claim::By(receive) => {
                let is_borrowed =
                    matches!(self.operations[receive].state, State::Matched { borrowed: true, .. });
                if is_whole || is_borrowed {
                    self.wake(receive);
                }
            }
            Claim::Discarded if is_whole => drop(self.retire(message)),
            _ => {}
        }
    }
}

/// The bytes that came after a payload.
pub(crate) struct NextHeader {
    bytes: [u8; HEADER],
    length: usize,
}

impl NextHeader {
    pub(crate) fn as_slice(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}
