//! Shows one value to a serde visitor.
//!
//! A request for the kind that was written takes a short path. Any other gets the value as it was
//! written, and the visitor converts it or gives an error, as with any self-describing format.

use std::cell::Cell;

use serde::de::value::SeqDeserializer;
use serde::de::{self, Deserializer as _, Visitor};

use super::access::{EnumFromOtherKinds, ListReader, ShapeReader, VariantReader};
use super::error::ValueError;
use super::input::{BatchInput, Read};
use super::kind::ValueKind;
use super::readable::READABLE;
use super::schema::{WrittenShape, is_same_name};
use super::shapes::ShapeCategory;
use super::{stack, varint};

pub(super) struct Deserializer<'i, 'a> {
    input: &'i mut BatchInput<'a>,
    kind: ValueKind,
    depth: u32,
    /// Set once all of the value has been read.
    is_read: &'i mut bool,
    has_asked_for_form: Cell<bool>,
}

impl<'i, 'a> Deserializer<'i, 'a> {
    #[inline(always)]
    pub(super) fn new(
        input: &'i mut BatchInput<'a>,
        kind: ValueKind,
        depth: u32,
        is_read: &'i mut bool,
    ) -> Self {
        Deserializer { input, kind, depth, is_read, has_asked_for_form: Cell::new(false) }
    }

    #[inline(always)]
    fn is(&self, kind: ValueKind) -> bool {
        self.kind.unmarked() == kind
    }

    /// Runs `read`, which consumes the whole value unless it fails.
    #[inline(always)]
    fn read<T>(self, read: impl FnOnce(&mut BatchInput<'a>) -> Read<T>) -> Read<T> {
        let value = read(self.input)?;
        *self.is_read = true;
        Ok(value)
    }

    /// The same for a value with contents. `read` also gets their depth.
    #[inline(always)]
    fn read_contents<T>(self, read: impl FnOnce(&mut BatchInput<'a>, u32) -> Read<T>) -> Read<T> {
        let depth = stack::descend(self.depth)?;
        self.read(|input| read(input, depth))
    }

    /// Takes a rare path, which is not inlined. That gets a copy of this deserializer, so that the
    /// usual path can keep the original in registers.
    #[inline(always)]
    fn out_of_line<T>(self, path: impl FnOnce(Deserializer<'_, 'a>) -> Read<T>) -> Read<T> {
        #[inline(never)]
        fn call<'a, T>(
            input: &mut BatchInput<'a>,
            kind: ValueKind,
            depth: u32,
            path: impl FnOnce(Deserializer<'_, 'a>) -> Read<T>,
        ) -> Read<T> {
            input.value(kind, depth, path)
        }
        let (kind, depth) = (self.kind, self.depth);
        self.read(|input| call(input, kind, depth, path))
    }

    /// Shows the value as what it is. An enum looks as it does in JSON.
    #[inline(never)]
    fn visit_as_written<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        match self.kind.unmarked() {
            ValueKind::ABSENT => self.read(|_| visitor.visit_unit()),
            ValueKind::OPTION => self.visit_option(visitor),
            ValueKind::ENUM => self.read_contents(|input, depth| {
                VariantReader::visit_as_name_or_map(input, depth, visitor)
            }),
            ValueKind::SEQUENCE => self.visit_sequence(visitor),
            ValueKind::MAP => self.visit_map(visitor),
            kind => {
                if let Some(shape) = self.input.shape(kind, ShapeCategory::Struct) {
                    self.read_contents(|input, depth| {
                        ShapeReader::new(input, depth, shape)?.visit_map(&[], visitor)
                    })
                } else if let Some(shape) = self.input.shape(kind, ShapeCategory::Tuple) {
                    self.visit_in_order(shape, visitor)
                } else {
                    self.read(|input| visit_scalar(input, kind, visitor))
                }
            }
        }
    }

    /// Answers a request for another kind than was written. As in JSON, `Some` is transparent.
    #[cold]
    fn convert<V: Visitor<'a>>(mut self, visitor: V) -> Read<V::Value> {
        while self.is(ValueKind::OPTION) {
            self.kind = self.input.take(ValueKind::read)?;
        }
        self.visit_as_written(visitor)
    }

    /// The same for a request for a sequence or a tuple, which bytes and a struct can be too.
    #[cold]
    fn convert_to_sequence<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.is(ValueKind::BYTES) || self.is(ValueKind::STR) {
            return self.read(|input| {
                let bytes = input.take(varint::read_bytes)?;
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            });
        }
        match self.input.shape(self.kind, ShapeCategory::Struct) {
            Some(shape) if shape.kinds.len() == shape.parts.len() => {
                self.visit_in_order(shape, visitor)
            }
            _ => self.convert(visitor),
        }
    }

    /// The same for a request for bytes, which a sequence of `u8` is too.
    #[cold]
    fn convert_to_bytes<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.is(ValueKind::SEQUENCE) {
            let start = self.input.position;
            let (length, kinds) = self.input.list_header()?;
            if length == 0 || kinds.are_all(ValueKind::U8) {
                return self.read(|input| {
                    visitor.visit_borrowed_bytes(input.take(|rest| rest.split_off(..length))?)
                });
            }
            self.input.position = start;
        }
        self.convert(visitor)
    }

    /// Answers a request for a struct whose fields are not known to be just the written ones.
    fn match_fields<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        let Some(shape) = self.input.shape(self.kind, ShapeCategory::Struct) else {
            return self.convert(visitor);
        };
        let names = if shape.is_in_order(fields)? { fields } else { &[] };
        if shape.is_known_to_hold_just(fields) && !self.input.structs_as_maps {
            return self.visit_in_order(shape, visitor);
        }
        self.read_contents(|input, depth| {
            ShapeReader::new(input, depth, shape)?.visit_map(names, visitor)
        })
    }

    #[inline(always)]
    fn visit_in_order<V: Visitor<'a>>(
        self,
        shape: &'a WrittenShape<'a>,
        visitor: V,
    ) -> Read<V::Value> {
        self.read_contents(|input, depth| ShapeReader::new(input, depth, shape)?.visit_seq(visitor))
    }

    #[inline(always)]
    fn visit_option<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.read_contents(|input, depth| match input.take(ValueKind::read)? {
            ValueKind::ABSENT => visitor.visit_none(),
            kind => input.value(kind, depth, |content| visitor.visit_some(content)),
        })
    }

    #[inline(always)]
    fn visit_sequence<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.read_contents(|input, depth| ListReader::visit_seq(input, depth, visitor))
    }

    #[inline(always)]
    fn visit_map<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.read_contents(|input, depth| ListReader::visit_map(input, depth, visitor))
    }
}

/// For each built-in kind with no contents: the requests for it, what answers such a request for
/// another kind, and how it is shown to the visitor.
macro_rules! scalars {
    (|$input:ident, $visitor:ident| $($kind:ident: $($method:ident),+ else $convert:ident => $visit:expr;)*) => {
        /// Not inlined, so that the frames of a deep recursion stay small.
        #[inline(never)]
        fn visit_scalar<'a, V: Visitor<'a>>(
            $input: &mut BatchInput<'a>,
            kind: ValueKind,
            $visitor: V,
        ) -> Read<V::Value> {
            match kind {
                $(ValueKind::$kind => $visit,)*
                _ => Err(ValueError::malformed()),
            }
        }

        macro_rules! scalar_requests {
            () => {$($(
                #[inline(always)]
                fn $method<V: Visitor<'a>>(self, $visitor: V) -> Read<V::Value> {
                    if self.is(ValueKind::$kind) {
                        self.read(|$input| $visit)
                    } else {
                        self.out_of_line(|value| value.$convert($visitor))
                    }
                }
            )+)*};
        }
    };
}

scalars! { |input, visitor|
    UNIT: deserialize_unit else convert => input.array::<1>().and_then(|_| visitor.visit_unit());
    BOOL: deserialize_bool else convert => visitor.visit_bool(input.bool()?);
    U8: deserialize_u8 else convert => visitor.visit_u8(u8::from_le_bytes(input.array()?));
    U16: deserialize_u16 else convert => visitor.visit_u16(input.unsigned()?);
    U32: deserialize_u32 else convert => visitor.visit_u32(input.unsigned()?);
    U64: deserialize_u64 else convert => visitor.visit_u64(input.unsigned()?);
    U128: deserialize_u128 else convert => visitor.visit_u128(input.take(varint::read_wide)?);
    I8: deserialize_i8 else convert => visitor.visit_i8(i8::from_le_bytes(input.array()?));
    I16: deserialize_i16 else convert => visitor.visit_i16(input.signed()?);
    I32: deserialize_i32 else convert => visitor.visit_i32(input.signed()?);
    I64: deserialize_i64 else convert => visitor.visit_i64(input.signed()?);
    I128: deserialize_i128 else convert => visitor.visit_i128(input.i128()?);
    F32: deserialize_f32 else convert => visitor.visit_f32(f32::from_le_bytes(input.array()?));
    F64: deserialize_f64 else convert => visitor.visit_f64(f64::from_le_bytes(input.array()?));
    CHAR: deserialize_char else convert => visitor.visit_char(input.char()?);
    STR: deserialize_str, deserialize_string else convert => visitor.visit_borrowed_str(input.str()?);
    BYTES: deserialize_bytes, deserialize_byte_buf else convert_to_bytes =>
        visitor.visit_borrowed_bytes(input.take(varint::read_bytes)?);
}

impl<'a> de::Deserializer<'a> for Deserializer<'_, 'a> {
    type Error = ValueError;

    #[inline(always)]
    fn is_human_readable(&self) -> bool {
        self.has_asked_for_form.set(true);
        self.input.is_readable
    }

    scalar_requests!();

    /// Serde calls this to buffer a value whose type it does not know yet. The buffer later claims
    /// to be human-readable, so a binary form would be refused, or taken for another variant.
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.kind != self.kind.unmarked() && !self.has_asked_for_form.get() {
            return Err(ValueError::buffered_binary_form());
        }
        stack::check_buffering(self.depth)?;
        self.visit_as_written(visitor)
    }

    fn deserialize_identifier<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.deserialize_any(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.visit_as_written(visitor)
    }

    #[inline(always)]
    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.is(ValueKind::OPTION) {
            return self.visit_option(visitor);
        }
        if self.is(ValueKind::UNIT) || self.is(ValueKind::ABSENT) {
            return self.out_of_line(|value| value.visit_as_written(visitor));
        }
        self.out_of_line(|value| {
            visitor.visit_some(Deserializer { depth: stack::descend(value.depth)?, ..value })
        })
    }

    #[inline(always)]
    fn deserialize_unit_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        self.deserialize_unit(visitor)
    }

    #[inline(always)]
    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Read<V::Value> {
        if name != READABLE {
            return visitor.visit_newtype_struct(self);
        }
        let was_readable = std::mem::replace(&mut self.input.is_readable, true);
        let content = Deserializer::new(self.input, self.kind, self.depth, self.is_read);
        let value = visitor.visit_newtype_struct(content);
        self.input.is_readable = was_readable;
        value
    }

    #[inline(always)]
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.is(ValueKind::SEQUENCE) {
            self.visit_sequence(visitor)
        } else {
            self.out_of_line(|value| value.convert_to_sequence(visitor))
        }
    }

    #[inline(always)]
    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        if self.is(ValueKind::MAP) {
            self.visit_map(visitor)
        } else {
            self.out_of_line(|value| value.convert(visitor))
        }
    }

    #[inline(always)]
    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Read<V::Value> {
        let Some(shape) = self.input.shape(self.kind, ShapeCategory::Tuple) else {
            return self.out_of_line(|value| value.convert_to_sequence(visitor));
        };
        self.visit_in_order(shape, visitor)
    }

    /// Serde does not say which unnamed field it skips, so the others might move to wrong places.
    #[inline(always)]
    fn deserialize_tuple_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Read<V::Value> {
        match self.input.shape(self.kind, ShapeCategory::Tuple) {
            Some(shape) if shape.kinds.len() != length => {
                Err(ValueError::skipped_by_position(shape.kinds.len(), length))
            }
            _ => self.deserialize_tuple(length, visitor),
        }
    }

    #[inline(always)]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        match self.input.shape(self.kind, ShapeCategory::Struct) {
            Some(shape) if shape.is_known_to_hold_just(fields) && !self.input.structs_as_maps => {
                self.visit_in_order(shape, visitor)
            }
            _ => self.out_of_line(|value| value.match_fields(fields, visitor)),
        }
    }

    #[inline(always)]
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        if !self.is(ValueKind::ENUM) {
            return self.out_of_line(|value| value.convert(EnumFromOtherKinds(visitor)));
        }
        self.read_contents(|input, depth| {
            let variant = input.variant()?;
            let name = match variants.get(variant.number) {
                Some(&name) if is_same_name(variant.name, name, variants) => name,
                _ => variant.name,
            };
            input.value(variant.kind, depth, |content| {
                visitor.visit_enum(VariantReader { name, index: variant.number, content })
            })
        })
    }
}
