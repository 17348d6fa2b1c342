//! Which receive gets which message: the oldest receive that fits takes the oldest message.
//!
//! Each step takes constant time on average, whatever the wildcards and however many wait.

use std::hash::{Hash, Hasher};

use super::queues::Queues;

/// How many of a channel's oldest messages are tried before an index is worth building.
const SCAN: usize = 8;

/// A tag space: a team's point-to-point messages (`call` 0), or one of its collectives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Channel {
    pub(crate) team: u64,
    pub(crate) call: u32,
}

/// What a message is matched by. `peer` is the job's rank at the other end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Address {
    pub(crate) channel: Channel,
    pub(crate) peer: usize,
    pub(crate) tag: u32,
}

/// What a receive asks for; `None` is any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pattern {
    pub(crate) channel: Channel,
    pub(crate) peer: Option<usize>,
    pub(crate) tag: Option<u32>,
}

/// The shape of a pattern has a bit for each part that it names.
const ANY: usize = 0;
const NAMES_PEER: usize = 1;
const NAMES_TAG: usize = 2;
const EXACT: usize = NAMES_PEER | NAMES_TAG;

impl Address {
    /// The pattern of this shape that fits the address.
    #[inline]
    fn pattern(self, shape: usize) -> Pattern {
        Pattern {
            channel: self.channel,
            peer: (shape & NAMES_PEER != 0).then_some(self.peer),
            tag: (shape & NAMES_TAG != 0).then_some(self.tag),
        }
    }
}

impl From<Address> for Pattern {
    #[inline]
    fn from(address: Address) -> Pattern {
        address.pattern(EXACT)
    }
}

impl Pattern {
    #[inline]
    pub(crate) fn exact(&self) -> Option<Address> {
        Some(Address { channel: self.channel, peer: self.peer?, tag: self.tag? })
    }

    #[inline]
    pub(super) fn fits(&self, address: &Address) -> bool {
        self.channel == address.channel
            && self.peer.is_none_or(|peer| peer == address.peer)
            && self.tag.is_none_or(|tag| tag == address.tag)
    }

    fn shape(&self) -> usize {
        self.peer.map_or(0, |_| NAMES_PEER) | self.tag.map_or(0, |_| NAMES_TAG)
    }
}

impl Hash for Pattern {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let (peer, tag) = (self.peer.unwrap_or(usize::MAX), self.tag.unwrap_or(u32::MAX));
        hasher.write_u64(self.channel.team ^ u64::from(self.channel.call));
        hasher.write_u64((peer as u64) << 32 | u64::from(tag));
    }
}

/// A number that rises with the order in which receives were posted and messages arrived.
pub(super) type Stamp = u64;

/// The receives that no message has matched, as indexes into the table of requests.
#[derive(Default)]
pub(super) struct PostedReceives {
    by_pattern: Queues,
    stamps: Vec<Stamp>,
    wildcards: usize,
}

impl PostedReceives {
    pub(super) fn has_wildcards(&self) -> bool {
        self.wildcards > 0
    }

    pub(super) fn patterns(&self) -> impl Iterator<Item = Pattern> {
        self.by_pattern.patterns()
    }

    pub(super) fn contains(&self, pattern: Pattern) -> bool {
        self.by_pattern.iter(pattern).next().is_some()
    }

    #[inline]
    pub(super) fn add(&mut self, pattern: Pattern, stamp: Stamp, receive: usize) {
        if self.stamps.len() <= receive {
            self.stamps.resize(receive + 1, 0);
        }
        self.stamps[receive] = stamp;
        self.wildcards += usize::from(pattern.shape() != EXACT);
        self.by_pattern.insert(pattern, receive, |receive| self.stamps[receive]);
    }

    #[inline]
    pub(super) fn remove(&mut self, pattern: Pattern, receive: usize) {
        self.wildcards -= usize::from(pattern.shape() != EXACT);
        self.by_pattern.remove(pattern, receive);
    }

    /// The oldest receive that fits `address`.
    #[inline]
    pub(super) fn oldest(&self, address: Address) -> Option<usize> {
        let first = |shape| self.by_pattern.iter(address.pattern(shape)).next();
        if !self.has_wildcards() {
            return first(EXACT);
        }
        (ANY..=EXACT).filter_map(first).min_by_key(|&receive| self.stamps[receive])
    }
}

/// Messages that wait for a receive, as indexes into some table.
#[derive(Default)]
pub(super) struct MessageIndex {
    entries: Vec<(Address, Stamp)>,
    /// By the shape of pattern that they answer. The one for `ANY` has every message. Each other
    /// has all or none: it is filled when a search needs it, and kept up until it is empty.
    queues: [Queues; 4],
}

impl MessageIndex {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.queues[ANY].is_empty()
    }

    pub(super) fn add(&mut self, address: Address, stamp: Stamp, message: usize) {
        if self.entries.len() <= message {
            self.entries.resize(message + 1, Default::default());
        }
        self.entries[message] = (address, stamp);
        for (shape, queues) in self.queues.iter_mut().enumerate() {
            if shape == ANY || !queues.is_empty() {
                queues.insert(address.pattern(shape), message, |message| self.entries[message].1);
            }
        }
    }

    /// Takes out `message`, which must be there.
    pub(super) fn remove(&mut self, message: usize) {
        let (address, _) = self.entries[message];
        for (shape, queues) in self.queues.iter_mut().enumerate() {
            if !queues.is_empty() {
                queues.remove(address.pattern(shape), message);
            }
        }
    }

    /// The oldest message that fits `pattern`.
    pub(super) fn oldest(&mut self, pattern: Pattern) -> Option<usize> {
        let shape = pattern.shape();
        if self.queues[shape].is_empty() {
            let mut messages = self.in_channel(pattern.channel);
            for _ in 0..SCAN {
                let message = messages.next()?;
                if pattern.fits(&self.entries[message].0) {
                    return Some(message);
                }
            }
            drop(messages);
            self.fill(shape);
        }
        self.queues[shape].iter(pattern).next()
    }

    /// The messages of one channel, oldest first.
    pub(super) fn in_channel(&self, channel: Channel) -> impl Iterator<Item = usize> {
        self.queues[ANY].iter(Pattern { channel, peer: None, tag: None })
    }

    fn fill(&mut self, shape: usize) {
        let MessageIndex { entries, queues: [all, others @ ..] } = self;
        for message in all.patterns().flat_map(|channel| all.iter(channel)) {
            let pattern = entries[message].0.pattern(shape);
            others[shape - 1].insert(pattern, message, |message| entries[message].1);
        }
    }
}
