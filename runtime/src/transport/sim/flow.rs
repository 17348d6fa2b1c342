//! One direction of one connection: a queue of pieces that leave in turn, fly, and wait to be read.

use std::collections::VecDeque;
use std::io::IoSliceMut;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A frame, or a part of one.
#[derive(Serialize, Deserialize)]
pub(crate) enum Piece {
    Bytes(Bytes),
    /// Only its length matters to the network. The place is for whoever has pushed it.
    Elsewhere {
        place: usize,
        length: usize,
    },
}

impl Piece {
    pub(crate) fn len(&self) -> usize {
        match self {
            Piece::Bytes(bytes) => bytes.len(),
            Piece::Elsewhere { length, .. } => *length,
        }
    }
}

/// Fills `into` from `pieces`, of whose first `done` bytes have been read. Returns the numbers of
/// bytes and of pieces used up. `fetch` copies from a place elsewhere.
pub(crate) fn read_pieces<'a>(
    pieces: impl Iterator<Item = &'a Piece>,
    done: &mut usize,
    into: &mut [IoSliceMut<'_>],
    mut fetch: impl FnMut(usize, &mut [u8]),
) -> (usize, usize) {
    let (mut pieces, mut bytes, mut count) = (pieces.peekable(), 0, 0);
    for buffer in into {
        let mut space = &mut buffer[..];
        while let Some(piece) = pieces.peek().filter(|_| !space.is_empty()) {
            let part;
            (part, space) = space.split_at_mut(space.len().min(piece.len() - *done));
            match piece {
                Piece::Bytes(bytes) => part.copy_from_slice(&bytes[*done..][..part.len()]),
                Piece::Elsewhere { place, .. } => fetch(place + *done, part),
            }
            (*done, bytes) = (*done + part.len(), bytes + part.len());
            if *done == piece.len() {
                pieces.next();
                (*done, count) = (0, count + 1);
            }
        }
    }
    (bytes, count)
}

#[derive(Default)]
pub(crate) struct Flow {
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// The first `arrived` have arrived, and the first `departed` have left.
    pieces: VecDeque<Piece>,
    arrived: usize,
    departed: usize,
    /// How much of the first piece has been read.
    read: usize,
    /// The bytes of the pieces that have not left.
    pub(crate) unsent: u64,
    /// The bytes of those that have.
    pub(crate) sent: u64,
    /// The leaving piece had `remaining` bytes to go at the time `since`, at `rate` a nanosecond.
    remaining: f64,
    since: u64,
    rate: f64,
    /// Its place in the sharing of links, while it has pieces to send.
    pub(crate) transfer: usize,
    /// The number of the one scheduled departure that is still right.
    pub(crate) departure: u64,
    pub(crate) latency: u64,
    pub(crate) last_arrival: u64,
    /// Whether it is in its receiver's list of readable flows.
    pub(crate) listed: bool,
}

impl Flow {
    pub(crate) fn new(from: usize, to: usize) -> Flow {
        Flow { from, to, ..Flow::default() }
    }

    pub(crate) fn push(&mut self, piece: Piece, now: u64) {
        if self.unsent == 0 {
            (self.remaining, self.since, self.rate) = (piece.len() as f64, now, 0.0);
        }
        self.unsent += piece.len() as u64;
        self.pieces.push_back(piece);
    }

    pub(crate) fn set_rate(&mut self, rate: f64, now: u64) {
        self.remaining -= self.rate * (now - self.since) as f64;
        (self.since, self.rate) = (now, rate);
    }

    /// When the last byte of the leaving piece will have left, to the nearest nanosecond.
    pub(crate) fn next_departure(&self) -> u64 {
        self.since.saturating_add((self.remaining / self.rate).round() as u64)
    }

    pub(crate) fn depart(&mut self, now: u64) {
        let length = self.pieces[self.departed].len() as u64;
        (self.unsent, self.sent) = (self.unsent - length, self.sent.wrapping_add(length));
        self.departed += 1;
        // What rounding took from this piece or gave to it is carried to the next.
        self.set_rate(self.rate, now);
        self.remaining += self.pieces.get(self.departed).map_or(0, Piece::len) as f64;
    }

    pub(crate) fn arrive(&mut self) {
        self.arrived += 1;
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.arrived > 0
    }

    /// All that have arrived.
    pub(crate) fn take(&mut self) -> Vec<Piece> {
        self.departed -= self.arrived;
        self.pieces.drain(..std::mem::take(&mut self.arrived)).collect()
    }

    pub(crate) fn read(&mut self, into: &mut [IoSliceMut<'_>]) -> usize {
        let elsewhere = |_, _: &mut [u8]| unreachable!("such a piece is taken whole");
        let (bytes, count) =
            read_pieces(self.pieces.range(..self.arrived), &mut self.read, into, elsewhere);
        self.pieces.drain(..count);
        (self.arrived, self.departed) = (self.arrived - count, self.departed - count);
        bytes
    }
}
