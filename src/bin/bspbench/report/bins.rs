//! A bounded number of sums along an axis whose length is not known in advance.

use std::ops::AddAssign;

/// At most `N` bins of one width, which doubles whenever the axis outgrows them.
#[derive(Clone)]
pub struct Bins<T, const N: usize> {
    pub width: f64,
    pub sums: Vec<T>,
}

impl<T, const N: usize> Default for Bins<T, N> {
    fn default() -> Self {
        Bins { width: 1.0, sums: Vec::new() }
    }
}

impl<T: Copy + Default + AddAssign, const N: usize> Bins<T, N> {
    /// Makes the bins reach past `position`, and returns the index of the one that holds it.
    pub fn reach(&mut self, position: f64) -> usize {
        while position >= self.width * N as f64 {
            self.width *= 2.0;
            self.sums = self.sums.chunks(2).map(total).collect();
        }
        let index = (position / self.width) as usize;
        self.sums.resize(self.sums.len().max(index + 1), T::default());
        index
    }
}

impl<const N: usize> Bins<f64, N> {
    /// Adds to each bin the length that it shares with the interval.
    pub fn cover(&mut self, start: f64, end: f64) {
        let last = self.reach(end);
        for index in (start / self.width) as usize..=last {
            let left = index as f64 * self.width;
            self.sums[index] += end.min(left + self.width) - start.max(left);
        }
    }
}

pub fn total<T: Copy + Default + AddAssign>(parts: &[T]) -> T {
    let mut sum = T::default();
    for &part in parts {
        sum += part;
    }
    sum
}

#[test]
fn widening_keeps_every_interval_in_its_place() {
    let mut bins = Bins::<f64, 4>::default();
    bins.cover(0.5, 2.5);
    assert_eq!(bins.sums, [0.5, 1.0, 0.5]);
    bins.cover(7.0, 13.0);
    assert_eq!((bins.width, &bins.sums[..]), (4.0, &[2.0, 1.0, 4.0, 1.0][..]));
}
