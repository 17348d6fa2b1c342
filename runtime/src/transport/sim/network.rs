//! Bytes in flight between all ranks, on a clock of nanoseconds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::io::{self, IoSlice, IoSliceMut};

use super::description::Description;
use super::flow::{Flow, Piece};
use super::jitter::Jitter;
use super::sharing::Sharing;
use super::topology::Topology;
use crate::transport::Event;

/// The bytes that may wait to leave on one connection. As in a socket's buffer they keep their order,
/// so the chunks of a pipeline take turns, and a grant never waits behind much more than this.
pub(crate) const QUEUED: u64 = 1 << 20;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SimEvent {
    Departure { flow: usize },
    Arrival { flow: usize },
    Alarm { id: usize },
}

/// Whom a step of the clock wakes.
pub(crate) enum Wakes {
    /// This rank has a link to attend to.
    Traffic(usize),
    Alarm(usize),
}

#[derive(Default)]
struct RankLinks {
    readable: Vec<usize>,
    writable: Vec<usize>,
    /// The link that stands for this rank's pacing.
    pacer: Option<usize>,
    /// The link that stands for its host's cores, if they are fewer than the ranks there.
    cores: Option<usize>,
}

/// How the ranks' writes are made up.
#[derive(Clone, Copy)]
pub(crate) struct Framing {
    /// Cuts a write into frames, so that each arrives in its own time however many are written
    /// together.
    pub(crate) split: fn(&[IoSlice<'_>]) -> Vec<Vec<u8>>,
    /// Whether a write begins with the last frame of its link.
    pub(crate) is_last: fn(&[IoSlice<'_>]) -> bool,
}

pub(crate) struct SimNetwork {
    now: u64,
    /// By time, then by order of scheduling, so that nothing is left to chance.
    event_queue: BinaryHeap<Reverse<(u64, u64, SimEvent)>>,
    scheduled: u64,
    topology: Topology,
    sharing: Sharing,
    flows: Vec<Flow>,
    flow_between: HashMap<(usize, usize), usize>,
    ranks: Vec<RankLinks>,
    framing: Framing,
    jitter: Option<Jitter>,
}

/// There is no way from one rank's host to the other's.
pub(crate) struct NoRoute;

impl SimNetwork {
    pub(crate) fn new(
        description: Description,
        framing: Framing,
        jitter: Option<Jitter>,
    ) -> SimNetwork {
        let mut sharing = Sharing::default();
        let mut crowds = vec![0; description.hosts.len()];
        description.host_of.iter().for_each(|&host| crowds[host] += 1);
        let cores = Vec::from_iter(description.hosts.iter().map(|host| host.cores));
        let host_of = description.host_of.clone();
        let topology = Topology::new(description, &mut sharing);
        let share = |(cores, ranks)| (cores < ranks).then(|| sharing.add_link(cores as f64));
        let cores = Vec::from_iter(cores.into_iter().zip(crowds).map(share));
        let links = |host: usize| RankLinks { cores: cores[host], ..RankLinks::default() };
        SimNetwork {
            now: 0,
            event_queue: BinaryHeap::new(),
            scheduled: 0,
            ranks: host_of.into_iter().map(links).collect(),
            topology,
            sharing,
            flows: Vec::new(),
            flow_between: HashMap::new(),
            framing,
            jitter,
        }
    }

    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    /// Takes all of `bytes` unless much of the earlier writes is still to leave, and then none.
    pub(crate) fn write(
        &mut self,
        from: usize,
        to: usize,
        bytes: &[IoSlice<'_>],
    ) -> Result<usize, NoRoute> {
        let length = bytes.iter().map(|slice| slice.len()).sum();
        if self.unsent(from, to) >= QUEUED || length == 0 {
            return Ok(0);
        }
        let mut pieces = Vec::new();
        for mut frame in (self.framing.split)(bytes) {
            // TCP may cut a stream anywhere.
            let cut = self.jitter.as_mut().map(|jitter| 1 + jitter.below(8 * frame.len()));
            let tail = cut.filter(|&cut| cut < frame.len()).map(|cut| frame.split_off(cut));
            pieces.extend([frame].into_iter().chain(tail).map(|it| Piece::Bytes(it.into())));
        }
        self.push(from, to, pieces, (self.framing.is_last)(bytes)).map(|()| length)
    }

    /// The index of a flow. That from a rank to itself is its computation.
    fn flow(&mut self, from: usize, to: usize) -> usize {
        let index = *self.flow_between.entry((from, to)).or_insert(self.flows.len());
        if index == self.flows.len() {
            self.flows.push(Flow::new(from, to));
        }
        index
    }

    /// Queues the pieces of a write. With `is_last`, it begins with the last frame of its link.
    pub(crate) fn push(
        &mut self,
        from: usize,
        to: usize,
        pieces: Vec<Piece>,
        is_last: bool,
    ) -> Result<(), NoRoute> {
        let index = self.flow(from, to);
        let flow = &mut self.flows[index];
        if flow.unsent == 0 {
            let mut path = self.topology.path(from, to).ok_or(NoRoute)?;
            path.shared.extend(self.ranks[from].pacer);
            // All say goodbye at once, when no program can see the clock any more. Sharing the
            // links among them would be most of the work of a large job.
            if is_last {
                (path.shared, path.ceiling) = (Vec::new(), 1.0);
            }
            flow.latency = path.latency;
            flow.transfer = self.sharing.begin(index, path.shared, path.ceiling);
        }
        pieces.into_iter().for_each(|piece| flow.push(piece, self.now));
        Ok(())
    }

    /// The pieces that have arrived.
    pub(crate) fn take(&mut self, from: usize, to: usize) -> Vec<Piece> {
        let index = self.flow(from, to);
        self.flows[index].take()
    }

    /// How many bytes have left since the start.
    pub(crate) fn sent(&self, from: usize, to: usize) -> u64 {
        self.flow_between.get(&(from, to)).map_or(0, |&flow| self.flows[flow].sent)
    }

    pub(crate) fn round_trip_bytes(&mut self, from: usize, to: usize) -> usize {
        let path = self.topology.path(from, to);
        path.map_or(0, |path| (2.0 * path.latency as f64 * path.narrowest) as usize)
    }

    pub(crate) fn unsent(&self, from: usize, to: usize) -> u64 {
        self.flow_between.get(&(from, to)).map_or(0, |&flow| self.flows[flow].unsent)
    }

    pub(crate) fn read(
        &mut self,
        from: usize,
        to: usize,
        into: &mut [IoSliceMut<'_>],
    ) -> io::Result<usize> {
        match self.flow_between.get(&(from, to)).map(|&flow| &mut self.flows[flow]) {
            Some(flow) if flow.is_readable() => Ok(flow.read(into)),
            _ => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    pub(crate) fn has_unread(&self, rank: usize) -> bool {
        self.ranks[rank].readable.iter().any(|&flow| self.flows[flow].is_readable())
    }

    pub(crate) fn events(&mut self, rank: usize, into: &mut Vec<Event>) {
        let links = &mut self.ranks[rank];
        into.extend(links.writable.drain(..).map(Event::Writable));
        links.readable.retain(|&flow| {
            let flow = &mut self.flows[flow];
            flow.listed = flow.is_readable();
            if flow.listed {
                into.push(Event::Readable(flow.from));
            }
            flow.listed
        });
    }

    /// Holds the transfers that `rank` begins from now on to `rate` bytes a second between them.
    pub(crate) fn pace(&mut self, rank: usize, rate: Option<f64>) {
        self.ranks[rank].pacer = rate.map(|rate| self.sharing.add_link(rate / 1e9));
    }

    /// Rings after `delay`. If that is work, it shares the host's cores as bytes share a link.
    pub(crate) fn set_alarm(&mut self, rank: usize, delay: u64, is_work: bool, id: usize) {
        const LONGEST_SHARED: u64 = 1 << 56;
        let is_shared = is_work && (1..LONGEST_SHARED).contains(&delay);
        let Some(cores) = self.ranks[rank].cores.filter(|_| is_shared) else {
            self.schedule(self.now.saturating_add(delay), SimEvent::Alarm { id });
            return;
        };
        let index = self.flow(rank, rank);
        let flow = &mut self.flows[index];
        if flow.unsent == 0 {
            flow.transfer = self.sharing.begin(index, vec![cores], 1.0);
        }
        flow.push(Piece::Elsewhere { place: id, length: delay as usize }, self.now);
    }

    /// Moves the clock to the next instant at which something happens, and makes all of it happen.
    /// Returns false if nothing ever will.
    pub(crate) fn step(&mut self, mut wake: impl FnMut(Wakes)) -> bool {
        let SimNetwork { now, event_queue, scheduled, flows, .. } = self;
        self.sharing.share(|index, rate| {
            let flow = &mut flows[index];
            flow.set_rate(rate, *now);
            *scheduled += 1;
            flow.departure = *scheduled;
            let departure = SimEvent::Departure { flow: index };
            event_queue.push(Reverse((flow.next_departure(), *scheduled, departure)));
        });
        let mut happened = false;
        while self.event_queue.peek().is_some_and(|next| !happened || next.0.0 == self.now) {
            let Some(Reverse((time, number, event))) = self.event_queue.pop() else { break };
            if matches!(event, SimEvent::Departure { flow } if self.flows[flow].departure != number)
            {
                continue;
            }
            (self.now, happened) = (time, true);
            wake(match event {
                SimEvent::Departure { flow } => self.depart(flow),
                SimEvent::Arrival { flow } => Wakes::Traffic(self.arrive(flow)),
                SimEvent::Alarm { id } => Wakes::Alarm(id),
            });
        }
        happened
    }

    fn depart(&mut self, index: usize) -> Wakes {
        let flow = &mut self.flows[index];
        flow.depart(self.now);
        let delay = flow.latency.saturating_add(self.jitter.as_mut().map_or(0, Jitter::delay));
        flow.last_arrival = flow.last_arrival.max(self.now.saturating_add(delay));
        let (sender, receiver, arrival) = (flow.from, flow.to, flow.last_arrival);
        if flow.unsent == 0 {
            self.sharing.end(flow.transfer);
        } else {
            let next = flow.next_departure();
            self.flows[index].departure = self.schedule(next, SimEvent::Departure { flow: index });
        }
        if sender == receiver {
            self.flows[index].arrive();
            let [Piece::Elsewhere { place, .. }] = self.flows[index].take()[..] else {
                unreachable!("work is one piece, and ends at once")
            };
            return Wakes::Alarm(place);
        }
        self.ranks[sender].writable.push(receiver);
        self.schedule(arrival, SimEvent::Arrival { flow: index });
        Wakes::Traffic(sender)
    }

    /// Returns the receiver.
    fn arrive(&mut self, index: usize) -> usize {
        let flow = &mut self.flows[index];
        flow.arrive();
        if !std::mem::replace(&mut flow.listed, true) {
            self.ranks[flow.to].readable.push(index);
        }
        flow.to
    }

    fn schedule(&mut self, time: u64, event: SimEvent) -> u64 {
        self.scheduled += 1;
        self.event_queue.push(Reverse((time, self.scheduled, event)));
        self.scheduled
    }
}
