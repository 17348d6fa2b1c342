//! The path of a short message that a rank waits for and nothing else: from the link straight to its
//! receive, with no matching and no waker.
//!
//! A receive tries it once before it is posted. If the driver then finds that the program has
//! nothing else to do, it wakes the receive to spin on the link itself, so that no chain of futures
//! has to be polled between the message's arrival and its use. In memory, a message comes sooner
//! than all that could be done, so the first try spins too. That is in vain if the program has yet
//! to send what the peer waits for, so it backs off when it does not pay.

use std::io::IoSliceMut;

use super::buffers::READ_BUFFER;
use super::calls::CallRecord;
use super::element::Element;
use super::engine::{Alert, Effort, Engine};
use super::frame::{HEADER, Header, Kind};
use super::inbound::copy_what_fits;
use super::matching::{Address, Pattern};
use super::request::{Envelope, Memory, Outcome, RequestId, Spin, State};
use crate::common::span::Span;

/// The reads of a receive that spins: some tens of microseconds on a socket, and a few in memory.
const SPINS: u32 = 100;
/// How many receives in a row may take this path. Then all links are served, so that none starves.
pub(super) const FAST_RECEIVES: u32 = 64;
/// A longer payload is left in the link, to be read straight into its place.
pub(super) const COPY_LIMIT: usize = READ_BUFFER / 2;

impl Engine {
    /// Receives the message of `pattern` without a request, if it is the next on its link. It
    /// `may_wait` a moment if the caller would wait anyway.
    #[inline]
    pub(crate) fn try_receive(
        &mut self,
        pattern: Pattern,
        call: Option<&CallRecord>,
        into: Option<&mut [u8]>,
        may_wait: bool,
    ) -> Option<Outcome> {
        let (address, hash) = (pattern.exact()?, call.map(|call| call.hash));
        if !self.links.is_in_memory(address.peer) {
            let is_next = self.fast_receives_left > 0 && self.pending_count == 0;
            let is_next = is_next && !self.has_unmatched(address);
            return is_next.then(|| self.read_for(address, hash, into, None))?;
        }
        let header = self.next_for(address, hash, may_wait)?;
        let mut owned = if into.is_some() { Vec::new() } else { vec![0; header.total as usize] };
        let envelope = self.take_peeked(address.peer, &header, into.unwrap_or(&mut owned))?;
        Some(Outcome::Received(envelope, owned))
    }

    /// The same for a link in memory alone. It gives only the length and the type: moving an [`Outcome`] about
    /// takes a quarter of a short receive's time.
    #[inline(always)]
    pub(crate) fn try_take(
        &mut self,
        address: Address,
        call: Option<&CallRecord>,
        into: &mut [u8],
        may_wait: bool,
    ) -> Option<(usize, Element)> {
        let header = self.next_for(address, call.map(|call| call.hash), may_wait)?;
        Some((self.take_peeked(address.peer, &header, into)?.length, header.element()))
    }

    /// The header of the message that a new receive for `address` would get, if it is the next in
    /// its link's memory.
    #[inline(always)]
    fn next_for(&mut self, address: Address, hash: Option<u64>, may_wait: bool) -> Option<Header> {
        if self.fast_receives_left == 0 && !self.serve_links_but(address.peer) {
            return None;
        }
        let is_alone = self.pending_count == 0;
        if !(is_alone || self.serve_older_receives(address)) || self.has_unmatched(address) {
            return None;
        }
        if is_alone && may_wait && self.early_spin.is_due() {
            let has_come = self.links.spin_for_bytes(address.peer);
            self.early_spin.note(has_come);
        }
        let header = self.peek(address.peer)?;
        if !self.is_wanted(&header, address, hash) {
            return None;
        }
        self.fast_receives_left -= 1;
        Some(header)
    }

    #[inline(always)]
    fn has_unmatched(&mut self, address: Address) -> bool {
        !self.unmatched.is_empty() && self.unmatched.oldest(address.into()).is_some()
    }

    /// Serves the other links if that takes no system call, and says whether it has.
    #[inline(never)]
    fn serve_links_but(&mut self, peer: usize) -> bool {
        let is_cheap = !self.is_crowded && self.links.is_all_in_memory();
        if is_cheap {
            self.serve_links(Effort::AllLinks, Some(peer));
        }
        is_cheap
    }

    /// Says whether no posted receive is left that the message for `address` would go to.
    #[inline]
    fn serve_older_receives(&mut self, address: Address) -> bool {
        while self.posted.oldest(address).is_some() {
            if self.deliver_in_place(address.peer).is_none() {
                return false;
            }
        }
        true
    }

    /// The header of the next frame from `peer`, if that is a whole message that lies in memory,
    /// or one that is on loan.
    #[inline(always)]
    fn peek(&mut self, peer: usize) -> Option<Header> {
        let (state, links, _) = self.peer_and_links(peer);
        if !state.decoder.is_between_frames() || state.queries.is_some() || state.has_ended {
            return None;
        }
        let (bytes, length) = links.peek(peer);
        let header = Header::decode(bytes.first_chunk()?).ok()?;
        let payload = header.payload as usize;
        let is_whole = header.total == payload as u64 || links.is_on_loan(peer, header.id);
        (header.kind == Kind::Eager && length == HEADER + payload && is_whole).then_some(header)
    }

    /// Copies or pulls the message that `peek` has shown to the start of `into`, if it fits, and
    /// settles its credit.
    #[inline(always)]
    fn take_peeked(&mut self, peer: usize, header: &Header, into: &mut [u8]) -> Option<Envelope> {
        let length = header.total as usize;
        let (into, lent) = into.get_mut(..length)?.split_at_mut(header.payload as usize);
        if !lent.is_empty() && !self.pull_from(peer, header.id, lent) {
            return None;
        }
        self.admit_whole(peer, header, &mut &[][..], &[])?;
        if let Err(cause) = self.links.take(peer, HEADER, into) {
            self.end_link(peer, Alert::LinkLost { peer, cause });
        }
        self.peer(peer).bytes_read += (HEADER + into.len()) as u64;
        Some(Envelope { source: peer, tag: header.tag, length, element: header.element() })
    }

    /// Takes the next message from `peer` where it lies, if a posted receive with attached memory
    /// gets it.
    #[allow(unsafe_code)]
    pub(super) fn deliver_in_place(&mut self, peer: usize) -> Option<()> {
        let header = self.peek(peer)?;
        let (receive, pattern, span) = self.attached_receive_for(peer, &header)?;
        // SAFETY: the span is attached to a receive that has not ended.
        let envelope = self.take_peeked(peer, &header, unsafe { span.bytes_mut() })?;
        self.posted.remove(pattern, receive);
        self.complete(receive, Outcome::Received(envelope, Vec::new()));
        Some(())
    }

    /// The posted receive that gets the message of `header`, if that is no part of a collective and
    /// the receive has attached memory.
    #[inline(always)]
    fn attached_receive_for(
        &self,
        peer: usize,
        header: &Header,
    ) -> Option<(RequestId, Pattern, Span)> {
        let receive = self.posted.oldest(header.address(peer)).filter(|_| header.call == 0)?;
        let entry = &self.requests[receive];
        let Memory::Attached(span) = entry.memory else { return None };
        Some((receive, entry.purpose.pattern, span))
    }

    /// Whether `header` opens the message for `address`, in the call with this `hash`.
    #[inline(always)]
    fn is_wanted(&mut self, header: &Header, address: Address, hash: Option<u64>) -> bool {
        let theirs = self.peer(address.peer).descriptions[usize::from(header.slot)].as_ref();
        header.address(address.peer) == address
            && (hash.is_none() || hash == theirs.map(|call| call.hash))
    }

    /// Wakes `receive`, the only pending request, to spin. Says whether it did.
    pub(super) fn wake_to_spin(&mut self, receive: RequestId) -> bool {
        let entry = &mut self.requests[receive];
        let (State::Posted(spin @ Spin::NotYet), Memory::Owned | Memory::Lent) =
            (&mut entry.state, entry.memory)
        else {
            return false;
        };
        *spin = Spin::Due;
        self.wake(receive);
        true
    }

    /// Spins for a posted receive. If its message comes, the request is gone.
    pub(super) fn spin(&mut self, receive: RequestId, into: Option<&mut [u8]>) -> Option<Outcome> {
        let purpose = &self.requests[receive].purpose;
        let address = purpose.pattern.exact().filter(|_| self.pending_count == 1)?;
        let hash = purpose.call.as_ref().map(|call| call.hash);
        self.read_for(address, hash, into, Some(receive))
    }

    /// Reads the link once, or many times for a `posted` receive. Whatever comes, other than the
    /// message, takes the usual path.
    #[inline]
    fn read_for(
        &mut self,
        address: Address,
        hash: Option<u64>,
        into: Option<&mut [u8]>,
        posted: Option<RequestId>,
    ) -> Option<Outcome> {
        let peer = address.peer;
        let state = self.peer(peer);
        let is_plain = state.decoder.is_between_frames() && state.queries.is_none();
        if !is_plain || peer == self.links.own_rank() {
            return None;
        }
        let is_long = into.as_ref().is_some_and(|into| into.len() > COPY_LIMIT);
        let is_in_memory = self.links.is_in_memory(peer);
        let room = match &into {
            _ if is_long => HEADER,
            Some(into) if is_in_memory => HEADER + into.len(),
            _ => READ_BUFFER,
        };
        let mut buffer = std::mem::take(&mut self.buffers.read);
        let mut read = 0;
        for _ in 0..if posted.is_some() { SPINS } else { 1 } {
            if read > 0 || self.peer(peer).has_ended {
                break;
            }
            read = self.read(peer, &mut [IoSliceMut::new(&mut buffer[..room])]);
        }
        let mut rest = &buffer[..read];
        let outcome = self.take_whole(address, hash, &mut rest).map(|(payload, element)| {
            if let Some(receive) = posted {
                self.posted.remove(address.into(), receive);
                self.remove_request(receive);
            }
            self.fast_receives_left = self.fast_receives_left.saturating_sub(1);
            let envelope =
                Envelope { source: peer, tag: address.tag, length: payload.len(), element };
            let Some(into) = into else { return Outcome::Received(envelope, payload.to_vec()) };
            copy_what_fits(payload, into, 0);
            Outcome::Received(envelope, Vec::new())
        });
        if !rest.is_empty() {
            self.take_bytes(peer, rest);
        }
        self.buffers.read = buffer;
        outcome
    }

    /// Takes the first frame off `bytes` if it is a whole message for a posted receive with attached
    /// memory, and ends that receive. It saves making a record of the message.
    #[inline]
    #[allow(unsafe_code)]
    pub(super) fn deliver_whole(&mut self, peer: usize, bytes: &mut &[u8]) -> Option<()> {
        let state = self.peer(peer);
        if !state.decoder.is_between_frames() || state.queries.is_some() {
            return None;
        }
        let (header, payload, rest) = whole_message(bytes)?;
        let (receive, pattern, span) = self.attached_receive_for(peer, &header)?;
        self.admit_whole(peer, &header, bytes, rest)?;
        self.posted.remove(pattern, receive);
        // SAFETY: the span is attached to a receive that has not ended.
        copy_what_fits(payload, unsafe { span.bytes_mut() }, 0);
        let (length, element) = (payload.len(), header.element());
        let envelope = Envelope { source: peer, tag: header.tag, length, element };
        self.complete(receive, Outcome::Received(envelope, Vec::new()));
        Some(())
    }

    /// Takes the first frame off `bytes` if it is all of the message for `address`, in the call
    /// with this `hash`.
    #[inline]
    fn take_whole<'a>(
        &mut self,
        address: Address,
        hash: Option<u64>,
        bytes: &mut &'a [u8],
    ) -> Option<(&'a [u8], Element)> {
        let (header, payload, rest) = whole_message(bytes)?;
        if !self.is_wanted(&header, address, hash) {
            return None;
        }
        self.admit_whole(address.peer, &header, bytes, rest)?;
        Some((payload, header.element()))
    }

    /// Settles a message that has been matched on arrival, and leaves in `bytes` what is still to
    /// be read: the `rest`, or nothing if the message breaks the protocol.
    #[inline(always)]
    fn admit_whole<'a>(
        &mut self,
        peer: usize,
        header: &Header,
        bytes: &mut &'a [u8],
        rest: &'a [u8],
    ) -> Option<()> {
        match self.admit(peer, header) {
            Ok(price) => {
                self.refund(peer, price);
                *bytes = rest;
                Some(())
            }
            Err(what) => {
                self.refuse_frame(peer, what);
                *bytes = &[];
                None
            }
        }
    }
}

/// The header and payload of the first frame, and what follows, if that frame is a whole message.
#[inline(always)]
fn whole_message(bytes: &[u8]) -> Option<(Header, &[u8], &[u8])> {
    let (header, rest) = bytes.split_first_chunk()?;
    let header = Header::decode(header).ok()?;
    let (payload, rest) = rest.split_at_checked(header.payload as usize)?;
    let is_whole = header.kind == Kind::Eager && header.total == payload.len() as u64;
    is_whole.then_some((header, payload, rest))
}
