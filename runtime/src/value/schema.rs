//! The shapes of a batch as the decoder sees them, and how their names match those of its type.

use std::cell::Cell;

use super::error::ValueError;
use super::kind::ValueKind;
use super::shapes::{LONGEST_RUN, ShapeCategory, ShapePart};
use super::varint;

#[derive(Default)]
pub(super) struct Schema<'a>(Vec<WrittenShape<'a>>);

pub(super) struct WrittenShape<'a> {
    pub(super) category: ShapeCategory,
    pub(super) parts: Vec<ShapePart<'a>>,
    /// The kind of each value that a struct or a tuple of this shape holds. A skipped field has none.
    pub(super) kinds: Vec<ValueKind>,
    /// The last arguments and result of `is_in_order`.
    last_match: Cell<Option<(&'static [&'static str], bool)>>,
}

impl<'a> Schema<'a> {
    pub(super) fn read(mut table: &'a [u8]) -> Option<Schema<'a>> {
        let mut shapes = Vec::new();
        while let Some(&category) = table.split_off_first() {
            shapes.push(WrittenShape::read(
                *ShapeCategory::ALL.get(usize::from(category))?,
                &mut table,
            )?);
        }
        Some(Schema(shapes))
    }

    #[inline]
    pub(super) fn shape(&self, kind: ValueKind) -> Option<&WrittenShape<'a>> {
        self.0.get(kind.shape_index())
    }
}

impl<'a> WrittenShape<'a> {
    fn read(category: ShapeCategory, table: &mut &'a [u8]) -> Option<WrittenShape<'a>> {
        let (mut parts, mut kinds) = (Vec::new(), Vec::new());
        for _ in 0..varint::read(table)? {
            let kind = ValueKind::read(table)?;
            let is_absent = kind.unmarked() == ValueKind::ABSENT;
            let name = match category {
                ShapeCategory::Tuple if is_absent => return None,
                ShapeCategory::Tuple => "",
                _ => str::from_utf8(varint::read_bytes(table)?).ok()?,
            };
            let number = match category {
                ShapeCategory::Struct => 0,
                _ => varint::read_length(table)?,
            };
            match category {
                ShapeCategory::Struct if !is_absent => kinds.push(kind),
                ShapeCategory::Tuple if number > LONGEST_RUN => return None,
                ShapeCategory::Tuple => kinds.resize(kinds.len() + number, kind),
                _ => {}
            }
            parts.push(ShapePart { name, number, kind });
        }
        Some(WrittenShape { category, parts, kinds, last_match: Cell::new(None) })
    }

    /// Whether [`is_in_order`](Self::is_in_order) has last found these `fields`, and none is skipped.
    #[inline(always)]
    pub(super) fn is_known_to_hold_just(&self, fields: &'static [&'static str]) -> bool {
        self.kinds.len() == fields.len()
            && matches!(self.last_match.get(), Some((last, true)) if std::ptr::eq(last, fields))
    }

    /// Whether this struct has just the `expected` fields, in that order. If not, they are matched
    /// by name.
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
    written == read || differ_only_in_case(written, read) && !expected.contains(&written)
}

#[cold]
fn differ_only_in_case(left: &str, right: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(left).eq(letters(right))
}
