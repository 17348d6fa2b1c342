//! The types of elements, by NumPy's names.

use superstep_runtime::raw::Element;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dtype {
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Float16,
    Bfloat16,
    Float32,
    Float64,
    Complex64,
    Complex128,
    /// It can be moved, but only a function of the program's can combine it.
    Other,
}

use Dtype::*;

/// In the order of the variants: each with its name, and the letter for its kind and its size.
const TABLE: [(Dtype, &str, u8, usize); 16] = [
    (Bool, "bool", b'?', 1),
    (Int8, "int8", b'i', 1),
    (Int16, "int16", b'i', 2),
    (Int32, "int32", b'i', 4),
    (Int64, "int64", b'i', 8),
    (Uint8, "uint8", b'u', 1),
    (Uint16, "uint16", b'u', 2),
    (Uint32, "uint32", b'u', 4),
    (Uint64, "uint64", b'u', 8),
    (Float16, "float16", b'f', 2),
    (Bfloat16, "bfloat16", 0, 2),
    (Float32, "float32", b'f', 4),
    (Float64, "float64", b'f', 8),
    (Complex64, "complex64", b'c', 8),
    (Complex128, "complex128", b'c', 16),
    (Other, "another dtype", 0, 0),
];

impl Dtype {
    /// From a format of the `struct` module. `None` if it holds Python objects, which are pointers.
    pub fn of_format(format: &[u8], size: usize) -> Option<Dtype> {
        let native = if cfg!(target_endian = "little") { b'<' } else { b'>' };
        let bare = match format {
            [first, rest @ ..] if [b'@', b'=', native].contains(first) => rest,
            _ => format,
        };
        let kind = match bare {
            b"?" => b'?',
            [b'b' | b'h' | b'i' | b'l' | b'q' | b'n'] => b'i',
            [b'B' | b'H' | b'I' | b'L' | b'Q' | b'N' | b'c'] => b'u',
            [b'e' | b'f' | b'd'] => b'f',
            b"Zf" | b"Zd" => b'c',
            // The names of fields stand between colons.
            _ if format.split(|&byte| byte == b':').step_by(2).any(|part| part.contains(&b'O')) => {
                return None;
            }
            _ => return Some(Other),
        };
        Some(TABLE.iter().find(|row| (row.2, row.3) == (kind, size)).map_or(Other, |row| row.0))
    }

    pub fn named(name: &str) -> Dtype {
        TABLE.iter().find(|row| row.1 == name).map_or(Other, |row| row.0)
    }

    pub fn name(self) -> &'static str {
        TABLE[self as usize].1
    }

    /// What a message says of it. Bytes go with anything.
    pub fn element(self) -> Element {
        match self {
            Int8 => Element::of::<i8>(),
            Int16 => Element::of::<i16>(),
            Int32 => Element::of::<i32>(),
            Int64 => Element::of::<i64>(),
            Uint16 => Element::of::<u16>(),
            Uint32 => Element::of::<u32>(),
            Uint64 => Element::of::<u64>(),
            Float16 => Element::F16,
            Float32 => Element::of::<f32>(),
            Float64 => Element::of::<f64>(),
            Complex64 => Element::COMPLEX_F32,
            Complex128 => Element::COMPLEX_F64,
            Uint8 => Element::UNKNOWN,
            // NumPy has no integers of 128 bits, so their codes are free.
            Bool => Element::of::<i128>(),
            Bfloat16 | Other => Element::of::<u128>(),
        }
    }

    /// What a message of `element` holds, in Python's words.
    pub fn describe(element: Element) -> String {
        match TABLE.iter().rfind(|row| row.0.element() == element) {
            Some(row) => format!("an array of {}", row.1),
            None if element == Element::VALUE => "an object".to_owned(),
            None => element.to_string(),
        }
    }
}
