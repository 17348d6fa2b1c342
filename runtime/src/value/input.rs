//! The data of a batch as it is read.

use serde::de::{Deserialize, IgnoredAny};

use super::deserializer::Deserializer;
use super::error::ValueError;
use super::kind::{KindReader, ValueKind};
use super::schema::{Schema, WrittenShape};
use super::shapes::{ShapeCategory, ShapePart};
use super::varint;

pub(super) type Read<T> = Result<T, ValueError>;

#[derive(Clone, Copy)]
pub(super) struct ReadPosition<'a> {
    pub(super) rest: &'a [u8],
    /// How many more elements the sequences and maps may claim to have. Each element starts at a
    /// byte of its own, so a larger total is a lie, for which a visitor might allocate.
    elements_left: usize,
}

pub(super) struct BatchInput<'a> {
    pub(super) position: ReadPosition<'a>,
    schema: &'a Schema<'a>,
    /// Whether the current value is within a [`Readable`](super::Readable).
    pub(super) is_readable: bool,
    /// Whether a struct is shown to its visitor as a map even if its fields are in order.
    pub(super) structs_as_maps: bool,
}

impl<'a> BatchInput<'a> {
    pub(super) fn new(data: &'a [u8], schema: &'a Schema<'a>) -> BatchInput<'a> {
        let position = ReadPosition { rest: data, elements_left: data.len() };
        BatchInput { position, schema, is_readable: false, structs_as_maps: false }
    }

    /// Lets `deserialize` read the next value. If it returns a result without having read all of
    /// the value, as one does that replaces an error by a default, the value is skipped.
    #[inline(always)]
    pub(super) fn value<T>(
        &mut self,
        kind: ValueKind,
        depth: u32,
        deserialize: impl FnOnce(Deserializer<'_, 'a>) -> Read<T>,
    ) -> Read<T> {
        let (start, mut is_read) = (self.position, false);
        let value = deserialize(Deserializer::new(self, kind, depth, &mut is_read))?;
        if !is_read {
            self.position = start;
            self.skip(kind, depth)?;
        }
        Ok(value)
    }

    #[cold]
    fn skip(&mut self, kind: ValueKind, depth: u32) -> Read<()> {
        IgnoredAny::deserialize(Deserializer::new(self, kind, depth, &mut false)).map(drop)
    }

    #[inline(always)]
    pub(super) fn take<T>(&mut self, read: impl FnOnce(&mut &'a [u8]) -> Option<T>) -> Read<T> {
        read(&mut self.position.rest).ok_or_else(ValueError::malformed)
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        self.take(|rest| rest.split_off(..N)?.try_into().ok())
    }

    #[inline(always)]
    pub(super) fn bool(&mut self) -> Read<bool> {
        self.take(|rest| rest.split_off_first().filter(|&&byte| byte < 2).map(|&byte| byte == 1))
    }

    #[inline(always)]
    pub(super) fn unsigned<T: TryFrom<u64>>(&mut self) -> Read<T> {
        self.take(|rest| varint::read(rest)?.try_into().ok())
    }

    #[inline(always)]
    pub(super) fn signed<T: TryFrom<i64>>(&mut self) -> Read<T> {
        let zigzag: u64 = self.unsigned()?;
        let number = (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64);
        number.try_into().map_err(|_| ValueError::malformed())
    }

    pub(super) fn i128(&mut self) -> Read<i128> {
        let zigzag = self.take(varint::read_wide)?;
        Ok((zigzag >> 1) as i128 ^ -((zigzag & 1) as i128))
    }

    #[inline(always)]
    pub(super) fn char(&mut self) -> Read<char> {
        char::from_u32(self.unsigned()?).ok_or_else(ValueError::malformed)
    }

    #[inline(always)]
    pub(super) fn str(&mut self) -> Read<&'a str> {
        self.take(|rest| str::from_utf8(varint::read_bytes(rest)?).ok())
    }

    /// The length of a sequence or a map, and the kinds of its elements or keys.
    #[inline(always)]
    pub(super) fn list_header(&mut self) -> Read<(usize, KindReader<'a>)> {
        let length = self.take(varint::read_length)?;
        let left = self.position.elements_left.checked_sub(length);
        self.position.elements_left = left.ok_or_else(ValueError::malformed)?;
        Ok((length, self.take(KindReader::read)?))
    }

    /// The name and the index of a variant, and the kind of its content.
    #[inline(always)]
    pub(super) fn variant(&mut self) -> Read<ShapePart<'a>> {
        let kind = self.take(ValueKind::read)?;
        match self.shape(kind, ShapeCategory::Variant).map(|shape| &shape.parts[..]) {
            Some(&[variant]) => Ok(variant),
            _ => Err(ValueError::malformed()),
        }
    }

    #[inline(always)]
    pub(super) fn shape(
        &self,
        kind: ValueKind,
        category: ShapeCategory,
    ) -> Option<&'a WrittenShape<'a>> {
        self.schema.shape(kind).filter(|shape| shape.category == category)
    }
}
