//! The simulator as a rank's transport. No time passes within a turn, so the rank can tell by itself
//! what has arrived and what a link would take.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, IoSlice, IoSliceMut};
use std::sync::Arc;

use super::arena::Arena;
use super::member::Process;
use super::messages::{Action, ToRank, ToSimulator};
use crate::Pacing;
use crate::common::quick_map::QuickMap;
use crate::job::simulation::framing::{is_goodbye, split};
use crate::sys::HugePages;
use crate::transport::sim::flow::{Piece, read_pieces};
use crate::transport::sim::network::QUEUED;
use crate::transport::waiter::Doorbell;
use crate::transport::{Event, Transport};

pub(super) struct Endpoint(pub(super) Arc<Process>);

#[derive(Default)]
pub(super) struct Mailbox {
    pub(super) arena: Option<Arena>,
    /// By sender, with how much of the first piece has been read. None is empty.
    unread: BTreeMap<usize, (VecDeque<Piece>, usize)>,
    outgoing: QuickMap<usize, Outgoing>,
    writable: Vec<usize>,
    /// The offsets and lengths of blocks to free, which needs the turn.
    read_blocks: Vec<(usize, usize)>,
    huge_pages: HugePages,
}

#[derive(Default)]
struct Outgoing {
    written: u64,
    departed: u64,
    round_trip: Option<usize>,
}

/// A frame while it is written.
enum Draft<'a> {
    Bytes(Vec<u8>),
    Stored { arena: &'a Arena, offset: usize, length: usize },
}

impl Mailbox {
    pub(super) fn deliver(
        &mut self,
        arrived: Vec<(usize, Vec<Piece>)>,
        departed: Vec<(usize, u64)>,
    ) {
        for (peer, pieces) in arrived {
            self.unread.entry(peer).or_default().0.extend(pieces);
        }
        for (peer, bytes) in departed {
            self.outgoing.entry(peer).or_default().departed = bytes;
            self.writable.push(peer);
        }
    }

    pub(super) fn free_read_blocks(&mut self) {
        if let Some(arena) = &self.arena {
            self.read_blocks.drain(..).for_each(|(offset, length)| arena.free(offset, length));
        }
    }

    fn unsent(&self, peer: usize) -> u64 {
        self.outgoing.get(&peer).map_or(0, |link| link.written - link.departed)
    }

    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> Option<usize> {
        let (pieces, done) = self.unread.get_mut(&peer)?;
        let (total, count) = read_pieces(pieces.iter(), done, into, |place, part| {
            self.huge_pages.prepare(part);
            self.arena.as_ref().expect("all ranks have it, or none").read(place, part);
        });
        for piece in pieces.drain(..count) {
            if let Piece::Elsewhere { place, length } = piece {
                self.read_blocks.push((place, length));
            }
        }
        if pieces.is_empty() {
            self.unread.remove(&peer);
        }
        Some(total)
    }
}

fn pieces(slices: &[IoSlice<'_>], arena: Option<&Arena>) -> Vec<Piece> {
    let begin = |length| match arena.and_then(|arena| Some((arena, arena.allocate(length)?))) {
        Some((arena, offset)) => Draft::Stored { arena, offset, length: 0 },
        None => Draft::Bytes(Vec::with_capacity(length)),
    };
    let append = |draft: &mut Draft<'_>, more: &[u8]| match draft {
        Draft::Bytes(bytes) => bytes.extend_from_slice(more),
        Draft::Stored { arena, offset, length } => {
            arena.write(*offset + *length, more);
            *length += more.len();
        }
    };
    let finish = |draft| match draft {
        Draft::Bytes(bytes) => Piece::Bytes(bytes.into()),
        Draft::Stored { offset, length, .. } => Piece::Elsewhere { place: offset, length },
    };
    split(slices, true, begin, append).into_iter().map(finish).collect()
}

impl Transport for Endpoint {
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        let (state, length) = (&mut *self.0.state(), bytes.iter().map(|slice| slice.len()).sum());
        if state.mailbox.unsent(peer) >= QUEUED || length == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        state.charge_processor_time();
        if state.has_turn {
            state.mailbox.free_read_blocks();
        }
        let pieces = pieces(bytes, state.mailbox.arena.as_ref().filter(|_| state.has_turn));
        state.actions.push(Action::Write { peer, pieces, is_last: is_goodbye(bytes) });
        state.mailbox.outgoing.entry(peer).or_default().written += length as u64;
        state.time.note_traffic();
        Ok(length)
    }

    fn unsent(&self, peer: usize) -> u64 {
        self.0.state().mailbox.unsent(peer)
    }

    fn round_trip_bytes(&self, peer: usize) -> usize {
        let mut state = self.0.state();
        let mut known = state.mailbox.outgoing.get(&peer).and_then(|link| link.round_trip);
        if known.is_none() && state.has_turn {
            self.0.send(&state, &ToSimulator::RoundTrip(peer));
            match self.0.receive() {
                ToRank::RoundTrip(bytes) => known = Some(bytes),
                ToRank::End(outcome) => (state.outcome, state.has_turn) = (Some(outcome), false),
                _ => {}
            }
            state.mailbox.outgoing.entry(peer).or_default().round_trip = known;
        }
        known.unwrap_or(0)
    }

    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let mut state = self.0.state();
        state.charge_processor_time();
        let read = state.mailbox.read(peer, into).ok_or(io::ErrorKind::WouldBlock)?;
        state.time.note_traffic();
        Ok(read)
    }

    fn events(&mut self, into: &mut Vec<Event>) {
        let mut state = self.0.state();
        self.0.look_for_turn(&mut state);
        into.extend(state.mailbox.writable.drain(..).map(Event::Writable));
        into.extend(state.mailbox.unread.keys().copied().map(Event::Readable));
    }

    fn has_unread(&self) -> bool {
        !self.0.state().mailbox.unread.is_empty()
    }

    /// A simulated link ends only with the job.
    fn close(&mut self, _: usize) {}

    fn pace(&mut self, pacing: &Pacing) {
        self.0.state().actions.push(Action::Pace(pacing.rate()));
    }

    fn doorbell(&self) -> Option<Doorbell> {
        Some(self.0.socket.clone())
    }
}
