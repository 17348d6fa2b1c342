//! What a message between two ranks holds, as far as its first frame has room to say.

use std::any::TypeId;
use std::fmt;

/// A primitive type or an encoded value. Bytes, arrays and structs are [`Element::UNKNOWN`], and go
/// with anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Element(pub(super) u8);

const NAMES: [&str; 16] = [
    "bytes",
    "a value",
    "i8",
    "i16",
    "u16",
    "i32",
    "u32",
    "i64",
    "u64",
    "i128",
    "u128",
    "f32",
    "f64",
    "f16",
    "complex f32",
    "complex f64",
];

impl Element {
    /// It goes with anything.
    pub const UNKNOWN: Element = Element(0);
    /// An encoded value.
    pub const VALUE: Element = Element(1);
    /// A half float.
    pub const F16: Element = Element(13);
    /// Two `f32`.
    pub const COMPLEX_F32: Element = Element(14);
    /// Two `f64`.
    pub const COMPLEX_F64: Element = Element(15);

    /// The compiler works it out.
    #[inline(always)]
    pub fn of<T: 'static>() -> Element {
        macro_rules! find {
            ($($type:ty => $code:expr),*) => {$(
                if TypeId::of::<T>() == TypeId::of::<$type>() {
                    return Element($code);
                }
            )*};
        }
        find!(i8 => 2, i16 => 3, u16 => 4, i32 => 5, u32 => 6, i64 => 7, u64 => 8);
        find!(i128 => 9, u128 => 10, f32 => 11, f64 => 12);
        find!(isize => if isize::BITS == 64 { 7 } else { 5 });
        find!(usize => if usize::BITS == 64 { 8 } else { 6 });
        Element::UNKNOWN
    }

    /// Whether both are known, and differ.
    #[inline(always)]
    pub fn contradicts(self, other: Element) -> bool {
        self != other && self != Element::UNKNOWN && other != Element::UNKNOWN
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.get(usize::from(self.0)).unwrap_or(&NAMES[0]))
    }
}
