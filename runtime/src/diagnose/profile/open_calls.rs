//! The calls and waits that a recorder has seen begin, and not yet end.

use std::collections::BTreeMap;

/// A map that has its latest entry at hand, since most programs make one call at a time.
pub(super) struct OpenCalls<K, V> {
    latest: Option<(K, V)>,
    earlier: BTreeMap<K, V>,
}

impl<K: Ord, V> OpenCalls<K, V> {
    pub(super) fn new() -> Self {
        OpenCalls { latest: None, earlier: BTreeMap::new() }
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
        std::mem::take(&mut self.earlier).into_iter().chain(self.latest.take()).collect()
    }
}
