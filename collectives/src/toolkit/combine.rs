//! Operators on bytes. One dynamic call covers a whole slice, so the loops inside it vectorise.

use std::marker::PhantomData;

use bytemuck::{Pod, bytes_of, pod_read_unaligned, try_cast_slice, try_cast_slice_mut};

use super::scratch::Word;
use super::{Pool, slots};
use crate::Operator;

/// An operator, applied to slices of equal length.
pub(crate) trait Combine: Sync {
    /// `result = left ⊕ right`
    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]);
    /// `right = left ⊕ right`
    fn prepend(&self, left: &[u8], right: &mut [u8]);
    /// `left = left ⊕ right`
    fn append(&self, left: &mut [u8], right: &[u8]);

    /// Replaces each of `count` equal slots by the combination of all up to it.
    fn scan(&self, table: &mut [u8], count: usize) {
        slots(table, count).reduce(|before, slot| {
            self.prepend(before, slot);
            slot
        });
    }
}

/// A user's operator, applied element by element.
pub(crate) struct Elementwise<T, O>(O, PhantomData<fn(T)>);

impl<T: Pod, O: Operator<T>> Elementwise<T, O> {
    pub fn new(operator: O) -> Self {
        Elementwise(operator, PhantomData)
    }

    /// Replaces each element of `target` by `merge` of it and that of `other`.
    #[inline]
    fn update(target: &mut [u8], other: &[u8], merge: impl Fn(T, T) -> T) {
        if let (Ok(target), Ok(other)) = (try_cast_slice_mut(target), try_cast_slice(other)) {
            return std::iter::zip(target, other)
                .for_each(|(ours, &theirs)| *ours = merge(*ours, theirs));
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
    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]) {
        if let (Ok(result), Ok(left), Ok(right)) =
            (try_cast_slice_mut::<u8, T>(result), try_cast_slice(left), try_cast_slice(right))
        {
            let operands = std::iter::zip(left, right);
            return std::iter::zip(result, operands)
                .for_each(|(result, (&left, &right))| *result = self.0.combine(left, right));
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

/// `operator(result, left, right)`, on whole operands that are aligned for any C type and never alias.
pub type WholeOperator<'a> = dyn Fn(&mut [u8], &[u8], &[u8]) + Sync + 'a;

/// An operator for which the whole vector is one element. Algorithms that deal out blocks leave
/// most of them empty, and the operator never sees those.
pub(crate) struct Whole<'a> {
    pub operator: &'a WholeOperator<'a>,
    pub pool: &'a Pool,
}

impl Combine for Whole<'_> {
    fn combine(&self, result: &mut [u8], left: &[u8], right: &[u8]) {
        // Blocks that lie side by side may begin anywhere, and a C operator casts its pointers.
        let is_aligned = |bytes: &[u8]| bytes.as_ptr().cast::<Word>().is_aligned();
        if result.is_empty() {
            return;
        }
        if !is_aligned(left) {
            self.combine(result, &self.pool.copy_of(left), right);
        } else if !is_aligned(right) {
            self.combine(result, left, &self.pool.copy_of(right));
        } else if !is_aligned(result) {
            let mut aligned = self.pool.take(result.len());
            (self.operator)(&mut aligned, left, right);
            result.copy_from_slice(&aligned);
        } else {
            (self.operator)(result, left, right);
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
    fn combine(&self, _: &mut [u8], _: &[u8], _: &[u8]) {}
    fn prepend(&self, _: &[u8], _: &mut [u8]) {}
    fn append(&self, _: &mut [u8], _: &[u8]) {}
}
