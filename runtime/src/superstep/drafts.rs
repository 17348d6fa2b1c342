//! What a rank has to say to each other rank at the next sync.

use std::ops::Range;

use super::areas::Slot;
use super::mail::Mail;
use super::memory::{Block, Span};
use super::records::Records;
use crate::team::transfer::Origin;

/// For how many supersteps the copies of long puts keep memory that they do not use. Getting it back
/// from the kernel costs several times the copy.
const PATIENCE: u32 = 64;

/// Where the data of a long put waits.
pub(super) enum Blob {
    Copied(Range<usize>),
    Lent(Span),
}

/// A put or a get on an area whose length at the other rank is not known yet.
pub(super) struct Reach {
    pub(super) slot: Slot,
    pub(super) bytes: Range<usize>,
    pub(super) origin: Origin,
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) requests: Records,
    pub(super) puts: Records,
    pub(super) mail: Mail,
    /// The serial of the area that `puts` names last, and its length at the other rank. The length
    /// is 0 unless that is known.
    pub(super) checked_area: (u64, usize),
    pub(super) blobs: Vec<Blob>,
    /// Where the answers to `requests` go.
    pub(super) destinations: Vec<Span>,
    pub(super) unchecked: Vec<Reach>,
    is_listed: bool,
}

impl Draft {
    /// What travels to the other rank in the first part of a sync.
    pub(super) fn sections(&self) -> [&[u8]; 3] {
        [&self.requests.bytes, &self.puts.bytes, &self.mail.bytes]
    }

    /// It is among the puts for its turn, and among the requests so that the other rank can await
    /// its data without a walk over all short puts.
    pub(super) fn push_long_put(&mut self, area: usize, offset: usize, length: usize, blob: Blob) {
        self.checked_area = (0, 0);
        self.puts.push_long_put(area, offset, length);
        self.requests.push_long_put(area, offset, length);
        self.blobs.push(blob);
    }

    pub(super) fn check_later(&mut self, reach: Reach) {
        match self.unchecked.last_mut() {
            Some(last) if last.slot == reach.slot && last.bytes.end >= reach.bytes.end => {}
            Some(last) if last.slot == reach.slot => *last = reach,
            _ => self.unchecked.push(reach),
        }
    }
}

pub(super) struct Drafts {
    by_rank: Vec<Option<Box<Draft>>>,
    /// The ranks whose drafts are not empty, so that an empty sync costs nothing for each rank.
    pub(super) listed: Vec<usize>,
    pub(super) copies: Vec<u8>,
    /// The buffers that puts have handed over.
    pub(super) handed_over: Vec<Block>,
    supersteps_underused: u32,
}

impl Drafts {
    pub(super) fn new(size: usize) -> Drafts {
        Drafts {
            by_rank: (0..size).map(|_| None).collect(),
            listed: Vec::new(),
            copies: Vec::new(),
            handed_over: Vec::new(),
            supersteps_underused: 0,
        }
    }

    #[inline]
    pub(super) fn to(&mut self, rank: usize) -> &mut Draft {
        let draft = self.by_rank[rank].get_or_insert_default();
        if !draft.is_listed {
            draft.is_listed = true;
            self.listed.push(rank);
        }
        draft
    }

    /// The draft for `rank` if it has ever had one. It may be empty, and then is not listed.
    #[inline(always)]
    pub(super) fn existing(&mut self, rank: usize) -> Option<&mut Draft> {
        self.by_rank.get_mut(rank)?.as_deref_mut()
    }

    pub(super) fn get(&self, rank: usize) -> Option<&Draft> {
        self.by_rank[rank].as_deref().filter(|draft| draft.is_listed)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, &Draft)> {
        self.listed.iter().filter_map(|&rank| Some((rank, self.get(rank)?)))
    }

    pub(super) fn data<'a>(&'a self, blob: &Blob) -> &'a [u8] {
        match blob {
            Blob::Copied(range) => &self.copies[range.clone()],
            Blob::Lent(span) => span.bytes(),
        }
    }

    pub(super) fn clear(&mut self) {
        for rank in self.listed.drain(..) {
            let Some(draft) = &mut self.by_rank[rank] else { continue };
            draft.requests.clear();
            draft.puts.clear();
            draft.mail.clear();
            draft.checked_area = (0, 0);
            draft.blobs.clear();
            draft.destinations.clear();
            draft.unchecked.clear();
            draft.is_listed = false;
        }
        self.handed_over.clear();
        let is_underused = self.copies.len() < self.copies.capacity() / 4;
        self.supersteps_underused = if is_underused { self.supersteps_underused + 1 } else { 0 };
        if self.supersteps_underused > PATIENCE {
            (self.copies, self.supersteps_underused) = (Vec::new(), 0);
        }
        self.copies.clear();
    }
}
