//! The encoding of puts and gets: one word each, and a second for a long one.
//!
//! A word holds a kind in its lowest 2 bits, a length in the next 16, and an offset in the other 46.
//! An area is named only when it differs from the last record's.

use super::areas::Areas;
use crate::common::span::Span;

/// From this many bytes on, a put or a get travels alone, straight between the two memories.
pub(super) const LONG: usize = 32 << 10;
/// No put or get reaches past this offset.
pub(super) const MAX_EXTENT: u64 = 1 << 46;

const SELECT: u64 = 0;
const SHORT: u64 = 1;
const LONG_GET: u64 = 2;
const LONG_PUT: u64 = 3;
const MAX_SHORT: usize = 0xffff;
const WORD: usize = 8;

#[inline]
fn word(kind: u64, offset: usize, length: usize) -> [u8; WORD] {
    (kind | (length as u64) << 2 | (offset as u64) << 18).to_le_bytes()
}

/// The records for one rank.
pub(super) struct Records {
    pub(super) bytes: Vec<u8>,
    area: usize,
    /// The position of the last record, if a put that starts at `run_end` can be merged into it.
    run: usize,
    run_start: usize,
    run_end: usize,
}

impl Default for Records {
    fn default() -> Records {
        Records { bytes: Vec::new(), area: usize::MAX, run: 0, run_start: 0, run_end: usize::MAX }
    }
}

impl Records {
    pub(super) fn clear(&mut self) {
        let mut bytes = std::mem::take(&mut self.bytes);
        recycle(&mut bytes);
        *self = Records { bytes, ..Records::default() };
    }

    #[inline]
    fn select(&mut self, area: usize) {
        if self.area != area {
            self.area = area;
            self.run_end = usize::MAX;
            self.bytes.extend_from_slice(&word(SELECT, area, 0));
        }
    }

    /// A short put, followed by its data.
    #[inline]
    pub(super) fn push_data(&mut self, area: usize, offset: usize, data: &[u8]) {
        self.select(area);
        let end = offset + data.len();
        if offset == self.run_end && end - self.run_start <= MAX_SHORT {
            self.bytes[self.run..self.run + WORD].copy_from_slice(&word(
                SHORT,
                self.run_start,
                end - self.run_start,
            ));
        } else {
            self.run = self.bytes.len();
            self.run_start = offset;
            self.bytes.extend_from_slice(&word(SHORT, offset, data.len()));
        }
        self.run_end = end;
        self.bytes.extend_from_slice(data);
    }

    /// The same in the area that was named last, if there is room for it.
    #[inline(always)]
    pub(super) fn try_push_data<const N: usize>(&mut self, offset: usize, data: [u8; N]) -> bool {
        let (position, end) = (self.bytes.len(), offset + N);
        if offset == self.run_end && end - self.run_start <= MAX_SHORT {
            if !append_in_place(&mut self.bytes, &data) {
                return false;
            }
            // The header is always there. Indexing would add a call, for the panic.
            if let Some(header) = self.bytes.get_mut(self.run..).and_then(<[u8]>::first_chunk_mut) {
                *header = (u64::from_le_bytes(*header) + ((N as u64) << 2)).to_le_bytes();
            }
        } else {
            let mut record = [0; 2 * WORD];
            record[..WORD].copy_from_slice(&word(SHORT, offset, N));
            record[WORD..][..N].copy_from_slice(&data);
            if !append_in_place(&mut self.bytes, &record[..WORD + N]) {
                return false;
            }
            self.run = position;
            self.run_start = offset;
        }
        self.run_end = end;
        true
    }

    #[inline]
    pub(super) fn push_get(&mut self, area: usize, offset: usize, length: usize) {
        if length >= LONG {
            return self.push_long(LONG_GET, area, offset, length);
        }
        self.select(area);
        self.bytes.extend_from_slice(&word(SHORT, offset, length));
    }

    /// A put whose data travels in a message of its own.
    pub(super) fn push_long_put(&mut self, area: usize, offset: usize, length: usize) {
        self.push_long(LONG_PUT, area, offset, length);
    }

    fn push_long(&mut self, kind: u64, area: usize, offset: usize, length: usize) {
        self.select(area);
        self.run_end = usize::MAX;
        self.bytes.extend_from_slice(&word(kind, offset, 0));
        self.bytes.extend_from_slice(&(length as u64).to_le_bytes());
    }
}

/// Appends `bytes` unless `buffer` would have to grow, which leaves no call in the compiled code.
#[inline(always)]
pub(super) fn append_in_place(buffer: &mut Vec<u8>, bytes: &[u8]) -> bool {
    let has_room = buffer.capacity() - buffer.len() >= bytes.len();
    if has_room {
        buffer.extend_from_slice(bytes);
    }
    has_room
}

/// Empties `buffer` for the next superstep, keeping its memory unless that was mostly unused.
pub(super) fn recycle(buffer: &mut Vec<u8>) {
    let used = buffer.len();
    buffer.clear();
    if buffer.capacity() > (4 * used).max(256 << 10) {
        buffer.shrink_to(used);
    }
}

/// A record, resolved to the memory that it names on this rank.
pub(super) enum ResolvedRecord<'a> {
    /// With its data, if it is a put.
    Short(Span, &'a [u8]),
    LongGet(Span),
    LongPut(Span),
}

/// A record that is cut short, or names memory outside every area.
pub(super) struct OutOfBounds;

/// Calls `visit` for each record. `with_data` says that they are puts.
#[inline]
pub(super) fn walk<'a>(
    mut bytes: &'a [u8],
    with_data: bool,
    areas: &Areas,
    mut visit: impl FnMut(ResolvedRecord<'a>),
) -> Result<(), OutOfBounds> {
    fn take_word(bytes: &mut &[u8]) -> Result<u64, OutOfBounds> {
        let (word, rest) = bytes.split_first_chunk().ok_or(OutOfBounds)?;
        *bytes = rest;
        Ok(u64::from_le_bytes(*word))
    }
    let mut area = None;
    while !bytes.is_empty() {
        let word = take_word(&mut bytes)?;
        let (offset, length) = ((word >> 18) as usize, (word >> 2) as usize & MAX_SHORT);
        let part = |area: Option<Span>, length| {
            area.and_then(|area| area.part(offset, length)).ok_or(OutOfBounds)
        };
        match word & 3 {
            SELECT => area = areas.span_at(offset),
            SHORT => {
                let data =
                    bytes.split_off(..if with_data { length } else { 0 }).ok_or(OutOfBounds)?;
                visit(ResolvedRecord::Short(part(area, length)?, data));
            }
            LONG_GET => {
                visit(ResolvedRecord::LongGet(part(area, take_word(&mut bytes)? as usize)?))
            }
            _ => visit(ResolvedRecord::LongPut(part(area, take_word(&mut bytes)? as usize)?)),
        }
    }
    Ok(())
}

/// The bytes that the records move.
pub(super) fn volume(mut bytes: &[u8], with_data: bool) -> u64 {
    let mut total = 0u64;
    while let Some((word, rest)) = bytes.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        let (length, skipped) = match (word & 3, (word >> 2) as usize & MAX_SHORT) {
            (SELECT, _) => (0, 0),
            (LONG_PUT, _) if !with_data => (0, WORD),
            (SHORT, length) => (length as u64, if with_data { length } else { 0 }),
            _ => (rest.first_chunk().map_or(0, |length| u64::from_le_bytes(*length)), WORD),
        };
        total = total.saturating_add(length);
        bytes = rest.get(skipped..).unwrap_or_default();
    }
    total
}
