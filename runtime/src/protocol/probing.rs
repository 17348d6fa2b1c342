//! Probes: looking at a message without receiving it, waiting for one, and claiming one.

use super::engine::Engine;
use super::inbound::Owner;
use super::matching::Pattern;
use super::request::{Envelope, Memory, Purpose, RequestId, State};

impl Engine {
    /// The message that a receive of `pattern` would get now.
    pub(crate) fn probe(&mut self, pattern: Pattern) -> Option<Envelope> {
        self.find(pattern).map(|message| self.messages[message].envelope())
    }

    /// Takes that message out of matching. The request becomes its receive when memory is attached,
    /// and puts it back if it is abandoned before that.
    pub(crate) fn claim(&mut self, purpose: Purpose) -> Option<(Envelope, RequestId)> {
        let pattern = purpose.pattern;
        let message = self.find(pattern)?;
        self.take_unmatched(message);
        let request = self.add_request(purpose, State::Claimed { message }, Memory::Owned);
        self.count_pending(pattern, -1);
        self.messages[message].owner = Owner::Request(request);
        Some((self.messages[message].envelope(), request))
    }

    /// A request that is woken whenever a probe for its pattern may find something. It never ends
    /// by itself, and its owner abandons it.
    pub(crate) fn start_probe(&mut self, purpose: Purpose) -> RequestId {
        let request = self.add_request(purpose, State::Probing, Memory::Owned);
        self.probes.push(request);
        request
    }

    #[inline]
    pub(super) fn wake_probes(&mut self, is_affected: impl Fn(&Pattern) -> bool) {
        for index in 0..self.probes.len() {
            let probe = self.probes[index];
            if is_affected(&self.requests[probe].purpose.pattern) {
                self.wake(probe);
            }
        }
    }

    fn find(&mut self, pattern: Pattern) -> Option<usize> {
        self.unmatched.oldest(pattern).or_else(|| self.query_for_probe(pattern))
    }
}
