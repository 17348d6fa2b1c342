//! Writing through spans, and vectors that are reached only through one. The engine uses spans
//! and not slices, since puts, gets and areas may overlap.

use std::any::Any;

use bytemuck::Pod;

use crate::common::copy::copy;
use crate::common::span::Span;

impl Span {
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
            Err(_) => copy(memory, bytes),
        }
    }

    /// Copies `source`, which may overlap this span.
    ///
    /// # Safety
    /// Both must be valid, this one writable, and nothing else may use them during the call.
    pub(super) unsafe fn copy_from(self, source: Span) {
        let (to, from) = (self.addresses(), source.addresses());
        // SAFETY: the caller has promised it, and a source that overlaps is copied out first.
        unsafe {
            if to.start < from.end && from.start < to.end {
                let saved = source.bytes().to_vec();
                self.write(&saved);
            } else {
                self.write(source.bytes());
            }
        }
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
