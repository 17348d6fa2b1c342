//! Choices already made. Forgetting one is harmless: it would be made the same way again.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};

use crate::Algorithm;
use crate::model::Case;
use crate::table::Choice;

const CAPACITY: usize = 4096;

/// All that a call contributes to its choice.
#[derive(PartialEq, Eq)]
pub(super) struct CacheKey {
    case: Case,
    /// The index of the tuning file's rule that covers the exact size.
    rule: Option<usize>,
    /// The name is missing if there is no such algorithm. Errors are not cached.
    forced: Option<(Option<&'static str>, Option<usize>, Option<usize>)>,
}

impl CacheKey {
    pub fn new(case: Case, forced: Option<&Algorithm>, rule: Option<usize>) -> CacheKey {
        let forced = forced.map(|Algorithm { name, degree, chunk }| {
            (case.operation.algorithm(name).map(|entry| entry.name), *degree, *chunk)
        });
        CacheKey { case, rule, forced }
    }
}

impl Hash for CacheKey {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let (_, degree, chunk) = self.forced.unwrap_or_default();
        let words = [self.case.bytes, self.case.operation as usize, degree.or(chunk).unwrap_or(0)];
        for word in words {
            hasher.write_usize(word);
        }
    }
}

/// The default hasher would take half of a lookup's time, to guard against keys that only the
/// program itself picks.
#[derive(Default)]
struct MultiplyHasher(u64);

impl Hasher for MultiplyHasher {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_usize(byte.into());
        }
    }

    fn write_usize(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Default)]
pub(super) struct ChoiceCache(HashMap<CacheKey, Choice, BuildHasherDefault<MultiplyHasher>>);

impl ChoiceCache {
    pub fn get(&self, cache_key: &CacheKey) -> Option<Choice> {
        self.0.get(cache_key).copied()
    }

    pub fn insert(&mut self, cache_key: CacheKey, choice: Choice) {
        if self.0.len() == CAPACITY {
            self.clear();
        }
        self.0.insert(cache_key, choice);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
