//! What ranks must agree on in a collective.

use std::fmt;

use crate::common::digest::Digest;

/// What all ranks must pass alike to a collective. Every frame is checked against it, and a
/// difference ends the job with [`Error::Mismatch`](crate::Error::Mismatch).
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub(crate) operation: &'static str,
    /// Empty if there is none.
    element: &'static str,
    root: usize,
    length: usize,
    /// Of `operation` and `element`, which the compiler can nearly always work out.
    names: u64,
    detail: u64,
}

/// A root or a length that was not given. An `Option` would make every call move 16 bytes more.
const NONE: usize = usize::MAX - 1;

impl Signature {
    /// The signature of the collective named `operation`.
    #[inline(always)]
    pub fn new(operation: &'static str) -> Signature {
        let names = names(operation, "");
        Signature { operation, element: "", root: NONE, length: NONE, names, detail: 0 }
    }

    /// Adds the root.
    #[must_use]
    #[inline]
    pub fn root(self, root: usize) -> Signature {
        Signature { root, ..self }
    }

    /// Adds the type and the number of the elements.
    #[must_use]
    #[inline(always)]
    pub fn elements<T>(self, length: usize) -> Signature {
        Signature { length, ..self.element_type::<T>() }
    }

    /// Adds the type of the elements alone, for a call whose lengths may differ.
    #[must_use]
    #[inline(always)]
    pub fn element_type<T: ?Sized>(self) -> Signature {
        let element = std::any::type_name::<T>();
        Signature { element, names: names(self.operation, element), ..self }
    }

    /// Adds a length whose unit is only shown, for a face that lets ranks name one type in several
    /// ways. With an empty `unit`, it counts bytes.
    #[doc(hidden)]
    #[must_use]
    #[inline(always)]
    pub fn length(self, length: usize, unit: &'static str) -> Signature {
        Signature { length, element: unit, ..self }
    }

    /// Adds a type that is known only at run time, and the number of elements unless that may differ.
    #[doc(hidden)]
    #[must_use]
    #[inline]
    pub fn of_dtype(self, length: Option<usize>, element: &'static str) -> Signature {
        let names = names(self.operation, element);
        Signature { length: length.unwrap_or(NONE), element, names, ..self }
    }

    /// Adds any other value on which the ranks must agree. It may be called more than once.
    #[must_use]
    #[inline]
    pub fn detail(self, detail: u64) -> Signature {
        Signature { detail: Digest::resume(self.detail).number(detail).value(), ..self }
    }

    /// `outer` is the hash of the call that this one serves.
    #[inline]
    pub(crate) fn hash(&self, outer: u64) -> u64 {
        // These are digests already, and are only kept from cancelling one another.
        let digests = self.names ^ self.detail.rotate_left(21) ^ outer.rotate_left(42);
        Digest::resume(digests).number(self.root as u64).number(self.length as u64).value()
    }

    pub(crate) fn fmt_arguments(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.length, self.element) {
            (NONE, "") => {}
            (length, "") => write!(f, " of {length} bytes")?,
            (NONE, element) => write!(f, " of {element}")?,
            (length, element) => write!(f, " of {length} × {element}")?,
        }
        if self.root == NONE { Ok(()) } else { write!(f, " with root {}", self.root) }
    }
}

#[inline(always)]
fn names(operation: &str, element: &str) -> u64 {
    Digest::default().text(operation).text(element).value()
}
