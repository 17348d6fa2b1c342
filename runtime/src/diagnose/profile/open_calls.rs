//! The calls and waits that a recorder has seen begin, and not yet end.

use std::hash::Hash;

use crate::common::quick_map::QuickMap;
use crate::common::sorting;

/// A map that has its latest entry at hand, since most programs make one call at a time.
pub(super) struct OpenCalls<K, V> {
    latest: Option<(K, V)>,
    earlier: QuickMap<K, V>,
}

impl<K: Ord + Hash, V> OpenCalls<K, V> {
    pub(super) fn new() -> Self {
        OpenCalls { latest: None, earlier: QuickMap::default() }
    }

    /// `key` must not be open.
    pub(super) fn insert(&mut self, key: K, value: V) {
        if let Some((key, value)) = self.latest.replace((key, value)) {
            self.earlier.insert(key, value);
        }
    }

    pub(super) fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match &mut self.latest {
            Some((latest, value)) if latest == key => Some(value),
            _ => self.earlier.get_mut(key),
        }
    }

    pub(super) fn remove(&mut self, key: &K) -> Option<V> {
        let latest = self.latest.take_if(|(latest, _)| latest == key);
        latest.map(|(_, value)| value).or_else(|| self.earlier.remove(key))
    }

    pub(super) fn take_all(&mut self) -> Vec<(K, V)> {
        let mut all = Vec::from_iter(self.earlier.drain());
        sorting::sort_by(&mut all, |a, b| a.0.cmp(&b.0));
        all.extend(self.latest.take());
        all
    }
}
