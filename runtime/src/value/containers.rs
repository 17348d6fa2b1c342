//! The serializer's writers of sequences, maps, tuples, structs and variants.

use std::ops::Range;

use serde::ser::{self, Serialize};

use super::error::ValueError;
use super::kind::{KindList, ValueKind};
use super::serializer::{BatchOutput, Written};
use super::shapes::{LONGEST_RUN, ShapeCategory, ShapePart};
use super::varint;

/// What every value with contents needs.
pub(super) struct Container<'a> {
    pub(super) output: &'a mut BatchOutput,
    /// That of its contents.
    pub(super) depth: u32,
    pub(super) is_binary_form: bool,
}

impl Container<'_> {
    #[inline(always)]
    pub(super) fn write<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        self.output.write(value, self.depth)
    }

    /// Ends a struct or a tuple whose shape ends at `node`.
    #[inline(always)]
    fn end_shape(&mut self, node: usize, is_empty: bool) -> ValueKind {
        if is_empty {
            self.output.bytes.push(0);
        }
        self.output.shapes.kind_at(node).marked(self.is_binary_form)
    }
}

/// A sequence, which has one list of kinds, or a map, which has two.
pub(super) struct ListWriter<'a, const LISTS: usize> {
    container: Container<'a>,
    /// Holds the expected length, and a byte for each list of kinds.
    header: Range<usize>,
    expected_length: usize,
    kinds: [KindList; LISTS],
}

impl<'a, const LISTS: usize> ListWriter<'a, LISTS> {
    #[inline(always)]
    pub(super) fn new(container: Container<'a>, length: Option<usize>) -> Self {
        let (bytes, expected_length) = (&mut container.output.bytes, length.unwrap_or(0));
        let start = bytes.len();
        varint::write(bytes, expected_length as u64);
        bytes.extend_from_slice(&[0; LISTS]);
        let (header, kinds) = (start..bytes.len(), std::array::from_fn(|_| KindList::default()));
        ListWriter { container, header, expected_length, kinds }
    }

    #[inline(always)]
    fn push<T: Serialize + ?Sized>(&mut self, list: usize, value: &T) -> Result<(), ValueError> {
        let index = self.kinds[list].len();
        let kind = self.container.write(value).map_err(|error| error.in_element(index))?;
        self.kinds[list].push(kind);
        Ok(())
    }

    #[inline(always)]
    fn finish(self, kind: ValueKind) -> Written {
        let ListWriter { container, header, expected_length, kinds } = self;
        let length = kinds[0].len();
        if kinds.iter().any(|kinds| kinds.len() != length) {
            return Err(ser::Error::custom("the map has not one value for each key"));
        }
        if length == expected_length && kinds.iter().all(|kinds| kinds.as_byte().is_some()) {
            let room = &mut container.output.bytes[header.end - LISTS..header.end];
            room.copy_from_slice(&kinds.map(|kinds| kinds.as_byte().unwrap_or_default()));
        } else {
            container.output.replace(header, move |header| {
                varint::write(header, length as u64);
                for kinds in kinds {
                    kinds.write(header);
                }
            });
        }
        Ok(kind.marked(container.is_binary_form))
    }
}

impl ser::SerializeSeq for ListWriter<'_, 1> {
    type Ok = ValueKind;
    type Error = ValueError;

    #[inline(always)]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
        self.push(0, value)
    }

    #[inline(always)]
    fn end(self) -> Written {
        self.finish(ValueKind::SEQUENCE)
    }
}

impl ser::SerializeMap for ListWriter<'_, 2> {
    type Ok = ValueKind;
    type Error = ValueError;

    #[inline(always)]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), ValueError> {
        self.push(0, key)
    }

    #[inline(always)]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
        self.push(1, value)
    }

    #[inline(always)]
    fn end(self) -> Written {
        self.finish(ValueKind::MAP)
    }
}

/// A tuple or an array. A run of elements of one kind makes one part of its shape.
pub(super) struct TupleWriter<'a> {
    container: Container<'a>,
    /// Where the runs before the current one lead in the table of shapes.
    node: usize,
    run: ShapePart<'static>,
    count: usize,
}

impl<'a> TupleWriter<'a> {
    #[inline(always)]
    pub(super) fn new(container: Container<'a>) -> Self {
        let run = ShapePart { name: "", number: 0, kind: ValueKind::ABSENT };
        TupleWriter { container, node: ShapeCategory::Tuple.root(), run, count: 0 }
    }

    #[inline(always)]
    fn push<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
        let index = self.count;
        let kind = self.container.write(value).map_err(|error| error.in_element(index))?;
        if kind != self.run.kind || self.run.number == LONGEST_RUN {
            self.end_run();
            self.run.kind = kind;
        }
        self.run.number += 1;
        self.count += 1;
        Ok(())
    }

    #[inline(always)]
    fn end_run(&mut self) {
        if self.run.number > 0 {
            self.node = self.container.output.shapes.step(self.node, self.run);
            self.run.number = 0;
        }
    }

    #[inline(always)]
    fn finish(&mut self) -> ValueKind {
        self.end_run();
        self.container.end_shape(self.node, self.count == 0)
    }
}

macro_rules! tuple_traits {
    ($($serialize:ident::$method:ident),*) => {$(
        impl ser::$serialize for TupleWriter<'_> {
            type Ok = ValueKind;
            type Error = ValueError;

            #[inline(always)]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
                self.push(value)
            }

            #[inline(always)]
            fn end(mut self) -> Written {
                Ok(self.finish())
            }
        }
    )*};
}
tuple_traits!(SerializeTuple::serialize_element, SerializeTupleStruct::serialize_field);

pub(super) struct StructWriter<'a> {
    container: Container<'a>,
    /// Where the fields so far lead in the table of shapes.
    node: usize,
    is_empty: bool,
}

impl<'a> StructWriter<'a> {
    #[inline(always)]
    pub(super) fn new(container: Container<'a>) -> Self {
        StructWriter { container, node: ShapeCategory::Struct.root(), is_empty: true }
    }

    #[inline(always)]
    fn add_part(&mut self, name: &'static str, kind: ValueKind) {
        self.node =
            self.container.output.shapes.step(self.node, ShapePart { name, number: 0, kind });
    }
}

impl ser::SerializeStruct for StructWriter<'_> {
    type Ok = ValueKind;
    type Error = ValueError;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<(), ValueError> {
        let kind = self.container.write(value).map_err(|error| error.in_field(name))?;
        self.add_part(name, kind);
        self.is_empty = false;
        Ok(())
    }

    /// The field stays in the shape, so that the others keep their positions.
    #[inline(always)]
    fn skip_field(&mut self, name: &'static str) -> Result<(), ValueError> {
        self.add_part(name, ValueKind::ABSENT);
        Ok(())
    }

    #[inline(always)]
    fn end(mut self) -> Written {
        Ok(self.container.end_shape(self.node, self.is_empty))
    }
}

/// A variant whose shape is still to be filled in, since that includes the kind of its content.
pub(super) struct VariantHeader {
    pub(super) position: usize,
    pub(super) index: u32,
    pub(super) name: &'static str,
    pub(super) is_binary_form: bool,
}

impl VariantHeader {
    #[inline(always)]
    pub(super) fn end(self, output: &mut BatchOutput, content: ValueKind) -> ValueKind {
        let part = ShapePart { name: self.name, number: self.index as usize, kind: content };
        let node = output.shapes.step(ShapeCategory::Variant.root(), part);
        let shape = output.shapes.kind_at(node);
        output.fill_kind(self.position, shape);
        ValueKind::ENUM.marked(self.is_binary_form)
    }
}

pub(super) struct VariantWriter<Content> {
    pub(super) header: VariantHeader,
    pub(super) content: Content,
}

impl ser::SerializeTupleVariant for VariantWriter<TupleWriter<'_>> {
    type Ok = ValueKind;
    type Error = ValueError;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), ValueError> {
        self.content.push(value).map_err(|error| error.in_variant(self.header.name))
    }

    #[inline(always)]
    fn end(mut self) -> Written {
        let content = self.content.finish();
        Ok(self.header.end(self.content.container.output, content))
    }
}

impl ser::SerializeStructVariant for VariantWriter<StructWriter<'_>> {
    type Ok = ValueKind;
    type Error = ValueError;

    #[inline(always)]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<(), ValueError> {
        ser::SerializeStruct::serialize_field(&mut self.content, name, value)
            .map_err(|error| error.in_variant(self.header.name))
    }

    #[inline(always)]
    fn skip_field(&mut self, name: &'static str) -> Result<(), ValueError> {
        ser::SerializeStruct::skip_field(&mut self.content, name)
    }

    #[inline(always)]
    fn end(self) -> Written {
        let StructWriter { mut container, node, is_empty } = self.content;
        let content = container.end_shape(node, is_empty);
        Ok(self.header.end(container.output, content))
    }
}
