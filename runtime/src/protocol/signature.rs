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
}

impl Signature {
    /// The signature of the collective named `operation`.
    pub fn new(operation: &'static str) -> Signature {
        Signature { operation, root: None, length: None, element: None, detail: 0 }
    }

    /// Adds the root.
    #[must_use]
    pub fn root(self, root: usize) -> Signature {
        Signature { root: Some(root), ..self }
    }

    /// Adds the type and the number of the elements.
    #[must_use]
    pub fn elements<T>(self, length: usize) -> Signature {
        Signature { length: Some(length), ..self.element_type::<T>() }
    }

    /// Adds the type of the elements alone, for a call whose lengths may differ.
    #[must_use]
    pub fn element_type<T: ?Sized>(self) -> Signature {
        Signature { element: Some(std::any::type_name::<T>()), ..self }
    }

    /// Adds any other value on which the ranks must agree. It may be called more than once.
    #[must_use]
    pub fn detail(self, detail: u64) -> Signature {
        Signature { detail: Digest::of(self.detail).number(detail).value(), ..self }
    }

    /// `outer` is the hash of the call that this one serves.
    pub(crate) fn hash(&self, outer: u64) -> u64 {
        let number = |value: Option<usize>| value.map_or(u64::MAX, |value| value as u64);
        let digest = Digest::of(outer).text(self.operation).text(self.element.unwrap_or(""));
        digest.number(number(self.root)).number(number(self.length)).number(self.detail).value()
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
