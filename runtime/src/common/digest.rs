//! A quick hash that is the same in every process, for values that ranks compare.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest(u64);

impl Digest {
    #[inline]
    pub(crate) fn of(seed: u64) -> Digest {
        Digest::default().number(seed)
    }

    /// Goes on from an earlier [`value`](Digest::value).
    #[inline]
    pub(crate) fn resume(value: u64) -> Digest {
        Digest(value)
    }

    #[must_use]
    #[inline]
    pub(crate) fn number(self, number: u64) -> Digest {
        // Each step is a bijection, so sequences that differ in one number never collide.
        let mixed = (self.0.rotate_left(23) ^ number).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93);
        Digest(mixed ^ (mixed >> 29))
    }

    #[must_use]
    #[inline(always)]
    pub(crate) fn text(self, text: &str) -> Digest {
        let (words, rest) = text.as_bytes().as_chunks();
        let last = rest.iter().fold(text.len() as u64, |word, &byte| word << 8 | u64::from(byte));
        words.iter().copied().map(u64::from_le_bytes).fold(self.number(last), Digest::number)
    }

    #[inline]
    pub(crate) fn value(self) -> u64 {
        self.0
    }
}
