//! What ranks must agree on in a collective.

use std::fmt;

use crate::common::digest::Digest;

/// What all ranks must pass alike to a collective. Every frame is checked against it, and a
/// difference ends the job with [`Error::Mismatch`](crate::Error::Mismatch).
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub(crate) operation: &'static str,
    root: Option<usize>,
    length: Option<usize>,
    element: Option<&'static str>,
    detail: u64,
    /// The digests of `operation` and `element`, which the compiler can nearly always work out.
    names: [u64; 2],
}

impl Signature {
    /// The signature of the collective named `operation`.
    #[inline(always)]
    pub fn new(operation: &'static str) -> Signature {
        let names = [Digest::default().text(operation).value(), 0];
        Signature { operation, root: None, length: None, element: None, detail: 0, names }
    }

    /// Adds the root.
    #[must_use]
    #[inline]
    pub fn root(self, root: usize) -> Signature {
        Signature { root: Some(root), ..self }
    }

    /// Adds the type and the number of the elements.
    #[must_use]
    #[inline]
    pub fn elements<T>(self, length: usize) -> Signature {
        Signature { length: Some(length), ..self.element_type::<T>() }
    }

    /// Adds the type of the elements alone, for a call whose lengths may differ.
    #[must_use]
    #[inline]
    pub fn element_type<T: ?Sized>(self) -> Signature {
        let element = std::any::type_name::<T>();
        let names = [self.names[0], Digest::default().text(element).value()];
        Signature { element: Some(element), names, ..self }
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
        let number = |value: Option<usize>| value.map_or(u64::MAX, |value| value as u64);
        // The first four are digests already, and are only kept from cancelling one another.
        let digests = self.names[0]
            ^ self.names[1].rotate_left(16)
            ^ self.detail.rotate_left(32)
            ^ outer.rotate_left(48);
        Digest::resume(digests).number(number(self.root)).number(number(self.length)).value()
    }

    pub(crate) fn fmt_arguments(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.length, self.element) {
            (Some(length), Some(element)) => write!(f, " of {length} × {element}")?,
            (None, Some(element)) => write!(f, " of {element}")?,
            _ => {}
        }
        self.root.map_or(Ok(()), |root| write!(f, " with root {root}"))
    }
}
