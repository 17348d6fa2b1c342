//! One rank's account of its time. Whatever lies between its calls and waits is computation.
//!
//! A call is written down when it ends, since only then is it known whether the program waited for
//! it or a task ran it beside the program.

use std::collections::BTreeMap;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::TOPIC;
use super::open_calls::OpenCalls;
use super::record::{Calibration, Record, Slice, SliceKind};
use crate::common::{Site, sorting};
use crate::executor::clock::Clock;
use crate::executor::face::Face;
use crate::executor::supervisor::Supervisor;
use crate::executor::tasks::is_in_task;
use crate::{Comm, Error};

/// A piece is emitted at this size. The first are smaller, so that a rank which is killed early
/// has something to show.
const PIECE: usize = 64 << 10;
/// Or at this age in nanoseconds, which bounds what a killed rank loses.
const PIECE_AGE: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key {
    /// A team, and the number of a call in it.
    Call(u64, u32),
    Wait(u64),
}

pub(super) struct Opening {
    pub(super) kind: SliceKind,
    pub(super) name: &'static str,
    pub(super) team_size: usize,
    pub(super) superstep: u64,
}

struct Open {
    what: Opening,
    label: Option<Arc<str>>,
    site: Option<Site>,
    start: u64,
    bytes_out: u64,
    bytes_in: u64,
}

pub(super) struct Recorder {
    rank: usize,
    clock: Arc<dyn Clock>,
    supervisor: Arc<dyn Supervisor>,
    face: Face,
    origin: Duration,
    open: OpenCalls<Key, Open>,
    waits: u64,
    /// Where the last slice of each lane ended.
    lanes: Vec<u64>,
    computed: u64,
    sent: BTreeMap<usize, u64>,
    /// The bytes out and in of messages outside any call, until a wait is written with them.
    loose_bytes: (u64, u64),
    label: Option<Arc<str>>,
    /// Whether a call or a wait has begun under `label`.
    is_label_used: bool,
    written_label: Option<Arc<str>>,
    piece: Vec<u8>,
    piece_began: u64,
    piece_limit: usize,
    is_stopped: bool,
}

impl Recorder {
    pub(super) fn new(team: &Comm, machine: Calibration) -> Recorder {
        let rank = &team.team.rank;
        let mut recorder = Recorder {
            rank: rank.number,
            clock: rank.clock.clone(),
            supervisor: rank.supervisor.clone(),
            face: *rank.face(),
            origin: rank.clock.now(),
            open: OpenCalls::new(),
            waits: 0,
            lanes: vec![0],
            computed: 0,
            sent: BTreeMap::new(),
            loose_bytes: (0, 0),
            label: None,
            is_label_used: false,
            written_label: None,
            piece: Vec::new(),
            piece_began: 0,
            piece_limit: 16,
            is_stopped: false,
        };
        let (ranks, simulated) = (team.size(), rank.roster.simulated);
        recorder.write(&Record::Rank { ranks, host: team.host_name(), simulated });
        if team.rank() == 0 {
            recorder.write(&Record::Machine(machine));
        }
        recorder.emit(0);
        recorder
    }

    fn now(&self) -> u64 {
        (self.clock.now() - self.origin).as_nanos() as u64
    }

    pub(super) fn set_label(&mut self, label: &str) {
        if !self.is_stopped && self.label.as_deref().unwrap_or("") != label {
            // Otherwise its computation would go to the next label, and it would leave no trace.
            if self.label.is_some() && !self.is_label_used {
                let (start, end) = (self.lanes[0], self.now());
                self.write_label(self.label.clone());
                self.write(&Record::Compute { start, end });
                (self.lanes[0], self.computed) = (end, self.computed + (end - start));
            }
            self.close_loose_bytes();
            (self.label, self.is_label_used) = ((!label.is_empty()).then(|| label.into()), false);
        }
    }

    /// Gives the bytes of messages that the program has not waited for a wait of their own.
    fn close_loose_bytes(&mut self) {
        if self.loose_bytes != (0, 0) && !is_in_task() {
            let number = self.open_wait("messages");
            self.close(Key::Wait(number));
        }
    }

    pub(super) fn open(&mut self, key: Key, what: Opening) {
        if what.kind != SliceKind::Wait {
            self.close_loose_bytes();
        }
        if !self.is_stopped {
            self.is_label_used = true;
            let (label, start) = (self.label.clone(), self.now());
            let site =
                self.face.profiles_sites.then(|| (self.face.locate)(Location::caller())).flatten();
            self.open.insert(key, Open { what, label, site, start, bytes_out: 0, bytes_in: 0 });
        }
    }

    pub(super) fn open_wait(&mut self, name: &'static str) -> u64 {
        self.waits += 1;
        let what = Opening { kind: SliceKind::Wait, name, team_size: 0, superstep: 0 };
        self.open(Key::Wait(self.waits), what);
        self.waits
    }

    pub(super) fn count_message(
        &mut self,
        call: Option<Key>,
        peer: usize,
        sent: u64,
        received: u64,
    ) {
        if call
            .and_then(|call| self.open.get_mut(&call))
            .is_none_or(|o| o.what.kind != SliceKind::Superstep)
        {
            self.count(call, peer, sent, received);
        }
    }

    pub(super) fn count_superstep(
        &mut self,
        call: Key,
        payloads: impl Iterator<Item = (usize, u64, u64)>,
    ) {
        if let Some(open) = self.open.get_mut(&call) {
            open.what.kind = SliceKind::Superstep;
        }
        for (peer, sent, received) in payloads {
            self.count(Some(call), peer, sent, received);
        }
    }

    fn count(&mut self, call: Option<Key>, peer: usize, sent: u64, received: u64) {
        if peer == self.rank {
            return;
        }
        if let Some(open) = call.and_then(|call| self.open.get_mut(&call)) {
            open.bytes_out += sent;
            open.bytes_in += received;
        } else if call.is_none() {
            self.loose_bytes = (self.loose_bytes.0 + sent, self.loose_bytes.1 + received);
        }
        if sent > 0 {
            *self.sent.entry(peer).or_default() += sent;
        }
    }

    pub(super) fn close(&mut self, key: Key) {
        let Some(mut open) = self.open.remove(&key) else { return };
        if open.what.kind == SliceKind::Wait {
            (open.bytes_out, open.bytes_in) = std::mem::take(&mut self.loose_bytes);
        }
        let now = self.now();
        self.write_slice(key, open, now, is_in_task(), true);
        if self.piece.len() >= self.piece_limit || now - self.piece_began >= PIECE_AGE {
            self.emit(now);
        }
    }

    /// Emits all that is left, and records no more.
    pub(super) fn stop(&mut self, failure: Option<&Error>) {
        if std::mem::replace(&mut self.is_stopped, true) {
            return;
        }
        let now = self.now();
        let mut open = self.open.take_all();
        // The program is taken to be in the call that began last.
        sorting::sort_by_key(&mut open, |(_, open)| std::cmp::Reverse(open.start));
        if open.is_empty() && failure.is_some() {
            self.write_label(self.label.clone());
            self.write(&Record::Compute { start: self.lanes[0], end: now });
        }
        for (index, (key, open)) in open.into_iter().enumerate() {
            self.write_slice(key, open, now, index > 0, false);
        }
        if let Some(error) = failure {
            self.write(&Record::Failure { time: now, error: &error.to_string() });
        }
        self.emit(now);
    }

    fn write_slice(
        &mut self,
        key: Key,
        open: Open,
        end: u64,
        is_background: bool,
        is_finished: bool,
    ) {
        let Open {
            what: Opening { kind, name, team_size, superstep }, bytes_out, bytes_in, ..
        } = open;
        self.write_label(open.label);
        let (lane, mut computed) = (if is_background { self.free_lane(open.start) } else { 0 }, 0);
        // Of calls that the program awaits together, each gets the time since the last one ended.
        let free_since = std::mem::replace(&mut self.lanes[lane], end);
        let start = open.start.max(free_since);
        if lane == 0 && start > free_since {
            self.write(&Record::Compute { start: free_since, end: start });
            self.computed += start - free_since;
        }
        if lane == 0 && kind != SliceKind::Wait {
            computed = std::mem::take(&mut self.computed);
        }
        let (team, number) =
            if let Key::Call(team, number) = key { (team, number) } else { (0, 0) };
        if let Some(site) = open.site {
            self.write(&Record::Site(&site.to_string()));
        }
        self.write(&Record::Slice(Slice {
            kind,
            name,
            lane,
            start,
            duration: end - start,
            team,
            number,
            team_size,
            superstep,
            computed,
            bytes_out,
            bytes_in,
            is_finished,
        }));
    }

    fn free_lane(&mut self, start: u64) -> usize {
        (1..self.lanes.len()).find(|&lane| self.lanes[lane] <= start).unwrap_or_else(|| {
            self.lanes.push(0);
            self.lanes.len() - 1
        })
    }

    fn write_label(&mut self, label: Option<Arc<str>>) {
        if label != self.written_label {
            self.write(&Record::Label(label.as_deref().unwrap_or("")));
            self.written_label = label;
        }
    }

    fn write(&mut self, record: &Record) {
        const ROOM: &str = "a vector has room for a record";
        if self.piece.is_empty() {
            postcard::to_io(&self.rank, &mut self.piece).expect(ROOM);
        }
        postcard::to_io(record, &mut self.piece).expect(ROOM);
    }

    fn emit(&mut self, now: u64) {
        if !self.sent.is_empty() {
            let sent = Vec::from_iter(std::mem::take(&mut self.sent));
            self.write(&Record::Traffic { time: now, sent });
        }
        (self.piece_began, self.piece_limit) = (now, PIECE.min(2 * self.piece_limit));
        if !self.piece.is_empty() {
            let next = Vec::with_capacity(self.piece.capacity());
            self.supervisor.emit(TOPIC, std::mem::replace(&mut self.piece, next));
        }
    }
}
