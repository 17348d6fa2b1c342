//! Bytes in flight between all ranks, on a clock of nanoseconds.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::io::{self, IoSlice, IoSliceMut};

use super::description::Description;
use super::flow::{Flow, frames, is_goodbye};
use super::jitter::Jitter;
use super::sharing::Sharing;
use super::topology::Topology;
use crate::transport::Event;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Happening {
    Departure { flow: usize },
    Arrival { flow: usize },
    Alarm { id: usize },
}

/// What a step of the clock means to the ranks.
pub(crate) enum News {
    /// This rank has a link to attend to.
    Traffic(usize),
    Alarm(usize),
}

#[derive(Default)]
struct Port {
    readable: Vec<usize>,
    writable: Vec<usize>,
    /// The link that stands for this rank's pacing.
    pacer: Option<usize>,
}

pub(crate) struct Network {
    now: u64,
    /// By time, then by order of scheduling, so that nothing is left to chance.
    agenda: BinaryHeap<Reverse<(u64, u64, Happening)>>,
    scheduled: u64,
    topology: Topology,
    sharing: Sharing,
    flows: Vec<Flow>,
    flow_between: HashMap<(usize, usize), usize>,
    ports: Vec<Port>,
    pub(crate) jitter: Option<Jitter>,
}

/// There is no way from one rank's host to the other's.
pub(crate) struct NoRoute;

impl Network {
    pub(crate) fn new(description: Description, jitter: Option<Jitter>) -> Network {
        let mut sharing = Sharing::default();
        Network {
            now: 0,
            agenda: BinaryHeap::new(),
            scheduled: 0,
            ports: description.host_of.iter().map(|_| Port::default()).collect(),
            topology: Topology::new(description, &mut sharing),
            sharing,
            flows: Vec::new(),
            flow_between: HashMap::new(),
            jitter,
        }
    }

    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    /// Takes all of `bytes` if nothing of an earlier write is still to leave, and otherwise none.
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
        if flow.unsent > 0 || bytes.iter().all(|slice| slice.is_empty()) {
            return Ok(0);
        }
        let mut path = self.topology.path(from, to).ok_or(NoRoute)?;
        path.shared.extend(self.ports[from].pacer);
        // All say goodbye at once, when no program can see the clock any more. Sharing the links
        // among them would be most of the work of a large job.
        if is_goodbye(bytes) {
            (path.shared, path.ceiling) = (Vec::new(), 1.0);
        }
        flow.latency = path.latency;
        flow.transfer = self.sharing.begin(index, path.shared, path.ceiling);

        for mut frame in frames(bytes) {
            // TCP may cut a stream anywhere.
            let cut = self.jitter.as_mut().map(|jitter| 1 + jitter.below(8 * frame.len()));
            let tail = cut.filter(|&cut| cut < frame.len()).map(|cut| frame.split_off(cut));
            [Some(frame), tail].into_iter().flatten().for_each(|piece| flow.push(piece, self.now));
        }
        Ok(flow.unsent as usize)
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

    pub(crate) fn events(&mut self, rank: usize, into: &mut Vec<Event>) {
        let port = &mut self.ports[rank];
        into.extend(port.writable.drain(..).map(Event::Writable));
        port.readable.retain(|&flow| {
            let flow = &mut self.flows[flow];
            flow.listed = flow.is_readable();
            into.extend(flow.listed.then_some(Event::Readable(flow.from)));
            flow.listed
        });
    }

    /// Holds the transfers that `rank` begins from now on to `rate` bytes a second between them.
    pub(crate) fn pace(&mut self, rank: usize, rate: Option<f64>) {
        self.ports[rank].pacer = rate.map(|rate| self.sharing.add_link(rate / 1e9));
    }

    pub(crate) fn set_alarm(&mut self, time: u64, id: usize) {
        self.schedule(time, Happening::Alarm { id });
    }

    /// Moves the clock to the next instant at which something happens, and makes all of it happen.
    /// Returns false if nothing ever will.
    pub(crate) fn step(&mut self, mut tell: impl FnMut(News)) -> bool {
        let Network { now, agenda, scheduled, flows, .. } = self;
        self.sharing.share(|index, rate| {
            let flow = &mut flows[index];
            flow.set_rate(rate, *now);
            *scheduled += 1;
            flow.departure = *scheduled;
            let departure = Happening::Departure { flow: index };
            agenda.push(Reverse((flow.next_departure(), *scheduled, departure)));
        });
        let mut happened = false;
        while self.agenda.peek().is_some_and(|next| !happened || next.0.0 == self.now) {
            let Some(Reverse((time, number, happening))) = self.agenda.pop() else { break };
            if matches!(happening, Happening::Departure { flow } if self.flows[flow].departure != number)
            {
                continue;
            }
            (self.now, happened) = (time, true);
            tell(match happening {
                Happening::Departure { flow } => News::Traffic(self.depart(flow)),
                Happening::Arrival { flow } => News::Traffic(self.arrive(flow)),
                Happening::Alarm { id } => News::Alarm(id),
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
        self.ports[sender].writable.push(flow.to);
        if flow.unsent == 0 {
            self.sharing.end(flow.transfer);
        } else {
            let next = flow.next_departure();
            self.flows[index].departure = self.schedule(next, Happening::Departure { flow: index });
        }
        self.schedule(arrival, Happening::Arrival { flow: index });
        sender
    }

    /// Returns the receiver.
    fn arrive(&mut self, index: usize) -> usize {
        let flow = &mut self.flows[index];
        flow.arrive();
        if !std::mem::replace(&mut flow.listed, true) {
            self.ports[flow.to].readable.push(index);
        }
        flow.to
    }

    fn schedule(&mut self, time: u64, happening: Happening) -> u64 {
        self.scheduled += 1;
        self.agenda.push(Reverse((time, self.scheduled, happening)));
        self.scheduled
    }
}
