//! Operators on bytes. One dynamic call covers a whole slice, so the loops inside it vectorise.

use std::iter::zip;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::{Pod, bytes_of, pod_read_unaligned, try_cast_slice, try_cast_slice_mut};
use superstep_runtime::Comm;

use super::scratch::Word;
use super::vectors::with_widest_vectors;
use super::{Pool, split_equally};
use crate::Operator;

/// An associative operator ⊕ on bytes. `left` stands for lower ranks, unless it commutes.
///
/// The slices of one call have the same length, which is a whole number of elements and may be 0.
/// They need not be aligned.
pub trait Combine: Send + Sync {
    /// The bytes of an element, which no algorithm splits. `None` makes the whole vector one element.
    fn element_size(&self) -> Option<usize>;

    /// Whether the operands may be swapped.
    fn commutes(&self) -> bool;

    /// Tells operators apart, so that ranks that use different ones are caught.
    fn id(&self) -> u64 {
        0
    }

    /// `result = left ⊕ right`
    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]);

    /// `right = left ⊕ right`
    fn prepend(&self, left: &[u8], right: &mut [u8]);

    /// `left = left ⊕ right`
    fn append(&self, left: &mut [u8], right: &[u8]);
}

impl dyn Combine + '_ {
    /// Replaces each of `count` equal parts of `table` by the combination of all up to it.
    pub(crate) fn scan(&self, table: &mut [u8], count: usize) {
        let mut parts = split_equally(table, count);
        let Some(mut before) = parts.next() else { return };
        for part in parts {
            self.prepend(before, part);
            before = part;
        }
    }
}

/// A reference, `Box` or `Arc`, for an operator that is chosen at run time.
impl<P: Deref<Target: Combine> + Send + Sync> Combine for P {
    fn element_size(&self) -> Option<usize> {
        (**self).element_size()
    }

    fn commutes(&self) -> bool {
        (**self).commutes()
    }

    fn id(&self) -> u64 {
        (**self).id()
    }

    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]) {
        (**self).combine(result, left, right);
    }

    fn prepend(&self, left: &[u8], right: &mut [u8]) {
        (**self).prepend(left, right);
    }

    fn append(&self, left: &mut [u8], right: &[u8]) {
        (**self).append(left, right);
    }
}

/// An [`Operator`] on values of type `T`, such as [`Sum`](crate::Sum), applied element by element.
pub struct Elementwise<T, O>(O, PhantomData<fn(T)>);

impl<T: Pod, O: Operator<T>> Elementwise<T, O> {
    /// Wraps `operator`.
    pub const fn new(operator: O) -> Self {
        Elementwise(operator, PhantomData)
    }

    /// Replaces each element of `target` by `merge` of it and that of `other`.
    #[inline]
    fn update(target: &mut [u8], other: &[u8], merge: impl Fn(T, T) -> T) {
        if let (Ok(target), Ok(other)) = (try_cast_slice_mut(target), try_cast_slice(other)) {
            return with_widest_vectors(
                size_of_val::<[T]>(other),
                #[inline(always)]
                || {
                    for (ours, &theirs) in zip(target, other) {
                        *ours = merge(*ours, theirs);
                    }
                },
            );
        }
        // Scratch memory is not aligned for every type.
        let size = size_of::<T>().max(1);
        for (ours, theirs) in target.chunks_exact_mut(size).zip(other.chunks_exact(size)) {
            let merged = merge(pod_read_unaligned(ours), pod_read_unaligned(theirs));
            ours.copy_from_slice(bytes_of(&merged));
        }
    }
}

impl<T: Pod, O: Operator<T>> Combine for Elementwise<T, O> {
    fn element_size(&self) -> Option<usize> {
        Some(size_of::<T>())
    }

    fn commutes(&self) -> bool {
        self.0.commutes()
    }

    fn id(&self) -> u64 {
        O::NAME.bytes().fold(0, |code, letter| code.rotate_left(7) ^ u64::from(letter))
    }

    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]) {
        if let (Ok(result), Ok(left), Ok(right)) =
            (try_cast_slice_mut::<u8, T>(result), try_cast_slice(left), try_cast_slice(right))
        {
            return with_widest_vectors(
                size_of_val(result),
                #[inline(always)]
                || {
                    for (result, (&left, &right)) in zip(result, zip(left, right)) {
                        *result = self.0.combine(left, right);
                    }
                },
            );
        }
        result.copy_from_slice(left);
        self.append(result, right);
    }

    fn prepend(&self, left: &[u8], right: &mut [u8]) {
        Self::update(right, left, |right, left| self.0.combine(left, right));
    }

    fn append(&self, left: &mut [u8], right: &[u8]) {
        Self::update(left, right, |left, right| self.0.combine(left, right));
    }
}

/// An operator of MPI's kind: `function(left, right)` sets `right = left ⊕ right` for one or more
/// elements.
pub struct InPlaceOperator<F> {
    function: F,
    element_size: usize,
    commutes: bool,
    pool: Arc<Pool>,
}

impl<F: Fn(&[u8], &mut [u8]) + Send + Sync> InPlaceOperator<F> {
    /// An operator for any team of `comm`'s rank, whose scratch memory it uses.
    pub fn new(comm: &Comm, element_size: usize, commutes: bool, function: F) -> Self {
        InPlaceOperator { function, element_size, commutes, pool: Pool::of(comm) }
    }
}

impl<F: Fn(&[u8], &mut [u8]) + Send + Sync> Combine for InPlaceOperator<F> {
    fn element_size(&self) -> Option<usize> {
        Some(self.element_size)
    }

    fn commutes(&self) -> bool {
        self.commutes
    }

    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]) {
        result.copy_from_slice(right);
        self.prepend(left, result);
    }

    fn prepend(&self, left: &[u8], right: &mut [u8]) {
        if !right.is_empty() {
            (self.function)(left, right);
        }
    }

    fn append(&self, left: &mut [u8], right: &[u8]) {
        // Swapping the operands would save the copies, but ranks could then get different bits,
        // as from the minimum of 0.0 and -0.0.
        let mut result = self.pool.copy_of(right);
        self.prepend(left, &mut result);
        left.copy_from_slice(&result);
    }
}

/// An operator of BSPlib's kind: `function(result, left, right)` sees whole vectors, in rank order.
/// They are never empty, never alias, and are aligned for any C type.
pub struct WholeOperator<F> {
    function: F,
    pool: Arc<Pool>,
}

impl<F: Fn(&mut [u8], &[u8], &[u8]) + Send + Sync> WholeOperator<F> {
    /// An operator for any team of `comm`'s rank, whose scratch memory it uses.
    pub fn new(comm: &Comm, function: F) -> Self {
        WholeOperator { function, pool: Pool::of(comm) }
    }
}

impl<F: Fn(&mut [u8], &[u8], &[u8]) + Send + Sync> Combine for WholeOperator<F> {
    fn element_size(&self) -> Option<usize> {
        None
    }

    fn commutes(&self) -> bool {
        false
    }

    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]) {
        // An algorithm that splits one element into blocks leaves all but one of them empty.
        if result.is_empty() {
            return;
        }
        // Blocks that lie side by side may begin anywhere, and a C operator casts its pointers.
        let is_aligned = |bytes: &[u8]| bytes.as_ptr().cast::<Word>().is_aligned();
        if !is_aligned(left) {
            self.combine(result, &self.pool.copy_of(left), right);
        } else if !is_aligned(right) {
            self.combine(result, left, &self.pool.copy_of(right));
        } else if !is_aligned(result) {
            let mut aligned = self.pool.take(result.len());
            (self.function)(&mut aligned, left, right);
            result.copy_from_slice(&aligned);
        } else {
            (self.function)(result, left, right);
        }
    }

    fn prepend(&self, left: &[u8], right: &mut [u8]) {
        self.combine(right, left, &self.pool.copy_of(right));
    }

    fn append(&self, left: &mut [u8], right: &[u8]) {
        self.combine(left, &self.pool.copy_of(left), right);
    }
}

/// For the operations that only move data.
pub(crate) struct NoOperator;

impl Combine for NoOperator {
    fn element_size(&self) -> Option<usize> {
        Some(1)
    }

    fn commutes(&self) -> bool {
        true
    }

    fn combine(&self, _: &mut [u8], _: &[u8], _: &[u8]) {}
    fn prepend(&self, _: &[u8], _: &mut [u8]) {}
    fn append(&self, _: &mut [u8], _: &[u8]) {}
}
