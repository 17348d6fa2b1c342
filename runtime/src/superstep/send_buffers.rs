//! What a rank has for each other rank at the next sync.

use std::ops::Range;

use super::areas::Slot;
use super::memory::OwnedMemory;
use super::messages::MessageBuffer;
use super::records::Records;
use crate::common::span::Span;
use crate::team::transfer::Origin;

/// For how many supersteps the copies of long puts keep memory that they do not use. Getting it back
/// from the kernel costs several times the copy.
const SUPERSTEPS_BEFORE_SHRINKING: u32 = 64;

/// Where the data of a long put waits.
pub(super) enum PutSource {
    /// In [`SendBuffers::copies`].
    Copied(Range<usize>),
    InPlace(Span),
}

/// A put or a get on an area whose length at the other rank is not known yet.
pub(super) struct UncheckedAccess {
    pub(super) slot: Slot,
    pub(super) bytes: Range<usize>,
    pub(super) origin: Origin,
}

/// What this rank has for one rank.
#[derive(Default)]
pub(super) struct SendBuffer {
    /// Gets and long puts: what the other rank must answer or receive.
    pub(super) requests: Records,
    pub(super) puts: Records,
    pub(super) messages: MessageBuffer,
    /// The serial of the area that `puts` names last, and its length at the other rank. The length
    /// is 0 unless that is known.
    pub(super) checked_area: (u64, usize),
    pub(super) long_puts: Vec<PutSource>,
    /// Where the answers to the gets go.
    pub(super) destinations: Vec<Span>,
    pub(super) unchecked: Vec<UncheckedAccess>,
    is_in_use: bool,
}

impl SendBuffer {
    /// What travels to the other rank in the first phase of a sync.
    pub(super) fn sections(&self) -> [&[u8]; 3] {
        [&self.requests.bytes, &self.puts.bytes, &self.messages.bytes]
    }

    /// It is among the puts to keep their order, and among the requests so that the other rank can
    /// receive its data without a walk over all short puts.
    pub(super) fn push_long_put(
        &mut self,
        area: usize,
        offset: usize,
        length: usize,
        source: PutSource,
    ) {
        self.checked_area = (0, 0);
        self.puts.push_long_put(area, offset, length);
        self.requests.push_long_put(area, offset, length);
        self.long_puts.push(source);
    }

    /// Of consecutive accesses to one area, only the one that reaches furthest is kept.
    pub(super) fn check_later(&mut self, access: UncheckedAccess) {
        match self.unchecked.last_mut() {
            Some(last) if last.slot == access.slot && last.bytes.end >= access.bytes.end => {}
            Some(last) if last.slot == access.slot => *last = access,
            _ => self.unchecked.push(access),
        }
    }
}

pub(super) struct SendBuffers {
    by_rank: Vec<Option<Box<SendBuffer>>>,
    /// The ranks whose buffers are not empty, so that an empty sync costs nothing for each rank.
    pub(super) in_use: Vec<usize>,
    /// The data of the long puts that copy.
    pub(super) copies: Vec<u8>,
    /// The vectors that long puts have taken over.
    pub(super) owned: Vec<OwnedMemory>,
    supersteps_underused: u32,
}

impl SendBuffers {
    pub(super) fn new(size: usize) -> SendBuffers {
        SendBuffers {
            by_rank: (0..size).map(|_| None).collect(),
            in_use: Vec::new(),
            copies: Vec::new(),
            owned: Vec::new(),
            supersteps_underused: 0,
        }
    }

    #[inline]
    pub(super) fn to(&mut self, rank: usize) -> &mut SendBuffer {
        let buffer = self.by_rank[rank].get_or_insert_default();
        if !buffer.is_in_use {
            buffer.is_in_use = true;
            self.in_use.push(rank);
        }
        buffer
    }

    /// The buffer for `rank` if it has ever had one, even if it is not in use now.
    #[inline(always)]
    pub(super) fn existing(&mut self, rank: usize) -> Option<&mut SendBuffer> {
        self.by_rank.get_mut(rank)?.as_deref_mut()
    }

    pub(super) fn get(&self, rank: usize) -> Option<&SendBuffer> {
        self.by_rank[rank].as_deref().filter(|buffer| buffer.is_in_use)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &SendBuffer)> {
        self.in_use.iter().filter_map(|&rank| Some((rank, self.get(rank)?)))
    }

    pub(super) fn long_puts_to(&self, rank: usize) -> &[PutSource] {
        self.get(rank).map_or(&[], |buffer| &buffer.long_puts)
    }

    pub(super) fn destinations_of_gets_from(&self, rank: usize) -> &[Span] {
        self.get(rank).map_or(&[], |buffer| &buffer.destinations)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.in_use.is_empty() && self.owned.is_empty()
    }

    pub(super) fn clear(&mut self) {
        for rank in self.in_use.drain(..) {
            let Some(buffer) = &mut self.by_rank[rank] else { continue };
            buffer.requests.clear();
            buffer.puts.clear();
            buffer.messages.clear();
            buffer.checked_area = (0, 0);
            buffer.long_puts.clear();
            buffer.destinations.clear();
            buffer.unchecked.clear();
            buffer.is_in_use = false;
        }
        self.owned.clear();
        let is_underused = self.copies.len() < self.copies.capacity() / 4;
        self.supersteps_underused = if is_underused { self.supersteps_underused + 1 } else { 0 };
        if self.supersteps_underused > SUPERSTEPS_BEFORE_SHRINKING {
            self.copies = Vec::new();
            self.supersteps_underused = 0;
        }
        self.copies.clear();
    }
}
