//! The shapes of a batch as the decoder sees them, and how their names match those of its type.

use std::cell::Cell;

use super::error::ValueError;
use super::kind::Kind;
use super::shapes::{Category, ShapePart};
use super::varint;

pub(super) struct Schema<'a>(Vec<WrittenShape<'a>>);

pub(super) struct WrittenShape<'a> {
    pub(super) category: Category,
    /// The `number` of a struct's field is 1, or 0 if it was skipped.
    pub(super) parts: Vec<ShapePart<'a>>,
    /// How many values a struct or a tuple of this shape holds.
    pub(super) values: usize,
    /// The last arguments and result of `is_in_order`.
    last_match: Cell<Option<(&'static [&'static str], bool)>>,
}

impl<'a> Schema<'a> {
    pub(super) fn read(mut table: &'a [u8]) -> Option<Schema<'a>> {
        let mut shapes = Vec::new();
        while let Some(&category) = table.split_off_first() {
            shapes
                .push(WrittenShape::read(*Category::ALL.get(usize::from(category))?, &mut table)?);
        }
        Some(Schema(shapes))
    }

    #[inline]
    pub(super) fn shape(&self, kind: Kind) -> Option<&WrittenShape<'a>> {
        self.0.get(kind.shape_index())
    }
}

impl<'a> WrittenShape<'a> {
    fn read(category: Category, table: &mut &'a [u8]) -> Option<WrittenShape<'a>> {
        let (mut parts, mut values) = (Vec::new(), 0usize);
        for _ in 0..varint::read(table)? {
            let kind = Kind::read(table)?;
            let is_absent = kind.unmarked() == Kind::ABSENT;
            let name = match category {
                Category::Tuple if is_absent => return None,
                Category::Tuple => "",
                _ => str::from_utf8(varint::read_bytes(table)?).ok()?,
            };
            let number = match category {
                Category::Struct => usize::from(!is_absent),
                _ => varint::read_length(table)?,
            };
            values = values.checked_add(number)?;
            parts.push(ShapePart { name, number, kind });
        }
        Some(WrittenShape { category, parts, values, last_match: Cell::new(None) })
    }

    /// Whether this struct has just the `expected` fields, in that order. If not, they are matched
    /// by name.
    #[inline]
    pub(super) fn is_in_order(
        &self,
        expected: &'static [&'static str],
    ) -> Result<bool, ValueError> {
        match self.last_match.get() {
            Some((last, is_in_order)) if std::ptr::eq(last, expected) => Ok(is_in_order),
            _ => self.compare_fields(expected),
        }
    }

    #[cold]
    fn compare_fields(&self, expected: &'static [&'static str]) -> Result<bool, ValueError> {
        let pairs = self.parts.iter().map(|part| part.name).zip(expected.iter().copied());
        let mut different = pairs.filter(|&(written, read)| !is_same_name(written, read, expected));
        let is_in_order = self.parts.len() == expected.len()
            && match different.clone().next() {
                None => true,
                Some((written, read)) => {
                    // Nothing tells one field with two names from two fields that are each skipped
                    // on one side, and a wrong guess would lose or misplace a value.
                    let is_written = |name| self.parts.iter().any(|part| part.name == name);
                    if different
                        .all(|(written, read)| !expected.contains(&written) && !is_written(read))
                    {
                        return Err(ValueError::ambiguous_field(written, read));
                    }
                    false
                }
            };
        self.last_match.set(Some((expected, is_in_order)));
        Ok(is_in_order)
    }
}

/// Whether a field or a variant that was `written` is the one that is `read` at its position. Their
/// case may differ, as `rename_all` on one side makes it, unless another of `expected` has that name.
#[inline]
pub(super) fn is_same_name(written: &str, read: &str, expected: &[&str]) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    written == read || (letters(written).eq(letters(read)) && !expected.contains(&written))
}
