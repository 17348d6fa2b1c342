//! What a rank keeps for each rank that it has talked to.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::ledger::Description;
use crate::link::frame::{DESCRIPTIONS, Decoder, Header};
use crate::link::outbox::Outbox;

/// What a message costs in credit beyond its payload, so that empty ones are bounded too.
pub(super) const MESSAGE_OVERHEAD: usize = 256;

/// The credit that each rank has with each other in a job of `size` ranks.
pub fn credit_window(size: usize) -> usize {
    // The slack lets a payload of a round size through in several messages.
    ((32 << 20) / size).clamp(256 << 10, 2 << 20) + 32 * MESSAGE_OVERHEAD
}

/// Where the payload of the frame being read belongs.
#[derive(Default)]
pub(super) enum Reading {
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
pub(super) struct Peer {
    pub(super) outbox: Outbox,
    pub(super) next_id: u32,
    /// What this rank may still send unasked.
    pub(super) credit: usize,
    /// The operations of the announced messages, by id.
    pub(super) announced: BTreeMap<u32, usize>,
    /// The id and price of those that would take credit instead of a grant, oldest first.
    pub(super) short_of_credit: VecDeque<(u32, usize)>,
    /// Sends that wait for the link to take more. Here and below, a stale entry only wakes in vain.
    pub(super) short_of_room: Vec<usize>,
    /// Sends that wait for the stream to have left up to a position.
    pub(super) departing: VecDeque<(u64, usize)>,
    /// The keys of the descriptions that the peer remembers.
    pub(super) described: [u64; DESCRIPTIONS],

    pub(super) decoder: Decoder,
    pub(super) reading: Reading,
    /// Whether a read may find anything; false from a short read until the next event.
    pub(super) may_have_bytes: bool,
    /// A long message is due, whose payload is better left out of the read that finds its header.
    pub(super) awaits_bulk: bool,
    pub(super) bytes_read: u64,
    /// The messages that later frames may name, by id.
    pub(super) open_messages: BTreeMap<u32, usize>,
    /// The credit that the peer has spent and not got back.
    pub(super) spent: usize,
    /// The part of `spent` that the next frame gives back.
    pub(super) owed: usize,
    pub(super) descriptions: [Option<Arc<Description>>; DESCRIPTIONS],

    /// How many operations wait on this peer in particular.
    pub(super) waiters: usize,
    pub(super) said_goodbye: bool,
    pub(super) ended: bool,
}

impl Peer {
    /// Loads `header` with the credit that is owed.
    pub(super) fn with_credit(&mut self, header: Header) -> Header {
        let credit = std::mem::take(&mut self.owed);
        self.spent -= credit;
        Header { credit: credit as u32, ..header }
    }
}
