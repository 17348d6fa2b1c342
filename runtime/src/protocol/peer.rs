//! What a rank keeps for each rank that it has talked to.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::calls::RemoteCall;
use super::credit::{Account, Credit};
use super::deferring::{Copies, Deferred};
use super::frame::{DESCRIPTIONS, Decoder};
use super::outbox::Outbox;
use super::querying::Queries;
use super::request::RequestId;
use crate::common::quick_map::QuickMap;

/// Where the payload of the frame being read belongs.
pub(super) enum Reading {
    Nothing,
    Message(usize),
    Description { slot: u8, hash: u64, text: Vec<u8> },
}

pub(super) struct Peer {
    pub(super) credit: Account,

    pub(super) outbox: Outbox,
    pub(super) next_id: u32,
    /// The sends that have been announced and not granted, by message id.
    pub(super) announced: QuickMap<u32, RequestId>,
    /// The ids of those that would take credit instead of a grant, oldest first. Here and in the
    /// next two queues, an entry may be stale and is checked when it is taken.
    pub(super) short_of_credit: VecDeque<u32>,
    /// The sends that wait for the link to take more.
    pub(super) short_of_room: VecDeque<RequestId>,
    /// The sends that wait for the stream to have left up to a position.
    pub(super) leaving: VecDeque<(u64, RequestId)>,
    /// The send whose bytes the peer may pull.
    pub(super) on_loan: Option<RequestId>,
    /// While this rank defers its messages to the peer.
    pub(super) deferred: Option<Box<Deferred>>,
    pub(super) copies: Copies,
    /// The keys of the descriptions that the peer remembers.
    pub(super) described: [u64; DESCRIPTIONS],

    pub(super) decoder: Decoder,
    pub(super) reading: Reading,
    /// Whether a read may find anything; false from a short read until the next event.
    pub(super) may_have_bytes: bool,
    /// A long message is due, whose payload is better left out of the read that finds its header.
    pub(super) expects_long_message: bool,
    pub(super) bytes_read: u64,
    /// The incoming messages that later frames may name, by id.
    pub(super) open_messages: QuickMap<u32, usize>,
    /// While the peer defers its messages to this rank.
    pub(super) queries: Option<Box<Queries>>,
    pub(super) descriptions: [Option<Arc<RemoteCall>>; DESCRIPTIONS],

    /// How many pending requests name this peer.
    pub(super) pending_count: usize,
    pub(super) has_said_goodbye: bool,
    pub(super) has_ended: bool,
}

impl Peer {
    pub(super) fn new(window: Credit) -> Peer {
        Peer {
            credit: Account::new(window),
            outbox: Outbox::default(),
            next_id: 0,
            announced: QuickMap::default(),
            short_of_credit: VecDeque::new(),
            short_of_room: VecDeque::new(),
            leaving: VecDeque::new(),
            on_loan: None,
            deferred: None,
            copies: Copies::default(),
            described: [0; DESCRIPTIONS],
            decoder: Decoder::default(),
            reading: Reading::Nothing,
            may_have_bytes: false,
            expects_long_message: false,
            bytes_read: 0,
            open_messages: QuickMap::default(),
            queries: None,
            descriptions: Default::default(),
            pending_count: 0,
            has_said_goodbye: false,
            has_ended: false,
        }
    }

    /// The bytes left of the frame being read, if they belong to `message` and may have arrived.
    #[inline]
    pub(super) fn readable_payload(&self, message: usize) -> Option<usize> {
        let left = self.decoder.payload_left();
        let is_current = matches!(self.reading, Reading::Message(current) if current == message);
        (left > 0 && self.may_have_bytes && is_current).then_some(left)
    }
}

/// The bytes that a link has carried, or is about to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub(crate) peer: usize,
    pub(crate) sent: u64,
    /// The part of `sent` that the link has taken.
    pub(crate) written: u64,
    pub(crate) received: u64,
}
