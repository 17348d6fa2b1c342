//! What kind of data a value is, and lists of such kinds.

use super::varint;

/// A built-in kind or the number of a shape, doubled. The lowest bit marks a *binary form*: the
/// value's type asked whether the format is human-readable, and was told that it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kind(u32);

impl Kind {
    /// No data: the content of `None` and of a unit variant, or a field that was skipped.
    pub(super) const ABSENT: Kind = Kind(0);
    /// In place of a list's one kind, says that each element's follows.
    const MIXED: Kind = Kind(2);
    pub(super) const UNIT: Kind = Kind(4);
    pub(super) const BOOL: Kind = Kind(6);
    pub(super) const U8: Kind = Kind(8);
    pub(super) const U16: Kind = Kind(10);
    pub(super) const U32: Kind = Kind(12);
    pub(super) const U64: Kind = Kind(14);
    pub(super) const U128: Kind = Kind(16);
    pub(super) const I8: Kind = Kind(18);
    pub(super) const I16: Kind = Kind(20);
    pub(super) const I32: Kind = Kind(22);
    pub(super) const I64: Kind = Kind(24);
    pub(super) const I128: Kind = Kind(26);
    pub(super) const F32: Kind = Kind(28);
    pub(super) const F64: Kind = Kind(30);
    pub(super) const CHAR: Kind = Kind(32);
    pub(super) const STR: Kind = Kind(34);
    pub(super) const BYTES: Kind = Kind(36);
    pub(super) const OPTION: Kind = Kind(38);
    pub(super) const ENUM: Kind = Kind(40);
    pub(super) const SEQUENCE: Kind = Kind(42);
    pub(super) const MAP: Kind = Kind(44);
    const FIRST_SHAPE: u32 = 46;

    pub(super) fn of_shape(index: usize) -> Kind {
        let kind = u32::try_from(2 * index + Kind::FIRST_SHAPE as usize);
        Kind(kind.expect("a batch has fewer than two billion shapes"))
    }

    /// For a built-in kind, it is past the end of any table.
    #[inline]
    pub(super) fn shape_index(self) -> usize {
        (self.0 as usize).wrapping_sub(Kind::FIRST_SHAPE as usize) / 2
    }

    #[inline]
    pub(super) fn marked(self, is_binary_form: bool) -> Kind {
        Kind(self.0 | u32::from(is_binary_form))
    }

    #[inline]
    pub(super) fn unmarked(self) -> Kind {
        Kind(self.0 & !1)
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
    pub(super) fn read(input: &mut &[u8]) -> Option<Kind> {
        varint::read(input)?.try_into().ok().map(Kind)
    }
}

/// Collects the kinds of a list's elements. It allocates only if they differ.
pub(super) struct KindList {
    count: usize,
    /// The kind of all elements so far, or `MIXED`.
    common: Kind,
    each: Vec<u8>,
}

impl Default for KindList {
    #[inline]
    fn default() -> KindList {
        KindList { count: 0, common: Kind::ABSENT, each: Vec::new() }
    }
}

impl KindList {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.count
    }

    #[inline]
    pub(super) fn push(&mut self, kind: Kind) {
        if kind != self.common {
            if self.count == 0 {
                self.common = kind;
            } else {
                // Passed by value, so that a loop over equal kinds keeps this list in registers.
                self.each =
                    push_mixed(std::mem::take(&mut self.each), self.common, self.count, kind);
                self.common = Kind::MIXED;
            }
        }
        self.count += 1;
    }

    /// Its encoding, if that is one byte.
    #[inline]
    pub(super) fn as_byte(&self) -> Option<u8> {
        if self.common == Kind::MIXED { None } else { self.common.as_byte() }
    }

    pub(super) fn write(self, output: &mut Vec<u8>) {
        self.common.write(output);
        if self.common == Kind::MIXED {
            varint::write_bytes(output, &self.each);
        }
    }
}

#[inline(never)]
fn push_mixed(mut each: Vec<u8>, common: Kind, count: usize, kind: Kind) -> Vec<u8> {
    if common != Kind::MIXED {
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
    common: Kind,
    each: &'a [u8],
}

impl<'a> KindReader<'a> {
    #[inline]
    pub(super) fn read(input: &mut &'a [u8]) -> Option<KindReader<'a>> {
        let common = Kind::read(input)?;
        let each = if common == Kind::MIXED { varint::read_bytes(input)? } else { &[] };
        Some(KindReader { common, each })
    }

    pub(super) fn are_all(&self, kind: Kind) -> bool {
        self.common == kind
    }

    /// If the list is cut short, this is `MIXED`, which no value has.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Kind {
        if self.common != Kind::MIXED {
            return self.common;
        }
        // Read from a copy, so that a loop over equal kinds keeps this reader in registers.
        let mut each = self.each;
        let kind = Kind::read(&mut each).unwrap_or(Kind::MIXED);
        self.each = each;
        kind
    }
}
