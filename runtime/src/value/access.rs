//! The deserializer's readers of sequences, maps, tuples, structs and variants.

use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer as _, IntoDeserializer, Visitor};

use super::deserializer::Deserializer;
use super::error::ValueError;
use super::input::{Input, Read};
use super::kind::{Kind, KindReader};
use super::schema::WrittenShape;
use super::shapes::{Category, ShapePart};

/// Reads the contents of one value, and checks that the visitor takes them all.
struct Contents<'i, 'a> {
    input: &'i mut Input<'a>,
    depth: u32,
    count: usize,
    /// How many have been read. After an error it is past `count`, since the input is then at no
    /// known place, and the visitor might go on.
    taken: usize,
}

impl<'a> Contents<'_, 'a> {
    #[inline]
    fn remaining(&self) -> usize {
        self.count.saturating_sub(self.taken)
    }

    #[inline(always)]
    fn read<S: DeserializeSeed<'a>>(&mut self, kind: Kind, seed: S) -> Read<S::Value> {
        let value = self.input.value(kind, self.depth, |value| seed.deserialize(value));
        self.taken = if value.is_ok() { self.taken + 1 } else { self.count + 1 };
        value
    }

    #[inline]
    fn end(&self) -> Read<()> {
        if self.taken == self.count { Ok(()) } else { Err(left_unread(self.remaining())) }
    }
}

#[cold]
fn left_unread(count: usize) -> ValueError {
    match count {
        0 => de::Error::custom("an element could not be read"),
        _ => de::Error::custom(format_args!("{count} of its elements were left unread")),
    }
}

/// A sequence or a map.
pub(super) struct ListReader<'i, 'a> {
    contents: Contents<'i, 'a>,
    /// Of the elements or the keys.
    kinds: KindReader<'a>,
    value_kinds: KindReader<'a>,
}

impl<'i, 'a> ListReader<'i, 'a> {
    #[inline]
    pub(super) fn visit_seq<V: Visitor<'a>>(
        input: &'i mut Input<'a>,
        depth: u32,
        visitor: V,
    ) -> Read<V::Value> {
        let (count, kinds) = input.list_header()?;
        let contents = Contents { input, depth, count, taken: 0 };
        let mut reader = ListReader { contents, kinds, value_kinds: kinds };
        let value = visitor.visit_seq(&mut reader)?;
        reader.contents.end().map(|()| value)
    }

    #[inline]
    pub(super) fn visit_map<V: Visitor<'a>>(
        input: &'i mut Input<'a>,
        depth: u32,
        visitor: V,
    ) -> Read<V::Value> {
        let (length, kinds) = input.list_header()?;
        let value_kinds = input.take(KindReader::read)?;
        let contents = Contents { input, depth, count: 2 * length, taken: 0 };
        let mut reader = ListReader { contents, kinds, value_kinds };
        let value = visitor.visit_map(&mut reader)?;
        reader.contents.end().map(|()| value)
    }
}

impl<'a> de::SeqAccess<'a> for ListReader<'_, 'a> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let index = self.contents.taken;
        if index >= self.contents.count {
            return Ok(None);
        }
        self.contents
            .read(self.kinds.next(), seed)
            .map(Some)
            .map_err(|error| error.in_element(index))
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.contents.remaining())
    }
}

impl<'a> de::MapAccess<'a> for ListReader<'_, 'a> {
    type Error = ValueError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let index = self.contents.taken;
        if index >= self.contents.count {
            return Ok(None);
        }
        let key = self.contents.read(self.kinds.next(), seed);
        key.map(Some).map_err(|error| error.in_element(index / 2))
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<S::Value> {
        let index = self.contents.taken;
        self.contents
            .read(self.value_kinds.next(), seed)
            .map_err(|error| error.in_element(index / 2))
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        Some(self.contents.remaining() / 2)
    }
}

/// A struct or a tuple.
pub(super) struct ShapeReader<'i, 'a> {
    contents: Contents<'i, 'a>,
    shape: &'a WrittenShape<'a>,
    /// How many parts have been begun.
    parts_begun: usize,
    /// The kind of the last of them, and how many of its values remain.
    run: (Kind, usize),
    /// If it is not empty, the fields are shown under these names.
    names: &'static [&'static str],
}

impl<'i, 'a> ShapeReader<'i, 'a> {
    #[inline]
    pub(super) fn new(
        input: &'i mut Input<'a>,
        depth: u32,
        shape: &'a WrittenShape<'a>,
    ) -> Read<Self> {
        if shape.values == 0 {
            input.array::<1>()?;
        }
        let contents = Contents { input, depth, count: shape.values, taken: 0 };
        Ok(ShapeReader { contents, shape, parts_begun: 0, run: (Kind::ABSENT, 0), names: &[] })
    }

    #[inline]
    pub(super) fn visit_seq<V: Visitor<'a>>(mut self, visitor: V) -> Read<V::Value> {
        let value = visitor.visit_seq(&mut self)?;
        self.contents.end().map(|()| value)
    }

    /// Not inlined, since plain structs never come here.
    #[inline(never)]
    pub(super) fn visit_map<V: Visitor<'a>>(
        mut self,
        names: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        self.names = names;
        let value = visitor.visit_map(&mut self)?;
        self.contents.end().map(|()| value)
    }

    /// Moves to the part that has the next value, unless all have been read.
    #[inline]
    fn find_value(&mut self) -> Option<()> {
        while self.run.1 == 0 {
            let part = self.shape.parts.get(self.parts_begun)?;
            self.run = (part.kind, part.number);
            self.parts_begun += 1;
        }
        Some(())
    }

    #[inline(always)]
    fn read<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<S::Value> {
        let (shape, part, index) = (self.shape, self.parts_begun - 1, self.contents.taken);
        self.run.1 -= 1;
        self.contents.read(self.run.0, seed).map_err(|error| locate(error, shape, part, index))
    }
}

#[cold]
fn locate(error: ValueError, shape: &WrittenShape<'_>, part: usize, index: usize) -> ValueError {
    match shape.category {
        Category::Struct => error.in_field(shape.parts[part].name),
        _ => error.in_element(index),
    }
}

impl<'a> de::SeqAccess<'a> for ShapeReader<'_, 'a> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        match self.find_value() {
            Some(()) => self.read(seed).map(Some),
            None => Ok(None),
        }
    }

    /// Nothing has checked a shape's count against the data, so a large one is not passed on.
    fn size_hint(&self) -> Option<usize> {
        Some(self.contents.remaining()).filter(|&count| count <= 32)
    }
}

impl<'a> de::MapAccess<'a> for ShapeReader<'_, 'a> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let Some(()) = self.find_value() else { return Ok(None) };
        let part = self.parts_begun - 1;
        let name = self.names.get(part).copied().unwrap_or(self.shape.parts[part].name);
        seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<S::Value> {
        self.find_value().ok_or_else(|| de::Error::custom("a value was read without a key"))?;
        self.read(seed)
    }
}

pub(super) struct VariantReader<'i, 'a> {
    pub(super) name: &'a str,
    pub(super) index: usize,
    pub(super) content: Deserializer<'i, 'a>,
}

impl<'a> VariantReader<'_, 'a> {
    /// Shows a unit variant as its name, and any other as a map from its name to its content.
    pub(super) fn visit_as_name_or_map<V: Visitor<'a>>(
        input: &mut Input<'a>,
        depth: u32,
        visitor: V,
    ) -> Read<V::Value> {
        let variant = input.variant()?;
        if variant.kind == Kind::ABSENT {
            return visitor.visit_borrowed_str(variant.name);
        }
        let mut entry =
            VariantAsMap { contents: Contents { input, depth, count: 1, taken: 0 }, variant };
        let value = visitor.visit_map(&mut entry)?;
        entry.contents.end().map(|()| value)
    }
}

impl<'a> de::EnumAccess<'a> for VariantReader<'_, 'a> {
    type Error = ValueError;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Read<(S::Value, Self)> {
        Ok((seed.deserialize(VariantIdentifier { name: self.name, index: self.index })?, self))
    }
}

impl<'a> de::VariantAccess<'a> for VariantReader<'_, 'a> {
    type Error = ValueError;

    #[inline]
    fn unit_variant(self) -> Read<()> {
        <()>::deserialize(self.content).map_err(|error| error.in_variant(self.name))
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Read<S::Value> {
        seed.deserialize(self.content).map_err(|error| error.in_variant(self.name))
    }

    #[inline]
    fn tuple_variant<V: Visitor<'a>>(self, length: usize, visitor: V) -> Read<V::Value> {
        let content = self.content.deserialize_tuple_struct("", length, visitor);
        content.map_err(|error| error.in_variant(self.name))
    }

    #[inline]
    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Read<V::Value> {
        let content = self.content.deserialize_struct("", fields, visitor);
        content.map_err(|error| error.in_variant(self.name))
    }
}

/// Gives a variant's name, since a variant that is skipped on one side shifts the indices. Only a
/// hand-written `Deserialize` that asks for a number gets the index.
struct VariantIdentifier<'a> {
    name: &'a str,
    index: usize,
}

macro_rules! index_requests {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
            visitor.visit_u64(self.index as u64)
        }
    )*};
}

impl<'a> de::Deserializer<'a> for VariantIdentifier<'a> {
    type Error = ValueError;

    #[inline]
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        visitor.visit_borrowed_str(self.name)
    }

    index_requests!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

struct VariantAsMap<'i, 'a> {
    contents: Contents<'i, 'a>,
    variant: ShapePart<'a>,
}

impl<'a> de::MapAccess<'a> for VariantAsMap<'_, 'a> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        if self.contents.remaining() == 0 {
            return Ok(None);
        }
        seed.deserialize(BorrowedStrDeserializer::new(self.variant.name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<S::Value> {
        let ShapePart { name, kind, .. } = self.variant;
        self.contents.read(kind, seed).map_err(|error| error.in_variant(name))
    }
}

/// Lets an enum's visitor take a variant's name, its index, or a map from its name to its content.
pub(super) struct EnumFromOtherKinds<V>(pub(super) V);

impl<'a, V: Visitor<'a>> Visitor<'a> for EnumFromOtherKinds<V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<V::Value, E> {
        self.0.visit_enum(name.into_deserializer())
    }

    fn visit_u64<E: de::Error>(self, index: u64) -> Result<V::Value, E> {
        self.0.visit_enum(u32::try_from(index).map_err(E::custom)?.into_deserializer())
    }

    fn visit_map<A: de::MapAccess<'a>>(self, map: A) -> Result<V::Value, A::Error> {
        self.0.visit_enum(MapAccessDeserializer::new(map))
    }
}
