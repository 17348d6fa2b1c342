//! Checking each incoming frame against the protocol, and acting on it.

use super::credit::Credit;
use super::element::Element;
use super::engine::Engine;
use super::frame::{Header, Kind, Malformed, Scope};
use super::inbound::{Inbound, Owner};
use super::matching::{Address, Channel};
use super::peer::Reading;
use super::request::Outcome;

impl Header {
    /// The address of the message that this frame from `peer` opens.
    #[inline]
    pub(super) fn address(&self, peer: usize) -> Address {
        Address { channel: Channel { team: self.team, call: self.call }, peer, tag: self.tag }
    }

    #[inline]
    pub(super) fn element(&self) -> Element {
        Element(if self.call == 0 { self.slot } else { 0 })
    }
}

impl Engine {
    pub(super) fn take_header(&mut self, peer: usize, header: &Header) -> Result<(), Malformed> {
        self.peer(peer).reading = Reading::Nothing;
        let price = self.admit(peer, header)?;
        let message = self.peer(peer).open_messages.get(&header.id).copied();
        match header.kind {
            Kind::Eager | Kind::Announce => self.open_message(peer, header, price),
            Kind::Data => {
                let message = message.ok_or("bytes of an unknown message")?;
                let inbound = &self.messages[message];
                let missing = inbound.total - inbound.arrived;
                if inbound.awaits_grant || !(1..=missing).contains(&(header.payload as usize)) {
                    return Err("bytes that were not asked for");
                }
                self.peer(peer).reading = Reading::Message(message);
            }
            Kind::Grant => self.take_grant(peer, header.id),
            Kind::Charge => match message.map(|message| &mut self.messages[message]) {
                Some(inbound) if inbound.awaits_grant && inbound.total == price.bytes => {
                    inbound.awaits_grant = false;
                    inbound.price.bytes = price.bytes;
                }
                // The charge has crossed a grant.
                _ => self.refund(peer, price),
            },
            Kind::Abandon => {
                if let Some(message) = message
                    && let Owner::Request(receive) = self.withdraw(message)
                {
                    self.complete(receive, Outcome::Abandoned { culprit: header.tag as usize });
                }
            }
            Kind::Revoke => {
                // A message that has been matched is granted, which is the answer then.
                if let Some(message) = message.filter(|&open| self.messages[open].awaits_grant) {
                    match self.messages[message].owner {
                        Owner::Nobody => self.revoke(message),
                        _ => self.messages[message].is_revoked = true,
                    }
                }
            }
            Kind::Revoked => self.take_revoked(peer, header.id),
            Kind::Credit => {}
            Kind::Describe => {
                self.peer(peer).reading = Reading::Description {
                    slot: header.slot,
                    hash: header.total,
                    text: Vec::new(),
                };
            }
            Kind::Goodbye => {
                self.peer(peer).has_said_goodbye = true;
                self.wake_closer();
            }
            Kind::Deferring => self.begin_querying(peer, header.id)?,
            Kind::CaughtUp => self.end_querying(peer),
            Kind::Query => self.take_query(peer, header),
            Kind::NoMatch => self.take_no_match(peer, header)?,
            Kind::Unquery => self.forget_queries(peer),
            Kind::Widen => self.take_widen(peer, header.total),
            Kind::Widened => self.take_widened(peer, header.total)?,
        }
        Ok(())
    }

    /// Settles the credit of a frame, checks one that opens a message, and returns what the peer has
    /// paid for it. Every frame passes here, also on the fast path.
    #[inline(always)]
    pub(super) fn admit(&mut self, peer: usize, header: &Header) -> Result<Credit, Malformed> {
        let state = self.peer(peer);
        let total = usize::try_from(header.total);
        let mut price = Credit::default();
        if matches!(header.kind, Kind::Eager | Kind::Charge) {
            price.bytes = total.unwrap_or(usize::MAX);
        }
        if matches!(header.kind, Kind::Eager | Kind::Announce) {
            if !total.is_ok_and(|total| total >= header.payload as usize) {
                return Err("a message shorter than its frame");
            }
            if header.call != 0 && state.descriptions[usize::from(header.slot)].is_none() {
                return Err("a call that was never described");
            }
            if state.open_messages.contains_key(&header.id) {
                return Err("two open messages with one number");
            }
            // An answer to a query is free: the receiver's own requests bound their number.
            match header.scope {
                Scope::Link => price.messages = 1,
                _ if state.queries.is_none() => return Err("an answer to no query"),
                _ => {}
            }
        }
        state.credit.charge(price)?;
        state.credit.receive(header)?;
        if !state.short_of_credit.is_empty() || state.deferred.is_some() {
            self.spend_credit(peer);
        }
        Ok(price)
    }

    /// Credit goes back with the next frame, and gets one of its own only when there is much of it.
    #[inline]
    pub(super) fn refund(&mut self, peer: usize, price: Credit) {
        if self.peer(peer).credit.refund(price) {
            self.send_control(peer, Header::new(Kind::Credit, 0));
        }
    }

    /// For a peer that may wait only for want of the credit that is held back here.
    pub(super) fn return_credit_now(&mut self, peer: usize) {
        if self.peer(peer).credit.owes_any() {
            self.send_control(peer, Header::new(Kind::Credit, 0));
        }
    }

    fn open_message(&mut self, peer: usize, header: &Header, price: Credit) {
        let state = self.peer(peer);
        let call = match header.call {
            0 => None,
            _ => state.descriptions[usize::from(header.slot)].clone(),
        };
        let is_querying = state.queries.is_some();
        if is_querying && header.scope == Scope::Link {
            self.release_early_before(peer, header.id);
        }
        let (stamp, awaits_grant) = (self.stamp(), header.kind == Kind::Announce);
        let message = self.messages.insert(Inbound {
            address: header.address(peer),
            stamp,
            id: header.id,
            call,
            total: header.total as usize,
            element: header.element(),
            arrived: 0,
            buffer: Vec::new(),
            owner: Owner::Nobody,
            price,
            awaits_grant,
            is_revoked: false,
            is_early: false,
        });
        let state = self.peer(peer);
        if awaits_grant || u64::from(header.payload) < header.total {
            state.open_messages.insert(header.id, message);
        }
        if header.payload > 0 {
            state.reading = Reading::Message(message);
        }
        match header.scope {
            Scope::Link => self.place(message),
            scope => self.take_answer(message, scope),
        }
        if awaits_grant {
            self.return_credit_now(peer);
        }
    }
}
