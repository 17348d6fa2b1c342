//! The engine's side of a receive.

use std::task::{Poll, Waker};

use super::engine::Engine;
use super::frame::{Header, Kind};
use super::incoming::{Claim, Inbound};
use super::matching::{Address, Pattern};
use super::operation::{Invitation, Purpose, State};
use super::peer::Reading;
use super::shortcut::COPY_LIMIT;

/// How a receive ends.
pub(crate) enum Received {
    /// The bytes, unless they went into the caller's buffer.
    Whole {
        source: usize,
        tag: u32,
        bytes: Vec<u8>,
    },
    WrongLength {
        source: usize,
        length: usize,
    },
    Cancelled {
        source: usize,
    },
}

impl Engine {
    pub(crate) fn start_receive(&mut self, purpose: Purpose, borrowed: bool) -> usize {
        let (pattern, stamp) = (purpose.pattern, self.matcher.stamp());
        let receive = self.add_operation(
            purpose,
            State::Posted { stamp, borrowed, invitation: Invitation::None },
        );
        match self.matcher.find_message(pattern) {
            Some(message) => {
                let inbound = &self.messages[message];
                self.matcher.remove_message(inbound.address, inbound.stamp);
                self.pair(receive, message);
            }
            None => self.matcher.add_receive(pattern, stamp, receive),
        }
        receive
    }

    /// The address and length of the message that a receive of `pattern` would get now.
    pub(crate) fn peek(&self, pattern: Pattern) -> Option<(Address, usize)> {
        let inbound = &self.messages[self.matcher.find_message(pattern)?];
        Some((inbound.address, inbound.total))
    }

    /// Gives a message to the receive that waits for it, or keeps it for a later one.
    pub(crate) fn place_message(&mut self, message: usize) {
        let inbound = &self.messages[message];
        if let Some(receive) = self.matcher.take_receive(inbound.address) {
            return self.pair(receive, message);
        }
        self.matcher.add_message(inbound.address, inbound.stamp, message);
        if inbound.description.is_some() {
            let differs = || inbound.mismatch(self.ledger.find(inbound.address.channel)?);
            let fault = if self.closing { self.stray(inbound) } else { differs() };
            self.aftermath.faults.extend(fault);
        }
    }

    fn pair(&mut self, receive: usize, message: usize) {
        let (operation, inbound) = (&mut self.operations[receive], &mut self.messages[message]);
        if let Some(fault) = operation.purpose.call.as_ref().and_then(|call| inbound.mismatch(call))
        {
            // The receive stays unmatched, and ends with the job's failure.
            return self.aftermath.faults.push(fault);
        }
        let borrowed = matches!(operation.state, State::Posted { borrowed: true, .. });
        operation.state = State::Matched { message, borrowed, offered: false };
        inbound.claim = Claim::By(receive);
        let (source, id, charge) =
            (inbound.address.source, inbound.id, std::mem::take(&mut inbound.charge));
        if std::mem::take(&mut inbound.held) {
            self.send_control(source, Header::new(Kind::Grant, id));
        }
        self.give_back(source, charge);
        self.wake(receive);
    }

    /// `into` is the caller's buffer, lent for this poll, if the receive has one.
    pub(crate) fn poll_receive(
        &mut self,
        receive: usize,
        mut into: Option<&mut [u8]>,
        waker: &Waker,
    ) -> Poll<Received> {
        let message = match &mut self.operations[receive].state {
            State::Matched { message, offered, .. } => {
                *offered = false;
                *message
            }
            &mut State::Cancelled { source } => {
                self.remove_operation(receive);
                return Poll::Ready(Received::Cancelled { source });
            }
            State::Posted { invitation: invitation @ Invitation::Open, .. } => {
                *invitation = Invitation::Spent;
                return match self.spin(receive, into.as_deref_mut()) {
                    Some(received) => Poll::Ready(received),
                    None => self.poll_receive(receive, into, waker),
                };
            }
            _ => {
                let awaited = self.operations[receive].purpose.pattern.source;
                let is_long = into.is_some_and(|into| into.len() > COPY_LIMIT);
                awaited.into_iter().for_each(|peer| self.peer(peer).awaits_bulk = is_long);
                return self.suspend(receive, waker);
            }
        };
        if let Some(into) = into {
            let inbound = &self.messages[message];
            if inbound.total != into.len() {
                let wrong =
                    Received::WrongLength { source: inbound.address.source, length: inbound.total };
                self.abandon_receive(receive);
                return Poll::Ready(wrong);
            }
            if !self.deliver(receive, message, into) {
                return self.poll_receive(receive, None, waker);
            }
        }
        if self.messages[message].arrived < self.messages[message].total {
            return self.suspend(receive, waker);
        }
        self.remove_operation(receive);
        let Inbound { address: Address { source, tag, .. }, buffer, .. } = self.retire(message);
        Poll::Ready(Received::Whole { source, tag, bytes: buffer })
    }

    /// Moves into `into` what was buffered, then what the link has. False if the sender cancels.
    fn deliver(&mut self, receive: usize, message: usize, into: &mut [u8]) -> bool {
        let inbound = &mut self.messages[message];
        let (source, buffer) = (inbound.address.source, std::mem::take(&mut inbound.buffer));
        into[inbound.arrived - buffer.len()..inbound.arrived].copy_from_slice(&buffer);
        self.peer(source).awaits_bulk = false;
        loop {
            let state = self.peer(source);
            let left = state.decoder.payload_left();
            if left == 0
                || !state.may_have_bytes
                || !matches!(state.reading, Reading::Message(current) if current == message)
            {
                return true;
            }
            let start = self.messages[message].arrived;
            let (read, next_header) = self.read_payload(source, &mut into[start..start + left]);
            self.messages[message].arrived += read;
            self.take_bytes(source, next_header.as_slice());
            if matches!(self.operations[receive].state, State::Cancelled { .. }) {
                return false;
            }
        }
    }

    /// An owned receive puts its message back. A borrowed one may have taken part of it already.
    pub(crate) fn abandon_receive(&mut self, receive: usize) {
        let operation = self.remove_operation(receive);
        match operation.state {
            State::Posted { stamp, .. } => {
                self.matcher.remove_receive(operation.purpose.pattern, stamp);
            }
            State::Matched { message, borrowed: false, .. } => {
                self.messages[message].claim = Claim::Unmatched;
                self.place_message(message);
            }
            State::Matched { message, .. } => {
                let inbound = &mut self.messages[message];
                (inbound.claim, inbound.buffer) = (Claim::Discarded, Vec::new());
                if inbound.arrived == inbound.total {
                    self.retire(message);
                }
            }
            _ => {}
        }
    }

    pub(crate) fn cancel_message(&mut self, message: usize, culprit: usize) {
        let inbound = self.retire(message);
        let source = inbound.address.source;
        self.give_back(source, inbound.charge);
        match inbound.claim {
            Claim::Unmatched => self.matcher.remove_message(inbound.address, inbound.stamp),
            Claim::By(receive) => {
                self.operations[receive].state = State::Cancelled { source: culprit };
                self.wake(receive);
            }
            Claim::Discarded => {}
        }
    }

    pub(crate) fn retire(&mut self, message: usize) -> Inbound {
        let inbound = self.messages.remove(message);
        let open = &mut self.peer(inbound.address.source).open_messages;
        if open.get(&inbound.id) == Some(&message) {
            open.remove(&inbound.id);
        }
        inbound
    }
}
