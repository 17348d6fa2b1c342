//! An incoming message, from its first frame until a receive has all of it.

use std::sync::Arc;

use super::calls::{CallRecord, RemoteCall};
use super::credit::Credit;
use super::element::Element;
use super::engine::Alert;
use super::matching::{Address, Stamp};
use super::request::{Envelope, RequestId};
use crate::common::copy::copy;

/// The most that a message's stated length reserves. Beyond, its buffer grows as the bytes come.
pub(super) const RESERVE_LIMIT: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Nobody,
    Request(RequestId),
    /// Its receive was abandoned, and what is still to come is thrown away.
    Discarded,
}

pub(super) struct Inbound {
    pub(super) address: Address,
    /// Its place among all messages. While it `is_early`, its place among its sender's.
    pub(super) stamp: Stamp,
    pub(super) id: u32,
    pub(super) call: Option<Arc<RemoteCall>>,
    pub(super) total: usize,
    pub(super) element: Element,
    pub(super) arrived: usize,
    /// The last of the arrived bytes: those that no receive has taken.
    pub(super) buffer: Vec<u8>,
    pub(super) owner: Owner,
    /// The credit that a match gives back.
    pub(super) price: Credit,
    pub(super) awaits_grant: bool,
    /// Its sender has asked to take it back while a probe had claimed it.
    pub(super) is_revoked: bool,
    /// It answered a query, and its sender may still defer older messages.
    pub(super) is_early: bool,
}

impl Inbound {
    #[inline]
    pub(super) fn envelope(&self) -> Envelope {
        let Address { peer: source, tag, .. } = self.address;
        Envelope { source, tag, length: self.total, element: self.element }
    }

    #[inline]
    pub(super) fn is_whole(&self) -> bool {
        self.arrived == self.total
    }

    #[inline]
    pub(super) fn mismatch(&self, ours: &Arc<CallRecord>) -> Option<Alert> {
        let theirs = self.call.as_ref().filter(|theirs| theirs.hash != ours.hash)?;
        Some(Alert::Mismatch {
            ours: Some(ours.clone()),
            peer: self.address.peer,
            theirs: theirs.clone(),
        })
    }

    /// Moves the buffered bytes to their place in `into`, and returns the buffer.
    #[inline]
    pub(super) fn unbuffer(&mut self, into: &mut [u8]) -> Vec<u8> {
        let buffer = std::mem::take(&mut self.buffer);
        copy_what_fits(&buffer, into, self.arrived - buffer.len());
        buffer
    }
}

/// Copies `bytes` to `into` from `offset` on, and drops those that lie past its end.
#[inline]
pub(super) fn copy_what_fits(bytes: &[u8], into: &mut [u8], offset: usize) {
    let room = into.get_mut(offset..).unwrap_or_default();
    let length = bytes.len().min(room.len());
    copy(&mut room[..length], &bytes[..length]);
}
