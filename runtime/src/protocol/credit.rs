//! Flow control: what a rank may send that no receive has asked for.

use super::frame::{Header, Malformed};

/// What all of a rank's peers together may have it hold: this many bytes of payload, and about as
/// many again in records of messages. In a large job each peer still gets a useful minimum.
const BUDGET: usize = 32 << 20;
/// The bytes that a rank may add to that, for links with a large rate × latency.
pub(super) const WIDENING_BUDGET: usize = 256 << 20;
/// The most that one link gets.
pub(super) const WIDEST_WINDOW: usize = 32 << 20;
/// Credit goes back in halves, so it must cover two round trips. Twice that lets the rate that is
/// measured on a link rise above what its present window allows.
pub(super) const WINDOW_IN_ROUND_TRIPS: usize = 4;
/// About the memory that the record of an unmatched message takes. If each message has a tag of its
/// own, an index by tag takes about as much again.
pub(super) const RECORD: usize = 256;

/// An amount of credit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Credit {
    pub(crate) bytes: usize,
    pub(crate) messages: usize,
}

impl Credit {
    /// What each rank has with each other at the start of a job of `size` ranks.
    pub(crate) fn window(size: usize) -> Credit {
        let peers = size.saturating_sub(1).max(1);
        let bytes = credit_window(size);
        Credit { bytes, messages: (BUDGET / peers).max(bytes).div_ceil(RECORD) }
    }
}

/// The unmatched bytes that one rank may send to another at the start of a job of `size` ranks.
pub fn credit_window(size: usize) -> usize {
    // The slack lets a payload of a round size through behind some short messages.
    (BUDGET / size).clamp(256 << 10, 2 << 20) + (8 << 10)
}

/// What that grows to on a busy link that carries `round_trip_bytes` in a round trip.
pub fn widened_credit_window(size: usize, round_trip_bytes: usize) -> usize {
    let wanted = round_trip_bytes.saturating_mul(WINDOW_IN_ROUND_TRIPS);
    wanted.min(WIDEST_WINDOW).max(credit_window(size))
}

/// The credit of both directions of one link.
pub(super) struct Account {
    /// What `available` is when nothing is outstanding.
    pub(super) sending: Credit,
    /// The same for `granted`.
    pub(super) receiving: Credit,
    /// The bytes that this rank has asked for and not got. After a refusal it asks no more.
    asked: usize,
    /// What this rank may still send.
    pub(super) available: Credit,
    /// What the peer may still send, as far as this rank has read.
    granted: Credit,
    /// What the next frame gives back.
    owed: Credit,
}

impl Account {
    pub(super) fn new(window: Credit) -> Account {
        let (sending, receiving, owed) = (window, window, Credit::default());
        Account { sending, receiving, asked: 0, available: window, granted: window, owed }
    }

    /// The bytes of this rank's window, if it may ask for more.
    pub(super) fn window_to_widen(&self) -> Option<usize> {
        (self.asked == 0).then_some(self.sending.bytes)
    }

    pub(super) fn ask(&mut self, extra: usize) {
        self.asked = extra;
    }

    /// Widens the peer's window by up to `most` bytes, and says by how many.
    pub(super) fn give(&mut self, most: usize) -> usize {
        let extra = most.min(WIDEST_WINDOW.saturating_sub(self.receiving.bytes));
        self.receiving.bytes += extra;
        self.granted.bytes += extra;
        extra
    }

    /// Takes what the peer has given.
    pub(super) fn widen(&mut self, extra: u64) -> Result<(), Malformed> {
        let extra = usize::try_from(extra).unwrap_or(usize::MAX);
        self.asked = self.asked.checked_sub(extra).ok_or("more credit than was asked for")?;
        self.sending.bytes += extra;
        self.available.bytes += extra;
        Ok(())
    }

    /// Takes the credit that an incoming frame gives back.
    #[inline]
    pub(super) fn receive(&mut self, header: &Header) -> Result<(), Malformed> {
        self.available.bytes += header.credit_bytes as usize;
        self.available.messages += usize::from(header.credit_messages);
        if self.available.bytes > self.sending.bytes
            || self.available.messages > self.sending.messages
        {
            return Err("more credit than was spent");
        }
        Ok(())
    }

    /// Charges the peer for what it has sent.
    #[inline]
    pub(super) fn charge(&mut self, price: Credit) -> Result<(), Malformed> {
        if price.bytes > self.granted.bytes || price.messages > self.granted.messages {
            return Err("a message beyond its credit");
        }
        self.granted.bytes -= price.bytes;
        self.granted.messages -= price.messages;
        Ok(())
    }

    /// Has the next frame give back `price`. Says whether so much is owed that it needs a frame of
    /// its own.
    #[inline]
    pub(super) fn refund(&mut self, price: Credit) -> bool {
        self.owed.bytes += price.bytes;
        self.owed.messages += price.messages;
        2 * self.owed.bytes >= self.receiving.bytes
            || 2 * self.owed.messages >= self.receiving.messages.min(u16::MAX.into())
    }

    /// Whether this rank may send at least half a window of messages.
    pub(super) fn has_messages_to_spare(&self) -> bool {
        2 * self.available.messages >= self.sending.messages
    }

    pub(super) fn owes_any(&self) -> bool {
        self.owed != Credit::default()
    }

    /// Puts all that is owed into an outgoing `header`.
    #[inline]
    pub(super) fn pay_with(&mut self, header: Header) -> Header {
        let owed = std::mem::take(&mut self.owed);
        self.granted.bytes += owed.bytes;
        self.granted.messages += owed.messages;
        Header { credit_bytes: owed.bytes as u32, credit_messages: owed.messages as u16, ..header }
    }
}
