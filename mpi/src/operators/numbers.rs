//! The C types that Rust lacks.

use std::cmp::Ordering;
use std::ffi::c_int;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct LongDouble([u8; 16]);

unsafe extern "C" {
    safe fn superstep_long_double_add(left: &mut LongDouble, right: &LongDouble);
    safe fn superstep_long_double_subtract(left: &mut LongDouble, right: &LongDouble);
    safe fn superstep_long_double_multiply(left: &mut LongDouble, right: &LongDouble);
    safe fn superstep_long_double_compare(left: &LongDouble, right: &LongDouble) -> c_int;
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $function:ident;)*) => {$(
        impl $trait for LongDouble {
            type Output = LongDouble;

            fn $method(mut self, other: LongDouble) -> LongDouble {
                $function(&mut self, &other);
                self
            }
        }
    )*};
}

arithmetic! {
    Add add superstep_long_double_add;
    Sub sub superstep_long_double_subtract;
    Mul mul superstep_long_double_multiply;
}

impl PartialEq for LongDouble {
    fn eq(&self, other: &LongDouble) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &LongDouble) -> Option<Ordering> {
        let order = superstep_long_double_compare(self, other);
        (order != 2).then(|| order.cmp(&0))
    }
}

/// The real part and the imaginary one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Complex<T>([T; 2]);

impl<T: Copy + Add<Output = T>> Add for Complex<T> {
    type Output = Complex<T>;

    #[inline]
    fn add(self, other: Complex<T>) -> Complex<T> {
        Complex([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }
}

impl<T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Mul for Complex<T> {
    type Output = Complex<T>;

    #[inline]
    fn mul(self, other: Complex<T>) -> Complex<T> {
        let ([a, b], [c, d]) = (self.0, other.0);
        Complex([a * c - b * d, a * d + b * c])
    }
}

/// A value and an index as they are sent, without padding.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Pair<V, I> {
    pub value: V,
    pub index: I,
}
