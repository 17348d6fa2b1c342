//! A transport between ranks of one process, for tests. It can cut streams anywhere, and rings a
//! rank's doorbell only while that rank has said that it sleeps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read};
use std::sync::{Arc, Mutex, MutexGuard};

use super::waiter::Doorbell;
use super::{Event, Transport};
use crate::common::lock;
use crate::sys::Bell;

type Limit = Box<dyn FnMut() -> usize + Send>;
type Damage = Box<dyn FnMut(&mut Vec<u8>) + Send>;

/// What all ranks of one test share.
pub(crate) struct Streams {
    /// By receiver and sender.
    bytes: BTreeMap<(usize, usize), VecDeque<u8>>,
    /// The senders that have been refused, each with its receiver.
    blocked: BTreeSet<(usize, usize)>,
    sleepers: BTreeMap<usize, Arc<Bell>>,
    /// The most unread bytes in one stream.
    pub(crate) capacity: usize,
    /// What every link says that it carries in a round trip.
    pub(crate) round_trip_bytes: usize,
    /// Each gives the most bytes that the next read, or the next write, moves.
    pub(crate) read_limit: Limit,
    pub(crate) write_limit: Limit,
    /// May change each write after it has been taken.
    pub(crate) damage: Damage,
    /// How many reads and writes have moved bytes.
    pub(crate) transfers: u64,
}

#[derive(Clone)]
pub(crate) struct MemoryNetwork(Arc<Mutex<Streams>>);

impl MemoryNetwork {
    pub(crate) fn new() -> MemoryNetwork {
        MemoryNetwork(Arc::new(Mutex::new(Streams {
            bytes: BTreeMap::new(),
            blocked: BTreeSet::new(),
            sleepers: BTreeMap::new(),
            capacity: usize::MAX,
            round_trip_bytes: 0,
            read_limit: Box::new(|| usize::MAX),
            write_limit: Box::new(|| usize::MAX),
            damage: Box::new(|_| {}),
            transfers: 0,
        })))
    }

    pub(crate) fn streams(&self) -> MutexGuard<'_, Streams> {
        lock(&self.0)
    }

    pub(crate) fn transport(&self, rank: usize) -> MemoryTransport {
        let bell = Arc::new(Bell::new().expect("a test has descriptors to spare"));
        MemoryTransport { network: self.clone(), rank, bell }
    }
}

impl Streams {
    fn ring(&self, rank: usize) {
        if let Some(bell) = self.sleepers.get(&rank) {
            bell.ring();
        }
    }

    fn events_of(&self, rank: usize) -> impl Iterator<Item = Event> {
        let incoming = self.bytes.range((rank, 0)..(rank + 1, 0));
        let readable = incoming.filter(|(_, bytes)| !bytes.is_empty());
        let blocked = self.blocked.range((rank, 0)..(rank + 1, 0));
        let writable = blocked.filter(|&&(from, to)| self.bytes[&(to, from)].len() < self.capacity);
        let readable = readable.map(|(&(_, from), _)| Event::Readable(from));
        readable.chain(writable.map(|&(_, to)| Event::Writable(to)))
    }
}

pub(crate) struct MemoryTransport {
    network: MemoryNetwork,
    rank: usize,
    bell: Arc<Bell>,
}

impl Transport for MemoryTransport {
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        let streams = &mut *self.network.streams();
        let stream = streams.bytes.entry((peer, self.rank)).or_default();
        let wanted: usize = bytes.iter().map(|slice| slice.len()).sum();
        let taken =
            wanted.min((streams.write_limit)()).min(streams.capacity.saturating_sub(stream.len()));
        let mut written = Vec::with_capacity(taken);
        for slice in bytes {
            written.extend_from_slice(&slice[..slice.len().min(taken - written.len())]);
        }
        (streams.damage)(&mut written);
        stream.extend(written);
        streams.transfers += u64::from(taken > 0);
        streams.ring(peer);
        if taken < wanted {
            streams.blocked.insert((self.rank, peer));
            streams.ring(self.rank);
        }
        if taken == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(taken) }
    }

    fn round_trip_bytes(&self, _: usize) -> usize {
        self.network.streams().round_trip_bytes
    }

    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let streams = &mut *self.network.streams();
        let stream = streams.bytes.get_mut(&(self.rank, peer)).filter(|stream| !stream.is_empty());
        let stream = stream.ok_or(ErrorKind::WouldBlock)?;
        let mut unread = &*stream.make_contiguous();
        unread = &unread[..unread.len().min((streams.read_limit)())];
        let read = unread.read_vectored(into)?;
        stream.drain(..read);
        streams.transfers += 1;
        if streams.blocked.contains(&(peer, self.rank)) {
            streams.ring(peer);
        }
        Ok(read)
    }

    fn events(&mut self, into: &mut Vec<Event>) {
        let mut streams = self.network.streams();
        let first = into.len();
        into.extend(streams.events_of(self.rank));
        for event in &into[first..] {
            if let &Event::Writable(peer) = event {
                streams.blocked.remove(&(self.rank, peer));
            }
        }
        if into.len() == first {
            self.bell.silence();
        }
    }

    fn has_unread(&self) -> bool {
        self.network.streams().events_of(self.rank).any(|event| matches!(event, Event::Readable(_)))
    }

    fn close(&mut self, peer: usize) {
        self.network.streams().bytes.entry((self.rank, peer)).or_default().clear();
    }

    fn doorbell(&self) -> Option<Doorbell> {
        Some(self.bell.clone())
    }

    fn begin_sleep(&mut self) -> bool {
        let mut streams = self.network.streams();
        streams.sleepers.insert(self.rank, self.bell.clone());
        streams.events_of(self.rank).next().is_none()
    }

    fn end_sleep(&mut self, do_others_sleep: bool) {
        if !do_others_sleep {
            self.network.streams().sleepers.remove(&self.rank);
        }
    }
}
