//! Memory that the engine reaches through pointers, since puts, gets and areas may overlap.

use std::any::Any;
use std::ops::Range;

use bytemuck::Pod;

/// An address and a length, with no lifetime. The bytes need not be initialised.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: *mut u8,
    length: usize,
}

// SAFETY: only the `unsafe` methods follow the pointer, and their contracts rule out data races.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    pub(super) fn new(start: *mut u8, length: usize) -> Span {
        Span { start: if start.is_null() { std::ptr::dangling_mut() } else { start }, length }
    }

    #[inline]
    pub(super) fn len(self) -> usize {
        self.length
    }

    #[inline]
    pub(super) fn addresses(self) -> Range<usize> {
        self.start.addr()..self.start.addr() + self.length
    }

    /// The `length` bytes from `offset` on, if they are all inside.
    #[inline]
    pub(super) fn part(self, offset: usize, length: usize) -> Option<Span> {
        (offset.checked_add(length)? <= self.length)
            .then(|| Span { start: self.start.wrapping_add(offset), length })
    }

    /// # Safety
    /// During `'a` the memory must be valid, and nothing may write to it.
    #[inline]
    pub(super) unsafe fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: the caller has promised it.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    /// # Safety
    /// During `'a` the memory must be valid and writable, and nothing else may use it.
    #[inline]
    pub(super) unsafe fn bytes_mut<'a>(self) -> &'a mut [u8] {
        // SAFETY: the caller has promised it.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }

    /// Fills the span with `bytes`, which have its length.
    ///
    /// # Safety
    /// As for [`bytes_mut`](Span::bytes_mut), during the call. So `bytes` must lie elsewhere.
    #[inline]
    pub(super) unsafe fn write(self, bytes: &[u8]) {
        // SAFETY: the caller has promised it.
        let memory = unsafe { self.bytes_mut() };
        match <&[u8; 8]>::try_from(bytes) {
            // One word is the common case, and a copy of known length is a single move.
            Ok(word) => memory[..8].copy_from_slice(word),
            Err(_) => memory.copy_from_slice(bytes),
        }
    }

    /// Copies `source`, which may overlap this span.
    ///
    /// # Safety
    /// Both must be valid, this one writable, and nothing else may use them during the call.
    pub(super) unsafe fn copy_from(self, source: Span) {
        assert_eq!(self.length, source.length);
        // SAFETY: the caller has promised it, and `copy` allows overlap.
        unsafe { std::ptr::copy(source.start, self.start, self.length) }
    }
}

/// A vector of any element type. Its span is valid until it is dropped or unwrapped.
pub(super) struct OwnedMemory {
    span: Span,
    vector: Box<dyn Any + Send + Sync>,
}

impl OwnedMemory {
    pub(super) fn new<T: Pod + Send + Sync>(mut vector: Vec<T>) -> OwnedMemory {
        let span = Span::new(vector.as_mut_ptr().cast(), size_of_val(&vector[..]));
        OwnedMemory { span, vector: Box::new(vector) }
    }

    pub(super) fn span(&self) -> Span {
        self.span
    }

    pub(super) fn into_vec<T: 'static>(self) -> Option<Vec<T>> {
        self.vector.downcast().ok().map(|vector| *vector)
    }
}
