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

/// Doubly linked lists. An item is in at most one of them, and an empty one takes no room.
#[derive(Default)]
pub(super) struct Queues {
    ends: QuickMap<Pattern, Ends>,
    neighbours: Vec<Neighbours>,
}

impl Queues {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The patterns whose queues have items.
    pub(super) fn patterns(&self) -> impl Iterator<Item = Pattern> {
        self.ends.keys().copied()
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
