//! ndarray's arrays and views, as the slices that calls take.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

use ndarray::{ArrayRef, ArrayViewMut, Dimension, aview1};

/// Gives any call the elements of an array or a view of `ndarray`, in row-major order. They are
/// copied only if they do not lie in memory in that order.
///
/// ```
/// # use superstep_collectives::prelude::*;
/// # superstep_runtime::testing::simulated(2, async |team| {
/// let mut matrix = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
/// team.allreduce(&mut matrix.column_mut(0).elements_mut(), Sum).await?;
/// assert_eq!(matrix, ndarray::array![[2.0, 2.0], [6.0, 4.0]]);
///
/// team.send(team.next(), 0, &matrix.t().elements()).await?;
/// team.recv_into(team.previous(), 0, &mut matrix.elements_mut()).await?;
/// assert_eq!(matrix, ndarray::array![[2.0, 6.0], [2.0, 4.0]]);
/// # Ok(())
/// # }).unwrap();
/// ```
pub trait Elements<T: Copy>: Sealed {
    /// The elements, to be read.
    fn elements(&self) -> Cow<'_, [T]>;

    /// The elements, to be changed. A copy is written back when the result is dropped.
    fn elements_mut(&mut self) -> impl DerefMut<Target = [T]>;
}

pub trait Sealed {}

impl<T, D> Sealed for ArrayRef<T, D> {}

impl<T: Copy, D: Dimension> Elements<T> for ArrayRef<T, D> {
    fn elements(&self) -> Cow<'_, [T]> {
        self.as_slice().map_or_else(|| packed(self).into(), Cow::Borrowed)
    }

    fn elements_mut(&mut self) -> impl DerefMut<Target = [T]> {
        let copy = (!self.is_standard_layout()).then(|| packed(self));
        Writable { view: self.view_mut(), copy }
    }
}

fn packed<T: Copy, D: Dimension>(array: &ArrayRef<T, D>) -> Vec<T> {
    let mut copy = Vec::with_capacity(array.len());
    // Unlike a `for` loop, this walks a row at a time.
    array.iter().for_each(|&element| copy.push(element));
    copy
}

struct Writable<'a, T: Copy, D: Dimension> {
    view: ArrayViewMut<'a, T, D>,
    copy: Option<Vec<T>>,
}

impl<T: Copy, D: Dimension> Deref for Writable<'_, T, D> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.copy.as_deref().or(self.view.as_slice()).expect("it is in order, or copied")
    }
}

impl<T: Copy, D: Dimension> DerefMut for Writable<'_, T, D> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.copy.as_deref_mut().or(self.view.as_slice_mut()).expect("it is in order, or copied")
    }
}

impl<T: Copy, D: Dimension> Drop for Writable<'_, T, D> {
    fn drop(&mut self) {
        if let Some(copy) = &self.copy {
            let shaped = aview1(copy).into_shape_with_order(self.view.raw_dim());
            self.view.assign(&shaped.expect("it has as many elements"));
        }
    }
}
