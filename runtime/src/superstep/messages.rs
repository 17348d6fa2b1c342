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
pub(super) struct MessageBuffer {
    pub(super) bytes: Vec<u8>,
    /// The queue and the length of the last run.
    kind: (u32, usize),
    /// Where its payloads start; 0 if there is none.
    start: usize,
}

impl MessageBuffer {
    pub(super) fn clear(&mut self) {
        recycle(&mut self.bytes);
        self.kind = (0, 0);
        self.start = 0;
    }

    /// Adds the message that is made of `parts`, which have `length` bytes in all.
    #[inline]
    pub(super) fn push(&mut self, queue: u32, length: u32, parts: &[&[u8]]) {
        if !self.continues(queue, length as usize) {
            self.begin_run(queue, length);
        }
        for part in parts {
            self.bytes.extend_from_slice(part);
        }
    }

    /// Adds `payload` if that takes nothing but the copy.
    #[inline(always)]
    pub(super) fn try_push<const N: usize>(&mut self, queue: u32, payload: [u8; N]) -> bool {
        self.continues(queue, N) && append_in_place(&mut self.bytes, &payload)
    }

    #[inline(always)]
    fn continues(&self, queue: u32, length: usize) -> bool {
        self.kind == (queue, length) && length > 0 && self.bytes.len() - self.start < LONGEST_RUN
    }

    fn begin_run(&mut self, queue: u32, length: u32) {
        if self.start > 0 {
            let count = (self.bytes.len() - self.start).checked_div(self.kind.1).unwrap_or(1);
            self.bytes[self.start - 4..self.start].copy_from_slice(&(count as u32).to_le_bytes());
        }
        self.bytes.extend_from_slice([queue, length, 0].map(u32::to_le_bytes).as_flattened());
        self.kind = (queue, length as usize);
        self.start = self.bytes.len();
    }
}

/// The queue, the length and the payloads of the run at `offset`, unless it is cut short.
fn run_at(messages: &[u8], offset: usize) -> Option<(u32, usize, Range<usize>)> {
    let mut prefix = messages.get(offset..)?.get(..PREFIX)?;
    let (queue, length, count) =
        (prefix.get_u32_le(), prefix.get_u32_le() as usize, prefix.get_u32_le());
    let (start, rest) = (offset + PREFIX, messages.len() - offset - PREFIX);
    let bytes = if count == 0 { rest } else { length.checked_mul(count as usize)? };
    let is_whole = length <= bytes && bytes <= rest && bytes.is_multiple_of(length);
    is_whole.then_some((queue, length, start..start + bytes))
}

/// How many bytes of a message are the program's own, and not a header of the face's.
pub(super) type MessageVolume = fn(&[u8]) -> usize;

/// The program's own bytes in all of `messages`.
pub(super) fn volume(messages: &[u8], of_message: MessageVolume) -> u64 {
    let (mut offset, mut total) = (0, 0);
    while let Some((_, length, payloads)) = run_at(messages, offset) {
        offset = payloads.end;
        total += messages[payloads].chunks(length.max(1)).map(of_message).sum::<usize>();
    }
    total as u64
}

/// A place among the messages of one superstep. The default is before the first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    /// Which of the inbox's sources.
    index: usize,
    offset: usize,
    /// Of the run of the last message.
    end: usize,
    length: usize,
    queue: u32,
}

impl Cursor {
    /// Moves past `count` of the messages in [`rest_of_run`](super::engine::Supersteps::rest_of_run).
    pub fn skip(&mut self, count: usize) {
        self.offset = self.end.min(self.offset + count * self.length);
    }
}

/// The messages that the last sync delivered, by source rank.
#[derive(Default)]
pub(super) struct Inbox(pub(super) Vec<(usize, Bytes)>);

impl Inbox {
    /// The source, the queue and the payload of the message at `cursor`, which moves past it.
    #[inline]
    pub(super) fn next(&self, cursor: &mut Cursor) -> Option<(usize, u32, &[u8])> {
        if cursor.offset == cursor.end {
            self.enter_run(cursor)?;
        }
        let (source, messages) = self.0.get(cursor.index)?;
        let payload = messages.get(cursor.offset..cursor.offset + cursor.length)?;
        cursor.offset += cursor.length;
        Some((*source, cursor.queue, payload))
    }

    pub(super) fn rest_of_run(&self, cursor: &Cursor) -> &[u8] {
        self.0.get(cursor.index).map_or(&[], |(_, messages)| &messages[cursor.offset..cursor.end])
    }

    fn enter_run(&self, cursor: &mut Cursor) -> Option<()> {
        loop {
            if let Some((queue, length, payloads)) =
                run_at(&self.0.get(cursor.index)?.1, cursor.offset)
            {
                *cursor =
                    Cursor { offset: payloads.start, end: payloads.end, length, queue, ..*cursor };
                return Some(());
            }
            *cursor = Cursor { index: cursor.index + 1, ..Cursor::default() };
        }
    }
}
