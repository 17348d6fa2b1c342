//! Long messages whose receiver pulls them out of the sender's memory.
//!
//! Such a message is opened as any other that has been paid for, but with none of its bytes. If its
//! loan ends before they have been pulled, they follow in frames as usual.
//!
//! A loan is over when `start_send` returns, so that no program can tell it from a write to the link.
//! Only in a call that has asked for *lasting* loans does a send stay pending on one.

use std::sync::atomic::Ordering::Relaxed;

use super::calls::CallRecord;
use super::engine::{Alert, Engine};
use super::frame::Header;
use super::inbound::Inbound;
use super::request::{Memory, Outcome, RequestId};
use super::sending::{Outgoing, SendStage};
use crate::transport::shm::lending::{Load, SHORTEST_LOAN};

/// How a message that has been opened on loan stands.
pub(super) enum Lent {
    Pulled,
    Withdrawn,
    /// The caller must give it a request, and call `keep_loan`.
    Lasting,
}

impl Engine {
    /// Writes `opening` and lends `bytes`, unless they had better go in frames.
    #[inline]
    pub(super) fn try_lend(
        &mut self,
        peer: usize,
        opening: Header,
        call: Option<&CallRecord>,
        bytes: &[u8],
    ) -> Option<Lent> {
        if bytes.len() < SHORTEST_LOAN || !self.links.is_in_memory(peer) {
            return None;
        }
        let may_last = call.is_some_and(|call| call.has_lasting_loans.load(Relaxed));
        let load = match (may_last, self.is_crowded) {
            (true, true) => Load::Crowded,
            (true, false) => Load::Busy,
            (false, false) => Load::Idle,
            // The receiver is unlikely to run while this rank waits.
            (false, true) => return None,
        };
        if self.peer(peer).outbox.is_blocked() || !self.links.lend(peer, opening.id, bytes, load) {
            return None;
        }
        self.write(peer, opening, &[]);
        Some(match may_last {
            true => Lent::Lasting,
            false if self.links.await_loan(peer) => Lent::Pulled,
            false => Lent::Withdrawn,
        })
    }

    pub(super) fn keep_loan(&mut self, peer: usize, request: RequestId) {
        self.set_stage(request, SendStage::OnLoan);
        self.peer(peer).on_loan = Some(request);
    }

    /// Ends the send whose lasting loan is over, or has it write its bytes.
    pub(super) fn end_loan(&mut self, peer: usize, was_pulled: bool) {
        match self.peer(peer).on_loan.take() {
            Some(request) if was_pulled => self.complete(request, Outcome::Sent),
            Some(request) => self.set_stage(request, SendStage::Writable),
            None => {}
        }
    }

    /// If `request` is on loan, takes its memory back for good. Says whether it had been pulled.
    pub(super) fn recall_loan(&mut self, request: RequestId) -> bool {
        let Some(&mut Outgoing { peer, stage: SendStage::OnLoan, .. }) = self.outgoing(request)
        else {
            return false;
        };
        self.peer(peer).on_loan.take().is_some() && self.links.recall(peer)
    }

    /// Whether the sender of `message` may have lent it.
    #[inline]
    pub(super) fn may_pull(&self, message: usize) -> bool {
        let Inbound { address, total, arrived, .. } = self.messages[message];
        total >= SHORTEST_LOAN && arrived == 0 && self.links.is_in_memory(address.peer)
    }

    /// Fills the start of `into` with all of `message`, if that is on loan and fits.
    #[inline(never)]
    pub(super) fn pull(&mut self, message: usize, into: &mut [u8]) {
        let Inbound { address, id, total, .. } = self.messages[message];
        if into.get_mut(..total).is_some_and(|into| self.pull_from(address.peer, id, into)) {
            self.messages[message].arrived = total;
        }
    }

    /// Says whether `into` now holds message `id`, which has its length.
    #[inline(never)]
    pub(super) fn pull_from(&mut self, peer: usize, id: u32, into: &mut [u8]) -> bool {
        self.links.pull(peer, id, into).unwrap_or_else(|cause| {
            self.end_link(peer, Alert::LinkLost { peer, cause });
            false
        })
    }

    /// As [`pull`](Self::pull), if `receive` is one that takes its bytes from the message's buffer.
    #[inline(never)]
    pub(super) fn pull_to_own_buffer(&mut self, receive: RequestId, message: usize) {
        let Inbound { address, id, total, .. } = self.messages[message];
        let is_owned =
            matches!(self.requests[receive].memory, Memory::Owned | Memory::Scattered(_));
        if is_owned && self.may_pull(message) && self.links.is_on_loan(address.peer, id) {
            let mut buffer = self.buffers.take(total);
            buffer.resize(total, 0);
            self.pull(message, &mut buffer);
            buffer.truncate(self.messages[message].arrived);
            self.messages[message].buffer = buffer;
        }
    }
}
