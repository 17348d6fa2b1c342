//! A byte stream from one process to another, with no lock.
//!
//! The stream moves in pieces. Each has a cell of one cache line, which says how long the piece is
//! and holds its first bytes, so a short message costs one cache miss. The rest is in a circular
//! buffer. A piece exists only once its cell is stamped, so a writer that dies leaves no half of one.
#![allow(unsafe_code)]

use std::io::{IoSlice, IoSliceMut};
use std::sync::atomic::Ordering::{Acquire, Release};

use super::primitives::{
    AtomicU64, Copier, SharedByte, load, prepare_write, prepare_write_all, store,
};

/// A cache line. Pieces start on one, so the writer and the reader never work in the same.
pub(super) const LINE: usize = 64;
pub(super) const IN_CELL: usize = LINE - size_of::<u64>();
/// The most bytes whose lines a writer takes back from the reader ahead of time.
const PREPARED: usize = 512;
/// The reader copies one piece out while the writer copies the next in.
const LONGEST_PIECE: usize = 16 << 10;

#[repr(C, align(64))]
pub(super) struct Cell {
    /// From the top: the piece's number in 32 bits, its bytes here in 8, and those in the buffer.
    pub(super) stamp: AtomicU64,
    pub(super) bytes: [SharedByte; IN_CELL],
}

/// The memory of one stream, which starts as zeros.
#[derive(Clone, Copy)]
pub(super) struct Ring<'a> {
    /// The reader's [`Count`].
    pub(super) consumed: &'a AtomicU64,
    pub(super) cells: &'a [Cell],
    /// A whole number of lines.
    pub(super) buffer: &'a [SharedByte],
}

/// The pieces, and the bytes of the buffer, that one end has passed. Both wrap round.
#[derive(Clone, Copy, Default)]
struct Count {
    pieces: u32,
    bytes: u32,
}

/// Where one end stands.
#[derive(Clone, Copy, Default)]
struct Position {
    count: Count,
    cell: usize,
    offset: usize,
}

impl Position {
    #[inline]
    fn next_number(&self) -> u32 {
        self.count.pieces.wrapping_add(1)
    }

    #[inline]
    fn pass_piece(&mut self, ring: Ring<'_>, in_buffer: usize) {
        let taken = in_buffer.next_multiple_of(LINE);
        self.count.pieces = self.next_number();
        self.count.bytes = self.count.bytes.wrapping_add(taken as u32);
        self.cell = if self.cell + 1 == ring.cells.len() { 0 } else { self.cell + 1 };
        self.offset =
            if self.offset + taken == ring.buffer.len() { 0 } else { self.offset + taken };
    }
}

#[derive(Default)]
pub(super) struct Writer {
    position: Position,
    /// As last seen. Looking costs a cache miss, so it is done only when room seems short.
    consumed: Count,
    copier: Copier,
}

impl Writer {
    #[inline]
    fn free_cells(&self, ring: Ring<'_>) -> usize {
        ring.cells.len() - self.position.count.pieces.wrapping_sub(self.consumed.pieces) as usize
    }

    #[inline]
    fn free_bytes(&self, ring: Ring<'_>) -> usize {
        ring.buffer.len() - self.position.count.bytes.wrapping_sub(self.consumed.bytes) as usize
    }

    fn refresh(&mut self, ring: Ring<'_>) {
        let consumed = ring.consumed.load(Acquire);
        self.consumed = Count { pieces: (consumed >> 32) as u32, bytes: consumed as u32 };
    }

    /// About how many of `wanted` bytes a write would take.
    pub(super) fn room(&mut self, ring: Ring<'_>, wanted: usize) -> usize {
        // One cell is kept for the piece that the end of the buffer cuts in two.
        let known = |writer: &Writer| {
            writer.free_bytes(ring).min(writer.free_cells(ring).saturating_sub(1) * LONGEST_PIECE)
        };
        if known(self) < wanted {
            self.refresh(ring);
        }
        known(self).min(wanted)
    }

    /// Writes as much of `slices` as fits, and says how much that was.
    ///
    /// # Safety
    /// This must be the only writer of `ring`, and be used for no other.
    #[inline]
    pub(super) unsafe fn write(&mut self, ring: Ring<'_>, slices: &[IoSlice<'_>]) -> usize {
        if let [head, tail] = slices
            && (1..=IN_CELL).contains(&head.len())
            && tail.len() <= LONGEST_PIECE
            && self.free_cells(ring) > 0
        {
            let (in_cell, rest) = tail.split_at(tail.len().min(IN_CELL - head.len()));
            if let Some(room) = ring.buffer[self.position.offset..].get(..rest.len())
                && rest.len() <= self.free_bytes(ring)
            {
                // SAFETY: the reader has consumed that room, and there is a free cell.
                unsafe {
                    store(room, rest, &mut self.copier);
                    self.stamp(ring, [head, in_cell], rest.len());
                }
                self.prepare(ring, rest.len());
                return head.len() + tail.len();
            }
        }
        // SAFETY: the caller has promised it.
        unsafe { self.write_pieces(ring, slices) }
    }

    /// Ends a piece. Its cell is written last and at once: the reader polls that line, and would take
    /// it back between two distant writes.
    ///
    /// # Safety
    /// As for `write`, and the cell must be free.
    #[inline(always)]
    unsafe fn stamp(&mut self, ring: Ring<'_>, [first, second]: [&[u8]; 2], in_buffer: usize) {
        let (cell, number) = (&ring.cells[self.position.cell], self.position.next_number());
        let in_cell = first.len() + second.len();
        // SAFETY: the reader has consumed the cell, and reads it no more before the stamp.
        unsafe {
            store(&cell.bytes[..first.len()], first, &mut self.copier);
            store(&cell.bytes[first.len()..in_cell], second, &mut self.copier);
        }
        let stamp = u64::from(number) << 32 | (in_cell as u64) << 24 | in_buffer as u64;
        cell.stamp.store(stamp, Release);
        self.position.pass_piece(ring, in_buffer);
        // The reader may poll the next cell, but not yet the one after it.
        if let Some(cell) = ring.cells.get(self.position.cell + 1) {
            prepare_write(cell);
        }
    }

    /// # Safety
    /// As for `write`.
    #[inline(never)]
    unsafe fn write_pieces(&mut self, ring: Ring<'_>, slices: &[IoSlice<'_>]) -> usize {
        let total: usize = slices.iter().map(|slice| slice.len()).sum();
        let (mut slices, mut current, mut left) = (slices.iter(), &[][..], total);
        while left > 0 {
            while current.is_empty() {
                current = slices.next().expect("bytes are left");
            }
            // A long slice stays out of the cell, so that its copy keeps its alignment.
            let in_cell =
                if current.len() < LONGEST_PIECE { current.len().min(IN_CELL) } else { 0 };
            let offset = self.position.offset;
            let wanted = (left - in_cell).min(LONGEST_PIECE).min(ring.buffer.len() - offset);
            if self.free_cells(ring) == 0 || self.free_bytes(ring) < wanted {
                self.refresh(ring);
            }
            let in_buffer = wanted.min(self.free_bytes(ring));
            if self.free_cells(ring) == 0 || in_cell + in_buffer == 0 {
                break;
            }
            let head = current.split_off(..in_cell).unwrap_or_default();
            let mut room = &ring.buffer[offset..offset + in_buffer];
            while !room.is_empty() {
                while current.is_empty() {
                    current = slices.next().expect("bytes are left");
                }
                let length = current.len().min(room.len());
                // SAFETY: the reader has consumed these bytes, and reads no more before the stamp.
                unsafe { store(&room[..length], &current[..length], &mut self.copier) };
                (room, current) = (&room[length..], &current[length..]);
            }
            // SAFETY: there is a free cell.
            unsafe { self.stamp(ring, [head, &[]], in_buffer) };
            left -= in_cell + in_buffer;
        }
        self.prepare(ring, total);
        total - left
    }

    /// The next write is likely to be as long as the last, of `length` bytes.
    #[inline]
    fn prepare(&self, ring: Ring<'_>, length: usize) {
        let ahead = &ring.buffer[self.position.offset..];
        prepare_write_all(&ahead[..length.min(PREPARED).min(ahead.len())]);
    }
}

#[derive(Default)]
pub(super) struct Reader {
    position: Position,
    /// How much of the current piece has been read.
    taken: usize,
    /// Where it stood when it last said that it had made room.
    reported: Count,
}

impl Reader {
    /// The bytes of the current piece in its cell and in the buffer, if it has been written.
    #[inline]
    fn piece(&self, ring: Ring<'_>) -> Option<(usize, usize)> {
        let stamp = ring.cells[self.position.cell].stamp.load(Acquire);
        let lengths = (usize::from((stamp >> 24) as u8), stamp as usize & 0xff_ffff);
        ((stamp >> 32) as u32 == self.position.next_number()).then_some(lengths)
    }

    #[inline]
    pub(super) fn has_bytes(&self, ring: Ring<'_>) -> bool {
        self.piece(ring).is_some()
    }

    /// The bytes in the cell of the next piece, and that piece's length, if none of it has been read.
    #[inline]
    pub(super) fn peek<'a>(&self, ring: Ring<'a>) -> (&'a [SharedByte], usize) {
        match self.piece(ring).filter(|_| self.taken == 0) {
            Some((in_cell, in_buffer)) => {
                (&ring.cells[self.position.cell].bytes[..in_cell], in_cell + in_buffer)
            }
            None => (&[], 0),
        }
    }

    /// Reads the piece that `peek` has shown, but for its first `skipped` bytes.
    ///
    /// # Safety
    /// As for `read`.
    #[inline]
    pub(super) unsafe fn take(&mut self, ring: Ring<'_>, skipped: usize, into: &mut [u8]) {
        let (head, length) = self.peek(ring);
        assert!(!head.is_empty() && length == skipped + into.len());
        let (first, rest) = into.split_at_mut(head.len() - skipped);
        // SAFETY: the piece is stamped, and the writer leaves it alone until it is consumed.
        unsafe {
            load(&head[skipped..], first);
            load(&ring.buffer[self.position.offset..][..rest.len()], rest);
        }
        self.consume(ring, rest.len());
    }

    #[inline]
    fn consume(&mut self, ring: Ring<'_>, in_buffer: usize) {
        self.taken = 0;
        self.position.pass_piece(ring, in_buffer);
        let Count { pieces, bytes } = self.position.count;
        ring.consumed.store(u64::from(pieces) << 32 | u64::from(bytes), Release);
    }

    /// Whether an eighth of the cells or of the buffer has been consumed since it last said so.
    #[inline]
    pub(super) fn has_made_room(&mut self, ring: Ring<'_>) -> bool {
        let (now, then) = (self.position.count, self.reported);
        let is_much = now.pieces.wrapping_sub(then.pieces) as usize > ring.cells.len() / 8
            || now.bytes.wrapping_sub(then.bytes) as usize > ring.buffer.len() / 8;
        if is_much {
            self.reported = now;
        }
        is_much
    }

    /// Reads what has been written, as far as it fits, and says how much that was.
    ///
    /// # Safety
    /// This must be the only reader of `ring`, and be used for no other.
    #[inline]
    pub(super) unsafe fn read(&mut self, ring: Ring<'_>, into: &mut [IoSliceMut<'_>]) -> usize {
        let mut read = 0;
        for slice in into {
            let mut room = &mut slice[..];
            while !room.is_empty() {
                let Some((in_cell, in_buffer)) = self.piece(ring) else { return read };
                let Position { cell, offset, .. } = self.position;
                let unread = match self.taken.checked_sub(in_cell) {
                    None => &ring.cells[cell].bytes[self.taken..in_cell],
                    Some(passed) => &ring.buffer[offset + passed..offset + in_buffer],
                };
                let length = unread.len().min(room.len());
                // SAFETY: the piece is stamped, and the writer leaves it alone until it is consumed.
                unsafe { load(&unread[..length], &mut room[..length]) };
                room = &mut room[length..];
                read += length;
                self.taken += length;
                if self.taken == in_cell + in_buffer {
                    self.consume(ring, in_buffer);
                }
            }
        }
        read
    }
}
