//! What a rank keeps for each rank that it has talked to.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::frame::{DESCRIPTIONS, Decoder, Header};
use super::ledger::Description;
use super::outbox::Outbox;

/// What a message costs in credit beyond its payload, so that empty ones are bounded too.
pub(crate) const MESSAGE_OVERHEAD: usize = 256;

/// The credit that each rank has with each other in a job of `size` ranks.
pub fn credit_window(size: usize) -> usize {
    // The slack lets a payload of a round size through in several messages.
    ((32 << 20) / size).clamp(256 << 10, 2 << 20) + 32 * MESSAGE_OVERHEAD
}

/// Where the payload of the frame being read belongs.
#[derive(Default)]
pub(crate) enum Reading {
    #[default]
    Nothing,
    Message(usize),
    Description {
        slot: u8,
        hash: u64,
        text: Vec<u8>,
    },
}

#[derive(Default)]
pub(crate) struct Peer {
    pub(crate) outbox: Outbox,
    pub(crate) next_id: u32,
    /// What this rank may still send unasked.
    pub(crate) credit: usize,
    /// The operations of the announced messages, by id.
    pub(crate) announced: BTreeMap<u32, usize>,
    /// The id and price of those that would take credit instead of a grant, oldest first.
    pub(crate) short_of_credit: VecDeque<(u32, usize)>,
    /// Sends that wait for the link to take more. Here and below, a stale entry only wakes in vain.
    pub(crate) short_of_room: Vec<usize>,
    /// Sends that wait for the stream to have left up to a position.
    pub(crate) departing: VecDeque<(u64, usize)>,
    /// The keys of the descriptions that the peer remembers.
    pub(crate) described: [u64; DESCRIPTIONS],

    pub(crate) decoder: Decoder,
    pub(crate) reading: Reading,
    /// Whether a read may find anything; false from a short read until the next event.
    pub(crate) may_have_bytes: bool,
    /// A long message is due, whose payload is better left out of the read that finds its header.
    pub(crate) awaits_bulk: bool,
    pub(crate) bytes_read: u64,
    /// The messages that later frames may name, by id.
    pub(crate) open_messages: BTreeMap<u32, usize>,
    /// The credit that the peer has spent and not got back.
    pub(crate) spent: usize,
    /// The part of `spent` that the next frame gives back.
    pub(crate) owed: usize,
    pub(crate) descriptions: [Option<Arc<Description>>; DESCRIPTIONS],

    /// How many operations wait on this peer in particular.
    pub(crate) waiters: usize,
    pub(crate) said_goodbye: bool,
    pub(crate) ended: bool,
}

impl Peer {
    /// Loads `header` with the credit that is owed.
    pub(crate) fn with_credit(&mut self, header: Header) -> Header {
        let credit = std::mem::take(&mut self.owed);
        self.spent -= credit;
        Header { credit: credit as u32, ..header }
    }
}

/// The bytes that a link has carried, or is about to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Traffic {
    pub(crate) peer: usize,
    pub(crate) sent: u64,
    /// The part of `sent` that the link has taken.
    pub(crate) written: u64,
    pub(crate) received: u64,
}
