//! Bytes in flight between all ranks, on a clock of nanoseconds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::io::{self, IoSlice, IoSliceMut};

use super::description::Description;
use super::flow::Flow;
use super::jitter::Jitter;
use super::sharing::Sharing;
use super::topology::Topology;
use crate::transport::Event;

/// The bytes that may wait to leave on one connection. As in a socket's buffer they keep their order,
/// so the chunks of a pipeline take turns, and a grant never waits behind much more than this.
const QUEUED: u64 = 1 << 20;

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
        SimNetwork {
            now: 0,
            event_queue: BinaryHeap::new(),
            scheduled: 0,
            ranks: description.host_of.iter().map(|_| RankLinks::default()).collect(),
            topology: Topology::new(description, &mut sharing),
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
        let index = *self.flow_between.entry((from, to)).or_insert(self.flows.len());
        if index == self.flows.len() {
            self.flows.push(Flow::new(from, to));
        }
        let flow = &mut self.flows[index];
        if flow.unsent >= QUEUED || bytes.iter().all(|slice| slice.is_empty()) {
            return Ok(0);
        }
        let queued = flow.unsent;
        if queued == 0 {
            let mut path = self.topology.path(from, to).ok_or(NoRoute)?;
            path.shared.extend(self.ranks[from].pacer);
            // All say goodbye at once, when no program can see the clock any more. Sharing the
            // links among them would be most of the work of a large job.
            if (self.framing.is_last)(bytes) {
                (path.shared, path.ceiling) = (Vec::new(), 1.0);
            }
            flow.latency = path.latency;
            flow.transfer = self.sharing.begin(index, path.shared, path.ceiling);
        }
        for mut frame in (self.framing.split)(bytes) {
            // TCP may cut a stream anywhere.
            let cut = self.jitter.as_mut().map(|jitter| 1 + jitter.below(8 * frame.len()));
            let tail = cut.filter(|&cut| cut < frame.len()).map(|cut| frame.split_off(cut));
            flow.push(frame, self.now);
            if let Some(tail) = tail {
                flow.push(tail, self.now);
            }
        }
        Ok((flow.unsent - queued) as usize)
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

    pub(crate) fn set_alarm(&mut self, time: u64, id: usize) {
        self.schedule(time, SimEvent::Alarm { id });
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
                SimEvent::Departure { flow } => Wakes::Traffic(self.depart(flow)),
                SimEvent::Arrival { flow } => Wakes::Traffic(self.arrive(flow)),
                SimEvent::Alarm { id } => Wakes::Alarm(id),
            });
        }
        happened
    }

    /// Returns the sender.
    fn depart(&mut self, index: usize) -> usize {
        let flow = &mut self.flows[index];
        flow.depart(self.now);
        let delay = flow.latency.saturating_add(self.jitter.as_mut().map_or(0, Jitter::delay));
        flow.last_arrival = flow.last_arrival.max(self.now.saturating_add(delay));
        let (sender, arrival) = (flow.from, flow.last_arrival);
        self.ranks[sender].writable.push(flow.to);
        if flow.unsent == 0 {
            self.sharing.end(flow.transfer);
        } else {
            let next = flow.next_departure();
            self.flows[index].departure = self.schedule(next, SimEvent::Departure { flow: index });
        }
        self.schedule(arrival, SimEvent::Arrival { flow: index });
        sender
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
