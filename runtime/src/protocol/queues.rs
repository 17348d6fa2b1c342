//! First-in, first-out queues of table indexes, one for each pattern. An item can leave from the
//! middle in constant time, and nothing is allocated once the tables have grown.

use super::matching::Pattern;
use crate::common::quick_map::QuickMap;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Ends {
    first: u32,
    last: u32,
}

#[derive(Clone, Copy)]
struct Neighbours {
    previous: u32,
    next: u32,
}

/// The ends of each queue. Often there is only one queue, and its ends take no hashing.
#[derive(Default)]
struct EndsByPattern {
    one: Option<(Pattern, Ends)>,
    others: QuickMap<Pattern, Ends>,
}

impl EndsByPattern {
    #[inline]
    fn is_empty(&self) -> bool {
        self.one.is_none() && self.others.is_empty()
    }

    #[inline(always)]
    fn get(&self, pattern: &Pattern) -> Option<&Ends> {
        match &self.one {
            Some((own, ends)) if own == pattern => Some(ends),
            _ if self.others.is_empty() => None,
            _ => self.others.get(pattern),
        }
    }

    #[inline(always)]
    fn get_mut(&mut self, pattern: &Pattern) -> Option<&mut Ends> {
        match &mut self.one {
            Some((own, ends)) if own == pattern => Some(ends),
            _ if self.others.is_empty() => None,
            _ => self.others.get_mut(pattern),
        }
    }

    /// `pattern` must have none yet.
    #[inline]
    fn insert(&mut self, pattern: Pattern, ends: Ends) {
        match self.one {
            None => self.one = Some((pattern, ends)),
            Some(_) => _ = self.others.insert(pattern, ends),
        }
    }

    #[inline]
    fn remove(&mut self, pattern: &Pattern) {
        if self.one.take_if(|(own, _)| own == pattern).is_none() {
            self.others.remove(pattern);
        }
    }
}

/// Doubly linked lists. An item is in at most one of them, and an empty one takes no room.
#[derive(Default)]
pub(super) struct Queues {
    ends: EndsByPattern,
    neighbours: Vec<Neighbours>,
}

impl Queues {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The patterns whose queues have items.
    pub(super) fn patterns(&self) -> impl Iterator<Item = Pattern> {
        self.ends.one.iter().map(|(pattern, _)| pattern).chain(self.ends.others.keys()).copied()
    }

    /// The items of one queue, from its front.
    #[inline]
    pub(super) fn iter(&self, pattern: Pattern) -> impl Iterator<Item = usize> {
        let first = self.ends.get(&pattern).map(|ends| ends.first as usize);
        std::iter::successors(first, |&item| {
            let next = self.neighbours[item].next;
            (next != NONE).then_some(next as usize)
        })
    }

    /// Adds `item` to a queue that is in the order of `stamp`. That is quick at either end.
    #[inline]
    pub(super) fn insert(&mut self, pattern: Pattern, item: usize, stamp: impl Fn(usize) -> u64) {
        let alone = Neighbours { previous: NONE, next: NONE };
        if self.neighbours.len() <= item {
            self.neighbours.resize(item + 1, alone);
        }
        let Some(ends) = self.ends.get_mut(&pattern) else {
            self.ends.insert(pattern, Ends { first: item as u32, last: item as u32 });
            self.neighbours[item] = alone;
            return;
        };
        let mut next = NONE;
        if stamp(ends.last as usize) > stamp(item) {
            next = ends.first;
            while stamp(next as usize) < stamp(item) {
                next = self.neighbours[next as usize].next;
            }
        }
        let previous = match next {
            NONE => std::mem::replace(&mut ends.last, item as u32),
            _ => std::mem::replace(&mut self.neighbours[next as usize].previous, item as u32),
        };
        match previous {
            NONE => ends.first = item as u32,
            _ => self.neighbours[previous as usize].next = item as u32,
        }
        self.neighbours[item] = Neighbours { previous, next };
    }

    /// Takes out `item`, which must be in the queue of `pattern`.
    #[inline]
    pub(super) fn remove(&mut self, pattern: Pattern, item: usize) {
        let Neighbours { previous, next } = self.neighbours[item];
        if previous == NONE && next == NONE {
            self.ends.remove(&pattern);
            return;
        }
        let Some(ends) = self.ends.get_mut(&pattern) else { return };
        match previous {
            NONE => ends.first = next,
            _ => self.neighbours[previous as usize].next = next,
        }
        match next {
            NONE => ends.last = previous,
            _ => self.neighbours[next as usize].previous = previous,
        }
    }
}
