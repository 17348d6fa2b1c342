//! Memory that is named by address, with no lifetime.
#![allow(unsafe_code)]

use std::ops::Range;

/// Some bytes in this process. Making or copying a span is safe; reaching its bytes is not.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    start: *mut u8,
    length: usize,
}

// SAFETY: a span is only an address and a length. Whoever reaches its bytes answers for that.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    /// The `length` bytes at `start`, which may be null if `length` is 0.
    #[inline]
    pub fn new(start: *mut u8, length: usize) -> Span {
        Span { start: if start.is_null() { std::ptr::dangling_mut() } else { start }, length }
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        self.length
    }

    #[inline]
    pub(crate) fn addresses(self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.length
    }

    /// The `length` bytes from `offset` on, if they are all inside.
    #[inline]
    pub(crate) fn part(self, offset: usize, length: usize) -> Option<Span> {
        (offset.checked_add(length)? <= self.length)
            .then(|| Span { start: self.start.wrapping_add(offset), length })
    }

    /// # Safety
    /// The bytes must be valid for reads, and nothing may write to them, for all of `'a`.
    #[inline]
    pub(crate) unsafe fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: the caller has promised it.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    /// # Safety
    /// The bytes must be valid for writes, and nothing else may use them, for all of `'a`.
    #[inline]
    pub(crate) unsafe fn bytes_mut<'a>(self) -> &'a mut [u8] {
        // SAFETY: the caller has promised it.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }
}

impl From<&[u8]> for Span {
    fn from(bytes: &[u8]) -> Span {
        Span::new(bytes.as_ptr().cast_mut(), bytes.len())
    }
}

impl From<&mut [u8]> for Span {
    fn from(bytes: &mut [u8]) -> Span {
        Span::new(bytes.as_mut_ptr(), bytes.len())
    }
}
