//! Stable sorts for code that runs seldom. Each use of the standard library's compiles a whole sort
//! of its own, which every program's build waits for. These share one, and cost an allocation.

use std::cmp::Ordering;

/// Sorts `items`, and keeps the order of those that are equal.
pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let Some(mut sources) = sorted_indices(items.len(), &|a, b| compare(&items[a], &items[b]))
    else {
        return;
    };
    // Each cycle of the permutation is followed once. A place that is settled is its own source.
    for start in 0..items.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start || source == place {
                break;
            }
            items.swap(place, source);
            place = source;
        }
    }
}

/// A [`sort_by`] that compares keys.
pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

/// The items in order, each once.
pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    sort_by(&mut items, T::cmp);
    items.dedup();
    items
}

/// `None` if they are in order already.
fn sorted_indices(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Option<Vec<usize>> {
    (1..count).any(|index| compare(index - 1, index).is_gt()).then(|| {
        let mut indices = Vec::from_iter(0..count);
        indices.sort_by(|&a, &b| compare(a, b));
        indices
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_short_list_is_sorted_as_by_the_standard_library() {
        for length in 0..=6 {
            for digits in 0..4usize.pow(length) {
                let mut items = Vec::from_iter((0..length).map(|at| (digits >> (2 * at) & 3, at)));
                let mut expected = items.clone();
                expected.sort_by_key(|&(key, _)| key);
                super::sort_by_key(&mut items, |&(key, _)| key);
                assert_eq!(items, expected);
            }
        }
    }
}
