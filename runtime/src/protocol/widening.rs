//! Credit that follows a link's rate × latency.
//!
//! Spent credit takes a round trip to come back, so a link that holds more than its window would
//! stand idle. A sender that runs short on such a link asks for more, and keeps what it gets.

use super::credit::{WIDEST_WINDOW, WINDOW_IN_ROUND_TRIPS};
use super::engine::Engine;
use super::frame::{Header, Kind, Malformed};

impl Engine {
    /// For a sender that lacks the credit for a message of `length` bytes.
    #[cold]
    pub(super) fn ask_to_widen(&mut self, peer: usize, length: usize) {
        let Some(window) = self.peer(peer).credit.window_to_widen() else { return };
        let for_link = self.links.round_trip_bytes(peer).saturating_mul(WINDOW_IN_ROUND_TRIPS);
        // Doubling leaves the receiver's budget to the links that carry the most.
        let wanted = for_link.min(window.max(length).saturating_mul(2)).min(WIDEST_WINDOW);
        if wanted > window + window / 4 {
            let extra = wanted - window;
            self.peer(peer).credit.ask(extra);
            self.send_control(peer, Header { total: extra as u64, ..Header::new(Kind::Widen, 0) });
        }
    }

    pub(super) fn take_widen(&mut self, peer: usize, asked: u64) {
        let most = asked.min(self.widening_left as u64) as usize;
        let extra = self.peer(peer).credit.give(most);
        self.widening_left -= extra;
        self.send_control(peer, Header { total: extra as u64, ..Header::new(Kind::Widened, 0) });
    }

    pub(super) fn take_widened(&mut self, peer: usize, extra: u64) -> Result<(), Malformed> {
        self.peer(peer).credit.widen(extra)?;
        self.spend_credit(peer);
        Ok(())
    }
}
