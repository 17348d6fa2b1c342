//! Seeded random delays, to expose bugs that depend on timing.

/// SplitMix64. It is written out here so that a seed replays in every later build.
pub(crate) struct Jitter(u64);

impl Jitter {
    pub(crate) fn new(seed: u64) -> Jitter {
        Jitter(seed)
    }

    /// A number in `0..bound`.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    /// A delay in nanoseconds: usually about a latency, but now and then long enough
    /// for whole rounds of other traffic to overtake it.
    pub(crate) fn delay(&mut self) -> u64 {
        let most = if self.below(16) == 0 { 500_000 } else { 10_000 };
        self.below(most) as u64
    }
}
