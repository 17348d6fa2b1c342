//! How reductions combine two values.

use std::fmt;

use bytemuck::{Pod, Zeroable};

/// An associative way to combine two values.
///
/// Every closure `Fn(T, T) -> T` is one, and is applied in rank order. Wrap it in [`Commutative`]
/// if the order does not matter: that admits faster algorithms.
///
/// The built-in operators take numbers, and arrays of them element by element. The features `half`
/// and `complex` add the types of the crates `half` and `num-complex`.
pub trait Operator<T>: Send + Sync {
    /// Tells the built-in operators apart, so that ranks that use different ones are caught.
    #[doc(hidden)]
    const NAME: &'static str = "";

    /// Combines two values. Unless the operator commutes, `left` stands for lower ranks.
    fn combine(&self, left: T, right: T) -> T;

    /// Whether the operands may be swapped.
    fn commutes(&self) -> bool {
        false
    }
}

impl<T, F: Fn(T, T) -> T + Send + Sync> Operator<T> for F {
    #[inline]
    fn combine(&self, left: T, right: T) -> T {
        self(left, right)
    }
}

/// A closure whose operands may be swapped.
#[derive(Clone, Copy, Debug)]
pub struct Commutative<F>(pub F);

impl<T, F: Fn(T, T) -> T + Send + Sync> Operator<T> for Commutative<F> {
    #[inline]
    fn combine(&self, left: T, right: T) -> T {
        self.0(left, right)
    }

    fn commutes(&self) -> bool {
        true
    }
}

macro_rules! declare {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        impl<T: Copy, const N: usize> Operator<[T; N]> for $name
        where
            $name: Operator<T>,
        {
            const NAME: &'static str = stringify!($name);

            #[inline]
            fn combine(&self, left: [T; N], right: [T; N]) -> [T; N] {
                std::array::from_fn(|index| self.combine(left[index], right[index]))
            }

            fn commutes(&self) -> bool {
                Operator::<T>::commutes(self)
            }
        }
    )*};
}

declare! {
    /// The sum. Integers wrap around.
    Sum;
    /// The product. Integers wrap around.
    Product;
    /// The least value. NaN is the result only if every value is NaN.
    Min;
    /// The greatest value. NaN is the result only if every value is NaN.
    Max;
    /// Bitwise and.
    BitAnd;
    /// Bitwise or.
    BitOr;
    /// Bitwise exclusive or.
    BitXor;
    /// Whether all values are true. Integers are true unless 0, and combine to 0 or 1.
    LogicalAnd;
    /// Whether any value is true. Integers are true unless 0, and combine to 0 or 1.
    LogicalOr;
    /// Whether an odd number of values are true. Integers are true unless 0, and combine to 0 or 1.
    LogicalXor;
    /// The [`Indexed`] with the least value and, among equals, the least index. NaN loses.
    ArgMin;
    /// The [`Indexed`] with the greatest value and, among equals, the least index. NaN loses.
    ArgMax;
}

macro_rules! implement {
    ($name:ident for [$($type:ty),*], |$left:ident, $right:ident| $result:expr) => {$(
        impl Operator<$type> for $name {
            const NAME: &'static str = stringify!($name);

            #[inline]
            fn combine(&self, $left: $type, $right: $type) -> $type {
                $result
            }

            fn commutes(&self) -> bool {
                true
            }
        }
    )*};
}

macro_rules! implement_for_integers {
    ($($name:ident |$left:ident, $right:ident| $result:expr;)*) => {$(
        implement!(
            $name for [u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize],
            |$left, $right| $result
        );
    )*};
}

implement_for_integers! {
    Sum |left, right| left.wrapping_add(right);
    Product |left, right| left.wrapping_mul(right);
    Min |left, right| left.min(right);
    Max |left, right| left.max(right);
    BitAnd |left, right| left & right;
    BitOr |left, right| left | right;
    BitXor |left, right| left ^ right;
    LogicalAnd |left, right| ((left != 0) & (right != 0)).into();
    LogicalOr |left, right| ((left != 0) | (right != 0)).into();
    LogicalXor |left, right| ((left != 0) ^ (right != 0)).into();
}

macro_rules! implement_for_floats {
    ($types:tt) => {
        implement!(Sum for $types, |left, right| left + right);
        implement!(Product for $types, |left, right| left * right);
        // `f64::min` may return either zero, and so could give two ranks different bits.
        implement!(Min for $types, |left, right| if (right < left) | left.is_nan() { right } else { left });
        implement!(Max for $types, |left, right| if (right > left) | left.is_nan() { right } else { left });
    };
}

implement_for_floats!([f32, f64]);
#[cfg(feature = "half")]
implement_for_floats!([half::f16, half::bf16]);
#[cfg(feature = "complex")]
implement!(Sum for [num_complex::Complex32, num_complex::Complex64], |left, right| left + right);
#[cfg(feature = "complex")]
implement!(Product for [num_complex::Complex32, num_complex::Complex64], |left, right| left * right);
implement!(LogicalAnd for [bool], |left, right| left & right);
implement!(LogicalOr for [bool], |left, right| left | right);
implement!(LogicalXor for [bool], |left, right| left ^ right);

/// A value and where it came from, for [`ArgMin`] and [`ArgMax`].
#[derive(Clone, Copy, PartialEq, Pod, Zeroable, serde::Serialize, serde::Deserialize)]
#[repr(C, packed)]
pub struct Indexed<T>
where
    T: Copy,
{
    value: T,
    index: u64,
}

impl<T: Copy> Indexed<T> {
    /// `value`, found at `index`: a rank, say, or a position in a distributed array.
    pub fn new(value: T, index: usize) -> Indexed<T> {
        Indexed { value, index: index as u64 }
    }

    /// The value.
    pub fn value(self) -> T {
        self.value
    }

    /// Where it came from.
    pub fn index(self) -> usize {
        self.index as usize
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for Indexed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {}", self.value(), self.index())
    }
}

macro_rules! implement_search {
    ($name:ident, $better:ident) => {
        impl<T: Copy + PartialOrd> Operator<Indexed<T>> for $name {
            const NAME: &'static str = stringify!($name);

            #[inline]
            fn combine(&self, left: Indexed<T>, right: Indexed<T>) -> Indexed<T> {
                let is_number = |value: T| value.partial_cmp(&value).is_some();
                let beats =
                    |one: T, other: T| one.$better(&other) || is_number(one) && !is_number(other);
                let (ours, theirs) = (left.value(), right.value());
                if beats(theirs, ours) || !beats(ours, theirs) && right.index() < left.index() {
                    right
                } else {
                    left
                }
            }

            fn commutes(&self) -> bool {
                true
            }
        }
    };
}

implement_search!(ArgMin, lt);
implement_search!(ArgMax, gt);
