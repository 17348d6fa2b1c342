//! The deserializer's readers of sequences, maps, tuples, structs and variants.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer as _, IntoDeserializer, Visitor};

use super::deserializer::Deserializer;
use super::error::ValueError;
use super::input::{BatchInput, Read};
use super::kind::{KindReader, ValueKind};
use super::schema::WrittenShape;
use super::shapes::{LONGEST_RUN, ShapeCategory, ShapePart};

/// Reads the contents of one value, and checks that the visitor takes them all.
struct ContentsReader<'i, 'a> {
    input: &'i mut BatchInput<'a>,
    depth: u32,
    count: usize,
    /// How many have been read. After an error it is past `count`, since the input is then at no
    /// known place, and the visitor might go on.
    taken: usize,
}

impl<'a> ContentsReader<'_, 'a> {
    #[inline(always)]
    fn remaining(&self) -> usize {
        self.count.saturating_sub(self.taken)
    }

    #[inline(always)]
    fn read<S: DeserializeSeed<'a>>(&mut self, kind: ValueKind, seed: S) -> Read<S::Value> {
        let value = self.input.value(
            kind,
            self.depth,
            #[inline(always)]
            |value| seed.deserialize(value),
        );
        self.taken = if value.is_ok() { self.taken + 1 } else { self.count + 1 };
        value
    }

    #[inline(always)]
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
    contents: ContentsReader<'i, 'a>,
    /// Of the elements or the keys.
    kinds: KindReader<'a>,
    value_kinds: KindReader<'a>,
}

impl<'i, 'a> ListReader<'i, 'a> {
    #[inline(always)]
    pub(super) fn visit_seq<V: Visitor<'a>>(
        input: &'i mut BatchInput<'a>,
        depth: u32,
        visitor: V,
    ) -> Read<V::Value> {
        let (count, kinds) = input.list_header()?;
        let contents = ContentsReader { input, depth, count, taken: 0 };
        let mut reader = ListReader { contents, kinds, value_kinds: kinds };
        let value = visitor.visit_seq(&mut reader)?;
        reader.contents.end().map(|()| value)
    }

    #[inline(always)]
    pub(super) fn visit_map<V: Visitor<'a>>(
        input: &'i mut BatchInput<'a>,
        depth: u32,
        visitor: V,
    ) -> Read<V::Value> {
        let (length, kinds) = input.list_header()?;
        let value_kinds = input.take(KindReader::read)?;
        let contents = ContentsReader { input, depth, count: 2 * length, taken: 0 };
        let mut reader = ListReader { contents, kinds, value_kinds };
        let value = visitor.visit_map(&mut reader)?;
        reader.contents.end().map(|()| value)
    }
}

impl<'a> de::SeqAccess<'a> for &mut ListReader<'_, 'a> {
    type Error = ValueError;

    /// Serde's own version of this is often not inlined.
    #[inline(always)]
    fn next_element<T: Deserialize<'a>>(&mut self) -> Read<Option<T>> {
        self.next_element_seed(PhantomData)
    }

    #[inline(always)]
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

    #[inline(always)]
    fn size_hint(&self) -> Option<usize> {
        Some(self.contents.remaining())
    }
}

impl<'a> de::MapAccess<'a> for ListReader<'_, 'a> {
    type Error = ValueError;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let index = self.contents.taken;
        if index >= self.contents.count {
            return Ok(None);
        }
        let key = self.contents.read(self.kinds.next(), seed);
        key.map(Some).map_err(|error| error.in_element(index / 2))
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<S::Value> {
        let index = self.contents.taken;
        self.contents
            .read(self.value_kinds.next(), seed)
            .map_err(|error| error.in_element(index / 2))
    }

    #[inline(always)]
    fn size_hint(&self) -> Option<usize> {
        Some(self.contents.remaining() / 2)
    }
}

/// A struct or a tuple.
pub(super) struct ShapeReader<'i, 'a> {
    contents: ContentsReader<'i, 'a>,
    shape: &'a WrittenShape<'a>,
    kinds: &'a [ValueKind],
    /// How many of a struct's parts have been passed, if it is read as a map.
    parts_passed: usize,
    /// If it is not empty, the fields are shown under these names.
    names: &'static [&'static str],
}

impl<'i, 'a> ShapeReader<'i, 'a> {
    #[inline(always)]
    pub(super) fn new(
        input: &'i mut BatchInput<'a>,
        depth: u32,
        shape: &'a WrittenShape<'a>,
    ) -> Read<Self> {
        if shape.kinds.is_empty() {
            input.array::<1>()?;
        }
        let contents = ContentsReader { input, depth, count: shape.kinds.len(), taken: 0 };
        Ok(ShapeReader { contents, shape, kinds: &shape.kinds, parts_passed: 0, names: &[] })
    }

    #[inline(always)]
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
}

/// Adds the name or the position of a shape's value number `index` to `error`.
#[cold]
fn locate(error: ValueError, shape: &WrittenShape<'_>, index: usize) -> ValueError {
    let mut written = shape.parts.iter().filter(|part| part.kind != ValueKind::ABSENT);
    match written.nth(index) {
        Some(field) if shape.category == ShapeCategory::Struct => error.in_field(field.name),
        _ => error.in_element(index),
    }
}

impl<'a> de::SeqAccess<'a> for &mut ShapeReader<'_, 'a> {
    type Error = ValueError;

    /// Serde's own version of this is often not inlined.
    #[inline(always)]
    fn next_element<T: Deserialize<'a>>(&mut self) -> Read<Option<T>> {
        self.next_element_seed(PhantomData)
    }

    #[inline(always)]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        let (shape, index) = (self.shape, self.contents.taken);
        let Some(&kind) = self.kinds.get(index) else { return Ok(None) };
        self.contents.read(kind, seed).map(Some).map_err(|error| locate(error, shape, index))
    }

    /// Nothing has checked a shape against the data, so a large count is not passed on.
    fn size_hint(&self) -> Option<usize> {
        Some(self.contents.remaining()).filter(|&count| count <= LONGEST_RUN)
    }
}

impl<'a> de::MapAccess<'a> for ShapeReader<'_, 'a> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        while let Some(part) = self.shape.parts.get(self.parts_passed) {
            let name = self.names.get(self.parts_passed).copied().unwrap_or(part.name);
            self.parts_passed += 1;
            if part.kind != ValueKind::ABSENT {
                return seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some);
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Read<S::Value> {
        let value = de::SeqAccess::next_element_seed(&mut &mut *self, seed)?;
        value.ok_or_else(|| de::Error::custom("a value was read without a key"))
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
        input: &mut BatchInput<'a>,
        depth: u32,
        visitor: V,
    ) -> Read<V::Value> {
        let variant = input.variant()?;
        if variant.kind == ValueKind::ABSENT {
            return visitor.visit_borrowed_str(variant.name);
        }
        let mut entry =
            VariantAsMap { contents: ContentsReader { input, depth, count: 1, taken: 0 }, variant };
        let value = visitor.visit_map(&mut entry)?;
        entry.contents.end().map(|()| value)
    }
}

impl<'a> de::EnumAccess<'a> for VariantReader<'_, 'a> {
    type Error = ValueError;
    type Variant = Self;

    #[inline(always)]
    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Read<(S::Value, Self)> {
        Ok((seed.deserialize(VariantIdentifier { name: self.name, index: self.index })?, self))
    }
}

impl<'a> de::VariantAccess<'a> for VariantReader<'_, 'a> {
    type Error = ValueError;

    #[inline(always)]
    fn unit_variant(self) -> Read<()> {
        <()>::deserialize(self.content).map_err(|error| error.in_variant(self.name))
    }

    #[inline(always)]
    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Read<S::Value> {
        seed.deserialize(self.content).map_err(|error| error.in_variant(self.name))
    }

    #[inline(always)]
    fn tuple_variant<V: Visitor<'a>>(self, length: usize, visitor: V) -> Read<V::Value> {
        let content = self.content.deserialize_tuple_struct("", length, visitor);
        content.map_err(|error| error.in_variant(self.name))
    }

    #[inline(always)]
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

    #[inline(always)]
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
    contents: ContentsReader<'i, 'a>,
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
