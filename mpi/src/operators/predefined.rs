//! Which of the core's operators each predefined one is, for each type.

use std::ops::{Add, Mul};

use superstep_collectives::raw::{Combine, Elementwise};
use superstep_collectives::{
    BitAnd, BitOr, BitXor, LogicalAnd, LogicalOr, LogicalXor, Max, Min, Operator, Product, Sum,
};

use super::numbers::{Complex, LongDouble, Pair};
use crate::datatypes::predefined::Scalar;

/// In the order of their handles.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Predefined {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Band,
    Lor,
    Bor,
    Lxor,
    Bxor,
    Minloc,
    Maxloc,
    Replace,
    NoOp,
}

macro_rules! operators {
    ($($name:ident for $type:ty where [$($bounds:tt)*] |$left:ident, $right:ident| $result:expr;)*) => {$(
        struct $name;

        impl<$($bounds)*> Operator<$type> for $name {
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

operators! {
    Plus for T where [T: Add<Output = T>] |left, right| left + right;
    Times for T where [T: Mul<Output = T>] |left, right| left * right;
    Least for T where [T: PartialOrd] |left, right| if beats(&right, &left, T::lt) { right } else { left };
    Greatest for T where [T: PartialOrd] |left, right| if beats(&right, &left, T::gt) { right } else { left };
    LeastAt for Pair<V, I> where [V: Copy + PartialOrd, I: Copy + PartialOrd] |left, right| best(left, right, V::lt);
    GreatestAt for Pair<V, I> where [V: Copy + PartialOrd, I: Copy + PartialOrd] |left, right| best(left, right, V::gt);
}

/// NaN loses to any number, as in the core's operators.
#[inline]
fn beats<T: PartialOrd>(one: &T, other: &T, is_better: impl Fn(&T, &T) -> bool) -> bool {
    let is_number = |value: &T| value.partial_cmp(value).is_some();
    is_better(one, other) || is_number(one) && !is_number(other)
}

/// Of equal values, that with the lower index.
#[inline]
fn best<V: Copy + PartialOrd, I: Copy + PartialOrd>(
    left: Pair<V, I>,
    right: Pair<V, I>,
    is_better: impl Fn(&V, &V) -> bool,
) -> Pair<V, I> {
    let (ours, theirs, is_lower) = (left.value, right.value, { right.index } < { left.index });
    let is_right =
        beats(&theirs, &ours, &is_better) || !beats(&ours, &theirs, &is_better) && is_lower;
    if is_right { right } else { left }
}

/// Matches `(operator, scalar)` against groups of operators, each with the types that it takes.
macro_rules! choose {
    ($operator:expr, $scalar:expr; $($($name:ident = $core:ident),* for $types:tt;)*) => {
        match $operator {
            $($(Predefined::$name if let Some(found) = choose!(@among $scalar, $core, $types) => Some(found),)*)*
            _ => None,
        }
    };
    (@among $scalar:expr, $core:ident, [$($kind:ident: $type:ty),*]) => {
        match $scalar {
            $(Scalar::$kind => Some::<&'static dyn Combine>(&const { Elementwise::<$type, _>::new($core) }),)*
            _ => None,
        }
    };
}

impl Predefined {
    /// `None` if the standard does not define it for that type.
    pub fn on(self, scalar: Scalar) -> Option<&'static dyn Combine> {
        choose! { self, scalar;
            Sum = Sum, Prod = Product, Min = Min, Max = Max
                for [I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64, F32: f32, F64: f64];
            Sum = Plus, Prod = Times
                for [LongDouble: LongDouble, ComplexF32: Complex<f32>, ComplexF64: Complex<f64>,
                    ComplexLongDouble: Complex<LongDouble>];
            Min = Least, Max = Greatest for [LongDouble: LongDouble];
            Band = BitAnd, Bor = BitOr, Bxor = BitXor
                for [I8: u8, I16: u16, I32: u32, I64: u64, U8: u8, U16: u16, U32: u32, U64: u64, Byte: u8, Logical: u32];
            Land = LogicalAnd, Lor = LogicalOr, Lxor = LogicalXor
                for [I8: u8, I16: u16, I32: u32, I64: u64, U8: u8, U16: u16, U32: u32, U64: u64, Bool: u8, Logical: u32];
            Minloc = LeastAt, Maxloc = GreatestAt
                for [I16AndInt: Pair<i16, i32>, I32AndInt: Pair<i32, i32>, I64AndInt: Pair<i64, i32>,
                    F32AndInt: Pair<f32, i32>, F64AndInt: Pair<f64, i32>, LongDoubleAndInt: Pair<LongDouble, i32>,
                    TwoF32: Pair<f32, f32>, TwoF64: Pair<f64, f64>];
        }
    }
}
