//! The messages of the queues, as bytes.
//!
//! Consecutive messages of one queue and one length form a run: a prefix with the queue, the length
//! and the count, then the payloads. The last run has count 0, and reaches to the end. An empty
//! message is a run of its own, so that every message that is read has taken some bytes to send.

use std::ops::Range;

use bytes::{Buf, Bytes};

use super::records::{append_in_place, recycle};

const PREFIX: usize = 12;
/// The bytes at which a run ends, so that its count fits the prefix.
const LONGEST_RUN: usize = 1 << 31;

/// The messages for one rank.
#[derive(Default)]
pub(super) struct Mail {
    pub(super) bytes: Vec<u8>,
    /// The queue and the length of the last run.
    kind: (u32, usize),
    /// Where its payloads start; 0 if there is none.
    start: usize,
}

impl Mail {
    pub(super) fn clear(&mut self) {
        recycle(&mut self.bytes);
        (self.kind, self.start) = Default::default();
    }

    /// Adds the message that `write` appends. If that is 4 GiB or more, its length comes back.
    #[inline]
    pub(super) fn push(
        &mut self,
        queue: u32,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), usize> {
        let end = self.bytes.len();
        write(&mut self.bytes);
        if self.continues(queue, self.bytes.len() - end) {
            Ok(())
        } else {
            self.begin_run(queue, end)
        }
    }

    /// Adds `payload` if that takes nothing but the copy.
    #[inline(always)]
    pub(super) fn push_quickly<const N: usize>(&mut self, queue: u32, payload: [u8; N]) -> bool {
        self.continues(queue, N) && append_in_place(&mut self.bytes, &payload)
    }

    #[inline(always)]
    fn continues(&self, queue: u32, length: usize) -> bool {
        self.kind == (queue, length) && length > 0 && self.bytes.len() - self.start < LONGEST_RUN
    }

    /// Ends the last run at `end`, and makes a new one of the message that lies behind it.
    fn begin_run(&mut self, queue: u32, end: usize) -> Result<(), usize> {
        let length = self.bytes.len() - end;
        let Ok(short) = u32::try_from(length) else {
            self.bytes.truncate(end);
            return Err(length);
        };
        if self.start > 0 {
            let count = (end - self.start).checked_div(self.kind.1).unwrap_or(1) as u32;
            self.bytes[self.start - 4..self.start].copy_from_slice(&count.to_le_bytes());
        }
        self.bytes.extend_from_slice(&[0; PREFIX]);
        self.bytes.copy_within(end..end + length, end + PREFIX);
        let prefix = [queue, short, 0].map(u32::to_le_bytes);
        self.bytes[end..end + PREFIX].copy_from_slice(prefix.as_flattened());
        (self.kind, self.start) = ((queue, length), end + PREFIX);
        Ok(())
    }
}

/// The queue, the length and the payloads of the run at `offset`, unless it is cut short.
fn run_at(mail: &[u8], offset: usize) -> Option<(u32, usize, Range<usize>)> {
    let mut prefix = mail.get(offset..)?.get(..PREFIX)?;
    let (queue, length, count) =
        (prefix.get_u32_le(), prefix.get_u32_le() as usize, prefix.get_u32_le());
    let (start, rest) = (offset + PREFIX, mail.len() - offset - PREFIX);
    let bytes = if count == 0 { rest } else { length.checked_mul(count as usize)? };
    (length <= bytes && bytes <= rest && bytes.is_multiple_of(length)).then_some((
        queue,
        length,
        start..start + bytes,
    ))
}

/// The bytes of all payloads.
pub(super) fn payload(mail: &[u8]) -> u64 {
    let runs = std::iter::successors(run_at(mail, 0), |(.., payloads)| run_at(mail, payloads.end));
    runs.map(|(.., payloads)| payloads.len() as u64).sum()
}

/// A place among the messages of one superstep. The default is before the first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    parcel: usize,
    offset: usize,
    /// Of the run of the last message.
    end: usize,
    length: usize,
    queue: u32,
}

impl Cursor {
    /// Moves past `count` of the messages that are like the last one.
    pub fn skip(&mut self, count: usize) {
        self.offset = self.end.min(self.offset + count * self.length);
    }

    /// Moves past some of the messages that follow and have the last one's source, queue and
    /// length. Returns how many.
    pub fn skip_alike(&mut self) -> usize {
        let bytes = self.end - std::mem::replace(&mut self.offset, self.end);
        bytes.checked_div(self.length).unwrap_or(0)
    }
}

/// What the last sync delivered, by source rank.
#[derive(Default)]
pub(super) struct Inbox(pub(super) Vec<(usize, Bytes)>);

impl Inbox {
    /// The source, the queue and the payload of the message at `cursor`, which moves past it.
    #[inline]
    pub(super) fn next(&self, cursor: &mut Cursor) -> Option<(usize, u32, &[u8])> {
        if cursor.offset == cursor.end {
            self.enter_run(cursor)?;
        }
        let (source, mail) = self.0.get(cursor.parcel)?;
        let payload = mail.get(cursor.offset..cursor.offset + cursor.length)?;
        cursor.offset += cursor.length;
        Some((*source, cursor.queue, payload))
    }

    /// The rest of the last message's run.
    pub(super) fn alike(&self, cursor: &Cursor) -> &[u8] {
        self.0.get(cursor.parcel).map_or(&[], |(_, mail)| &mail[cursor.offset..cursor.end])
    }

    fn enter_run(&self, cursor: &mut Cursor) -> Option<()> {
        loop {
            if let Some((queue, length, payloads)) =
                run_at(&self.0.get(cursor.parcel)?.1, cursor.offset)
            {
                *cursor =
                    Cursor { offset: payloads.start, end: payloads.end, length, queue, ..*cursor };
                return Some(());
            }
            *cursor = Cursor { parcel: cursor.parcel + 1, ..Cursor::default() };
        }
    }
}
