//! Which receive gets which message: the oldest receive that fits takes the oldest message.

use std::collections::BTreeMap;

/// A tag space: a team's point-to-point messages (`call` 0), or one of its collectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Channel {
    pub(crate) team: u64,
    pub(crate) call: u32,
}

/// What a message says of itself. The source is a rank of the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub(crate) channel: Channel,
    pub(crate) source: usize,
    pub(crate) tag: u32,
}

/// What a receive asks for; `None` is any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pattern {
    pub(crate) channel: Channel,
    pub(crate) source: Option<usize>,
    pub(crate) tag: Option<u32>,
}

impl Pattern {
    pub(crate) fn exact(&self) -> Option<Address> {
        Some(Address { channel: self.channel, source: self.source?, tag: self.tag? })
    }

    fn fits(&self, address: &Address) -> bool {
        self.source.is_none_or(|source| source == address.source)
            && self.tag.is_none_or(|tag| tag == address.tag)
    }
}

/// The order in which receives were posted and messages arrived.
pub(crate) type Stamp = u64;

/// The receives and the messages that have not found each other, as indexes into their tables.
#[derive(Default)]
pub(crate) struct Matcher {
    clock: Stamp,
    receives: BTreeMap<(Pattern, Stamp), usize>,
    inexact_receives: usize,
    by_address: BTreeMap<(Address, Stamp), usize>,
    by_arrival: BTreeMap<(Channel, Stamp), (Address, usize)>,
}

impl Matcher {
    pub(crate) fn stamp(&mut self) -> Stamp {
        self.clock += 1;
        self.clock
    }

    pub(crate) fn has_inexact_receives(&self) -> bool {
        self.inexact_receives > 0
    }

    pub(crate) fn add_receive(&mut self, pattern: Pattern, stamp: Stamp, receive: usize) {
        self.inexact_receives += usize::from(pattern.exact().is_none());
        self.receives.insert((pattern, stamp), receive);
    }

    pub(crate) fn remove_receive(&mut self, pattern: Pattern, stamp: Stamp) -> Option<usize> {
        let receive = self.receives.remove(&(pattern, stamp))?;
        self.inexact_receives -= usize::from(pattern.exact().is_none());
        Some(receive)
    }

    /// Removes the oldest receive that fits `address`.
    pub(crate) fn take_receive(&mut self, address: Address) -> Option<usize> {
        let (source, tag) = (Some(address.source), Some(address.tag));
        let shapes = [(source, tag), (source, None), (None, tag), (None, None)];
        let shapes = if self.has_inexact_receives() { &shapes[..] } else { &shapes[..1] };
        let oldest = |&(source, tag): &(Option<usize>, Option<u32>)| {
            let pattern = Pattern { channel: address.channel, source, tag };
            self.receives
                .range((pattern, 0)..)
                .next()
                .map(|(&key, _)| key)
                .filter(|key| key.0 == pattern)
        };
        let (pattern, stamp) = shapes.iter().filter_map(oldest).min_by_key(|&(_, stamp)| stamp)?;
        self.remove_receive(pattern, stamp)
    }

    pub(crate) fn add_message(&mut self, address: Address, stamp: Stamp, message: usize) {
        self.by_address.insert((address, stamp), message);
        self.by_arrival.insert((address.channel, stamp), (address, message));
    }

    pub(crate) fn remove_message(&mut self, address: Address, stamp: Stamp) {
        self.by_address.remove(&(address, stamp));
        self.by_arrival.remove(&(address.channel, stamp));
    }

    /// The oldest message that fits `pattern`.
    pub(crate) fn find_message(&self, pattern: Pattern) -> Option<usize> {
        match pattern.exact() {
            Some(address) => self
                .by_address
                .range((address, 0)..)
                .next()
                .filter(|(key, _)| key.0 == address)
                .map(|(_, &message)| message),
            None => self
                .messages_in(pattern.channel)
                .find(|(address, _)| pattern.fits(address))
                .map(|(_, message)| message),
        }
    }

    pub(crate) fn messages_in(&self, channel: Channel) -> impl Iterator<Item = (Address, usize)> {
        self.by_arrival.range((channel, 0)..=(channel, Stamp::MAX)).map(|(_, &entry)| entry)
    }
}
