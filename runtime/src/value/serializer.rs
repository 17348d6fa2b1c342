//! Writes a value's data, and returns its kind to whatever contains it.

use std::cell::Cell;
use std::ops::Range;

use serde::ser::{self, Serialize};

use super::containers::{
    Container, ListWriter, StructWriter, TupleWriter, VariantHeader, VariantWriter,
};
use super::error::ValueError;
use super::kind::ValueKind;
use super::readable::READABLE;
use super::shapes::ShapeTable;
use super::{stack, varint};

pub(super) type Written = Result<ValueKind, ValueError>;

#[derive(Default)]
pub(super) struct BatchOutput {
    pub(super) bytes: Vec<u8>,
    pub(super) shapes: ShapeTable,
    /// Whether the current value is within a [`Readable`](super::Readable).
    is_readable: bool,
}

impl BatchOutput {
    #[inline(always)]
    pub(super) fn write<T: Serialize + ?Sized>(&mut self, value: &T, depth: u32) -> Written {
        value.serialize(Serializer { output: self, depth, is_binary_form: Cell::new(false) })
    }

    /// Leaves a byte for a kind that is not known yet, and returns its position.
    #[inline(always)]
    fn reserve_kind(&mut self) -> usize {
        self.bytes.push(0);
        self.bytes.len() - 1
    }

    #[inline(always)]
    pub(super) fn fill_kind(&mut self, position: usize, kind: ValueKind) {
        match kind.as_byte() {
            Some(byte) => self.bytes[position] = byte,
            None => self.replace(position..position + 1, |header| kind.write(header)),
        }
    }

    /// Replaces a header that has turned out longer than the room for it.
    #[cold]
    pub(super) fn replace(&mut self, room: Range<usize>, write: impl FnOnce(&mut Vec<u8>)) {
        let mut header = Vec::new();
        write(&mut header);
        self.bytes.splice(room, header);
    }
}

pub(super) struct Serializer<'a> {
    output: &'a mut BatchOutput,
    depth: u32,
    is_binary_form: Cell<bool>,
}

impl<'a> Serializer<'a> {
    #[inline(always)]
    fn scalar(self, kind: ValueKind, write: impl FnOnce(&mut Vec<u8>)) -> Written {
        write(&mut self.output.bytes);
        Ok(kind.marked(self.is_binary_form.get()))
    }

    #[inline(always)]
    fn unsigned(self, kind: ValueKind, number: u64) -> Written {
        self.scalar(kind, |bytes| varint::write(bytes, number))
    }

    #[inline(always)]
    fn signed(self, kind: ValueKind, number: i64) -> Written {
        self.unsigned(kind, (number << 1 ^ number >> 63) as u64)
    }

    #[inline(always)]
    fn container(self) -> Result<Container<'a>, ValueError> {
        let (depth, is_binary_form) = (stack::descend(self.depth)?, self.is_binary_form.get());
        Ok(Container { output: self.output, depth, is_binary_form })
    }

    /// The start of a variant, and the serializer of its content.
    #[inline(always)]
    fn variant(self, index: u32, name: &'static str) -> (VariantHeader, Serializer<'a>) {
        let position = self.output.reserve_kind();
        (VariantHeader { position, index, name, is_binary_form: self.is_binary_form.take() }, self)
    }
}

macro_rules! scalars {
    ($($method:ident($serializer:ident, $value:ident: $type:ty) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $method($serializer, $value: $type) -> Written {
            $body
        }
    )*};
}

impl<'a> ser::Serializer for Serializer<'a> {
    type Ok = ValueKind;
    type Error = ValueError;
    type SerializeSeq = ListWriter<'a, 1>;
    type SerializeMap = ListWriter<'a, 2>;
    type SerializeTuple = TupleWriter<'a>;
    type SerializeTupleStruct = TupleWriter<'a>;
    type SerializeStruct = StructWriter<'a>;
    type SerializeTupleVariant = VariantWriter<TupleWriter<'a>>;
    type SerializeStructVariant = VariantWriter<StructWriter<'a>>;

    #[inline(always)]
    fn is_human_readable(&self) -> bool {
        self.is_binary_form.set(!self.output.is_readable);
        self.output.is_readable
    }

    scalars! {
        serialize_bool(self, v: bool) => self.scalar(ValueKind::BOOL, |bytes| bytes.push(v.into()));
        serialize_u8(self, v: u8) => self.scalar(ValueKind::U8, |bytes| bytes.push(v));
        serialize_u16(self, v: u16) => self.unsigned(ValueKind::U16, v.into());
        serialize_u32(self, v: u32) => self.unsigned(ValueKind::U32, v.into());
        serialize_u64(self, v: u64) => self.unsigned(ValueKind::U64, v);
        serialize_u128(self, v: u128) => self.scalar(ValueKind::U128, |bytes| varint::write_wide(bytes, v));
        serialize_i8(self, v: i8) => self.scalar(ValueKind::I8, |bytes| bytes.push(v as u8));
        serialize_i16(self, v: i16) => self.signed(ValueKind::I16, v.into());
        serialize_i32(self, v: i32) => self.signed(ValueKind::I32, v.into());
        serialize_i64(self, v: i64) => self.signed(ValueKind::I64, v);
        serialize_i128(self, v: i128) =>
            self.scalar(ValueKind::I128, |bytes| varint::write_wide(bytes, (v << 1 ^ v >> 127) as u128));
        serialize_f32(self, v: f32) =>
            self.scalar(ValueKind::F32, |bytes| bytes.extend_from_slice(&v.to_le_bytes()));
        serialize_f64(self, v: f64) =>
            self.scalar(ValueKind::F64, |bytes| bytes.extend_from_slice(&v.to_le_bytes()));
        serialize_char(self, v: char) => self.unsigned(ValueKind::CHAR, v.into());
        serialize_str(self, v: &str) =>
            self.scalar(ValueKind::STR, |bytes| varint::write_bytes(bytes, v.as_bytes()));
        serialize_bytes(self, v: &[u8]) =>
            self.scalar(ValueKind::BYTES, |bytes| varint::write_bytes(bytes, v));
        serialize_unit_struct(self, _name: &'static str) => self.serialize_unit();
    }

    #[inline(always)]
    fn serialize_unit(self) -> Written {
        self.scalar(ValueKind::UNIT, |bytes| bytes.push(0))
    }

    #[inline(always)]
    fn serialize_none(self) -> Written {
        self.scalar(ValueKind::OPTION, |bytes| ValueKind::ABSENT.write(bytes))
    }

    #[inline(always)]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        let mut container = self.container()?;
        let position = container.output.reserve_kind();
        let content = container.write(value)?;
        container.output.fill_kind(position, content);
        Ok(ValueKind::OPTION.marked(container.is_binary_form))
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Written {
        if name != READABLE {
            return value.serialize(self);
        }
        let was_readable = std::mem::replace(&mut self.output.is_readable, true);
        let written = self.output.write(value, self.depth);
        self.output.is_readable = was_readable;
        written
    }

    #[inline(always)]
    fn serialize_unit_variant(self, _: &'static str, index: u32, name: &'static str) -> Written {
        let (header, content) = self.variant(index, name);
        Ok(header.end(content.output, ValueKind::ABSENT))
    }

    #[inline(always)]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        value: &T,
    ) -> Written {
        let (header, content) = self.variant(index, name);
        let mut container = content.container()?;
        let content = container.write(value).map_err(|error| error.in_variant(name))?;
        Ok(header.end(container.output, content))
    }

    #[inline(always)]
    fn serialize_seq(self, length: Option<usize>) -> Result<ListWriter<'a, 1>, ValueError> {
        Ok(ListWriter::new(self.container()?, length))
    }

    #[inline(always)]
    fn serialize_map(self, length: Option<usize>) -> Result<ListWriter<'a, 2>, ValueError> {
        Ok(ListWriter::new(self.container()?, length))
    }

    #[inline(always)]
    fn serialize_tuple(self, _: usize) -> Result<TupleWriter<'a>, ValueError> {
        Ok(TupleWriter::new(self.container()?))
    }

    #[inline(always)]
    fn serialize_tuple_struct(
        self,
        _: &'static str,
        length: usize,
    ) -> Result<TupleWriter<'a>, ValueError> {
        self.serialize_tuple(length)
    }

    #[inline(always)]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<StructWriter<'a>, ValueError> {
        Ok(StructWriter::new(self.container()?))
    }

    #[inline(always)]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        length: usize,
    ) -> Result<Self::SerializeTupleVariant, ValueError> {
        let (header, content) = self.variant(index, name);
        Ok(VariantWriter { header, content: content.serialize_tuple(length)? })
    }

    #[inline(always)]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        index: u32,
        name: &'static str,
        length: usize,
    ) -> Result<Self::SerializeStructVariant, ValueError> {
        let (header, content) = self.variant(index, name);
        Ok(VariantWriter { header, content: content.serialize_struct(name, length)? })
    }
}
