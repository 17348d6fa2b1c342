//! The way of a short message that a rank waits for and nothing else: from the link straight to
//! its receive, past the matcher and the wakers.
//!
//! A receive tries it once before it is posted. If the driver then finds that the program has
//! nothing else to do, it invites the receive to spin on the link itself, so that no chain of
//! futures has to be polled between the message's arrival and its use.

use std::io::IoSliceMut;

use super::engine::Engine;
use super::frame::{HEADER, Header, Kind};
use super::incoming::READ_BUFFER;
use super::ledger::CallRecord;
use super::matching::{Address, Pattern};
use super::operation::{Invitation, State};
use super::peer::MESSAGE_OVERHEAD;
use super::receiving::Received;

/// The reads of an invited receive: some tens of microseconds.
const SPINS: u32 = 100;
/// How many receives in a row may come this way. Then all links are served, so that none starves.
pub(crate) const SHORTCUTS: u32 = 64;
/// A longer payload is left in the link, to be read straight into its place.
pub(crate) const COPY_LIMIT: usize = READ_BUFFER / 2;

impl Engine {
    /// The message for a receive that is not posted yet, if it is the next on its link.
    #[inline]
    pub(crate) fn intercept(
        &mut self,
        pattern: Pattern,
        call: Option<&CallRecord>,
        into: Option<&mut [u8]>,
    ) -> Option<Received> {
        let is_alone = self.shortcuts_left > 0 && self.operations.is_empty();
        let address = pattern.exact().filter(|_| is_alone)?;
        if !self.messages.is_empty() && self.matcher.find_message(pattern).is_some() {
            return None;
        }
        let hash = call.map(|call| call.hash);
        self.read_for(address, hash, into, 1, |_| {})
    }

    /// Wakes `receive`, the only operation, to spin. Says whether it did.
    pub(crate) fn invite(&mut self, receive: usize) -> bool {
        let State::Posted { invitation: invitation @ Invitation::None, .. } =
            &mut self.operations[receive].state
        else {
            return false;
        };
        *invitation = Invitation::Open;
        self.wake(receive);
        true
    }

    /// Takes up an invitation. If the message comes, `receive` is no longer posted.
    pub(crate) fn spin(&mut self, receive: usize, into: Option<&mut [u8]>) -> Option<Received> {
        let purpose = &self.operations[receive].purpose;
        let address = purpose.pattern.exact().filter(|_| self.operations.len() == 1)?;
        let hash = purpose.call.as_ref().map(|call| call.hash);
        self.read_for(address, hash, into, SPINS, |engine| engine.abandon_receive(receive))
    }

    /// Reads the link up to `tries` times. Whatever comes, other than the message, goes the usual
    /// way, after `withdraw` has been called if the message came.
    #[inline]
    fn read_for(
        &mut self,
        address: Address,
        hash: Option<u64>,
        into: Option<&mut [u8]>,
        tries: u32,
        withdraw: impl FnOnce(&mut Engine),
    ) -> Option<Received> {
        let peer = address.source;
        if peer == self.own_rank || !self.peer(peer).decoder.is_between_frames() {
            return None;
        }
        let length = into.as_ref().map(|into| into.len());
        let room = if length > Some(COPY_LIMIT) { HEADER } else { READ_BUFFER };
        let mut buffer = std::mem::take(&mut self.read_buffer);
        let mut read = 0;
        for _ in 0..tries {
            if read > 0 || self.peer(peer).ended {
                break;
            }
            read = self.read(peer, &mut [IoSliceMut::new(&mut buffer[..room])]);
        }
        let mut rest = &buffer[..read];
        let received = self.take_whole(address, hash, length, &mut rest).map(|payload| {
            withdraw(self);
            self.shortcuts_left = self.shortcuts_left.saturating_sub(1);
            let bytes = match into {
                Some(into) => {
                    into.copy_from_slice(payload);
                    Vec::new()
                }
                None => payload.to_vec(),
            };
            Received::Whole { source: peer, tag: address.tag, bytes }
        });
        if !rest.is_empty() {
            self.take_bytes(peer, rest);
        }
        self.read_buffer = buffer;
        received
    }

    /// Takes the first frame off `bytes` if it is all of the message, and breaks no rule.
    #[inline]
    fn take_whole<'a>(
        &mut self,
        address: Address,
        hash: Option<u64>,
        length: Option<usize>,
        bytes: &mut &'a [u8],
    ) -> Option<&'a [u8]> {
        let (header, rest) = bytes.split_first_chunk()?;
        let header = Header::decode(header).ok()?;
        let (payload, rest) = rest.split_at_checked(header.payload as usize)?;
        let (window, price) = (self.window, payload.len() + MESSAGE_OVERHEAD);
        let state = self.peer(address.source);
        let described =
            || state.descriptions[usize::from(header.slot)].as_ref().map(|call| call.hash);
        let is_ours = header.kind == Kind::Eager
            && (header.team, header.call, header.tag)
                == (address.channel.team, address.channel.call, address.tag)
            && header.total == payload.len() as u64
            && length.is_none_or(|length| length == payload.len())
            && (hash.is_none() || hash == described());
        let credit = state.credit + header.credit as usize;
        if !is_ours || credit > window || price > window - state.spent {
            return None;
        }
        // No send waits for the credit, since this receive is the only operation.
        (state.credit, state.spent) = (credit, state.spent + price);
        self.give_back(address.source, price);
        *bytes = rest;
        Some(payload)
    }
}
