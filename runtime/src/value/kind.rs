//! What kind of data a value is, and lists of such kinds.

use super::varint;

/// A built-in kind or the number of a shape, doubled. The lowest bit marks a *binary form*: the
/// value's type asked whether the format is human-readable, and was told that it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct ValueKind(u32);

impl ValueKind {
    /// No data: the content of `None` and of a unit variant, or a field that was skipped.
    pub(super) const ABSENT: ValueKind = ValueKind(0);
    /// In place of a list's one kind, says that each element's follows.
    const MIXED: ValueKind = ValueKind(2);
    pub(super) const UNIT: ValueKind = ValueKind(4);
    pub(super) const BOOL: ValueKind = ValueKind(6);
    pub(super) const U8: ValueKind = ValueKind(8);
    pub(super) const U16: ValueKind = ValueKind(10);
    pub(super) const U32: ValueKind = ValueKind(12);
    pub(super) const U64: ValueKind = ValueKind(14);
    pub(super) const U128: ValueKind = ValueKind(16);
    pub(super) const I8: ValueKind = ValueKind(18);
    pub(super) const I16: ValueKind = ValueKind(20);
    pub(super) const I32: ValueKind = ValueKind(22);
    pub(super) const I64: ValueKind = ValueKind(24);
    pub(super) const I128: ValueKind = ValueKind(26);
    pub(super) const F32: ValueKind = ValueKind(28);
    pub(super) const F64: ValueKind = ValueKind(30);
    pub(super) const CHAR: ValueKind = ValueKind(32);
    pub(super) const STR: ValueKind = ValueKind(34);
    pub(super) const BYTES: ValueKind = ValueKind(36);
    pub(super) const OPTION: ValueKind = ValueKind(38);
    pub(super) const ENUM: ValueKind = ValueKind(40);
    pub(super) const SEQUENCE: ValueKind = ValueKind(42);
    pub(super) const MAP: ValueKind = ValueKind(44);
    const FIRST_SHAPE: u32 = 46;

    pub(super) fn of_shape(index: usize) -> ValueKind {
        let kind = u32::try_from(2 * index + ValueKind::FIRST_SHAPE as usize);
        ValueKind(kind.expect("a batch has fewer than two billion shapes"))
    }

    /// For a built-in kind, it is past the end of any table.
    #[inline]
    pub(super) fn shape_index(self) -> usize {
        (self.0 as usize).wrapping_sub(ValueKind::FIRST_SHAPE as usize) / 2
    }

    #[inline]
    pub(super) fn marked(self, is_binary_form: bool) -> ValueKind {
        ValueKind(self.0 | u32::from(is_binary_form))
    }

    #[inline]
    pub(super) fn unmarked(self) -> ValueKind {
        ValueKind(self.0 & !1)
    }

    /// Its encoding, if that is one byte.
    #[inline]
    pub(super) fn as_byte(self) -> Option<u8> {
        (self.0 < 0x80).then_some(self.0 as u8)
    }

    pub(super) fn write(self, output: &mut Vec<u8>) {
        varint::write(output, self.0.into());
    }

    #[inline(always)]
    pub(super) fn read(input: &mut &[u8]) -> Option<ValueKind> {
        varint::read(input)?.try_into().ok().map(ValueKind)
    }
}

/// Collects the kinds of a list's elements. It allocates only if they differ.
pub(super) struct KindList {
    count: usize,
    /// The kind of all elements so far, or `MIXED`.
    common: ValueKind,
    each: Vec<u8>,
}

impl Default for KindList {
    #[inline]
    fn default() -> KindList {
        KindList { count: 0, common: ValueKind::ABSENT, each: Vec::new() }
    }
}

impl KindList {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub(super) fn push(&mut self, kind: ValueKind) {
        if kind != self.common {
            if self.count == 0 {
                self.common = kind;
            } else {
                // Passed by value, so that a loop over equal kinds keeps this list in registers.
                self.each =
                    push_mixed(std::mem::take(&mut self.each), self.common, self.count, kind);
                self.common = ValueKind::MIXED;
            }
        }
        self.count += 1;
    }

    /// Its encoding, if that is one byte.
    #[inline]
    pub(super) fn as_byte(&self) -> Option<u8> {
        if self.common == ValueKind::MIXED { None } else { self.common.as_byte() }
    }

    pub(super) fn write(self, output: &mut Vec<u8>) {
        self.common.write(output);
        if self.common == ValueKind::MIXED {
            varint::write_bytes(output, &self.each);
        }
    }
}

#[inline(never)]
fn push_mixed(mut each: Vec<u8>, common: ValueKind, count: usize, kind: ValueKind) -> Vec<u8> {
    if common != ValueKind::MIXED {
        for _ in 0..count {
            common.write(&mut each);
        }
    }
    kind.write(&mut each);
    each
}

/// Reads what a [`KindList`] has written.
#[derive(Clone, Copy)]
pub(super) struct KindReader<'a> {
    common: ValueKind,
    each: &'a [u8],
}

impl<'a> KindReader<'a> {
    #[inline]
    pub(super) fn read(input: &mut &'a [u8]) -> Option<KindReader<'a>> {
        let common = ValueKind::read(input)?;
        let each = if common == ValueKind::MIXED { varint::read_bytes(input)? } else { &[] };
        Some(KindReader { common, each })
    }

    pub(super) fn are_all(&self, kind: ValueKind) -> bool {
        self.common == kind
    }

    /// If the list is cut short, this is `MIXED`, which no value has.
    #[inline(always)]
    pub(super) fn next(&mut self) -> ValueKind {
        if self.common != ValueKind::MIXED {
            return self.common;
        }
        // Read from a copy, so that a loop over equal kinds keeps this reader in registers.
        let mut each = self.each;
        let kind = ValueKind::read(&mut each).unwrap_or(ValueKind::MIXED);
        self.each = each;
        kind
    }
}
