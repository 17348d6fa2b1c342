//! Raw memory: the only `unsafe` code of the runtime.
//!
//! A [`Span`] has no lifetime. The engine keeps two rules instead, and spans never leave it:
//!
//! - A span is used only while its memory lives: until its [`Block`] is dropped, or for as long as
//!   the caller of an `unsafe` function has promised.
//! - Spans are used only under an exclusive borrow of the engine, so no slice that the program holds
//!   can overlap them. Within the engine, the only slices that last across an `await` are those of
//!   `landing`, which writes straight into a span only if it overlaps no other.

use std::any::Any;
use std::ops::Range;

use bytemuck::Pod;

use super::areas::Slot;
use super::engine::Supersteps;
use crate::team::transfer::Origin;

/// Bytes that may overlap others, and need not be initialised if they belong to C.
#[derive(Clone, Copy)]
pub(super) struct Span {
    start: *mut u8,
    length: usize,
}

// SAFETY: a span is plain bytes, and the rules above leave one user at a time.
unsafe impl Send for Span {}
// SAFETY: as above.
unsafe impl Sync for Span {}

impl Span {
    fn new(start: *mut u8, length: usize) -> Span {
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

    #[inline]
    pub(super) fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: by the module's rules the memory lives and nothing writes to it meanwhile.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }

    #[inline]
    pub(super) fn bytes_mut<'a>(self) -> &'a mut [u8] {
        // SAFETY: by the module's rules the memory lives and nothing else uses it meanwhile.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.length) }
    }

    #[inline]
    pub(super) fn write(self, bytes: &[u8]) {
        match <&[u8; 8]>::try_from(bytes) {
            // One word is the common case, and a copy of known length is a single move.
            Ok(word) => self.bytes_mut()[..8].copy_from_slice(word),
            Err(_) => self.bytes_mut().copy_from_slice(bytes),
        }
    }

    /// Copies `source`, which may overlap this span.
    pub(super) fn copy_from(self, source: Span) {
        assert_eq!(self.length, source.length);
        // SAFETY: both live, and `copy` allows overlap.
        unsafe { std::ptr::copy(source.start, self.start, self.length) }
    }
}

/// A vector that the engine owns and reaches through its span alone.
pub(super) struct Block {
    span: Span,
    vector: Box<dyn Any + Send + Sync>,
}

impl Block {
    pub(super) fn new<T: Pod + Send + Sync>(mut vector: Vec<T>) -> Block {
        let span = Span::new(vector.as_mut_ptr().cast(), size_of_val(&vector[..]));
        Block { span, vector: Box::new(vector) }
    }

    pub(super) fn span(&self) -> Span {
        self.span
    }

    pub(super) fn into_vec<T: 'static>(self) -> Option<Vec<T>> {
        self.vector.downcast().ok().map(|vector| *vector)
    }
}

impl Supersteps {
    /// Registers memory that the engine does not own. It can be named at once.
    ///
    /// # Safety
    /// Whatever part of it a put or a get names must be valid during that sync, and used by no other
    /// thread then.
    pub unsafe fn register(&mut self, start: *mut u8, length: usize) -> Slot {
        self.add_area(Span::new(start, length), None, "")
    }

    /// A put that reads its source during the next sync, if it is long.
    ///
    /// # Safety
    /// The source must be valid from now until that sync has ended.
    #[track_caller]
    #[inline]
    pub unsafe fn put_unbuffered(
        &mut self,
        to: usize,
        slot: Slot,
        offset: usize,
        source: *const u8,
        length: usize,
    ) {
        self.put_span(
            Origin::here("hpput"),
            to,
            slot,
            offset,
            Span::new(source.cast_mut(), length),
        );
    }

    /// A get into memory that need not be registered.
    ///
    /// # Safety
    /// The destination must be valid during the next sync, and used by no other thread then.
    #[track_caller]
    #[inline]
    pub unsafe fn get(
        &mut self,
        from: usize,
        slot: Slot,
        offset: usize,
        destination: *mut u8,
        length: usize,
    ) {
        self.get_span(Origin::here("get"), from, slot, offset, Span::new(destination, length));
    }
}
