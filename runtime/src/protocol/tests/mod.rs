//! The protocol on its own: engines over links in memory, with no thread, clock or team.
#![allow(unsafe_code)]

mod cases;
mod loans;
mod model;
mod property;

use std::task::{Poll, Waker};
use std::time::Duration;

use super::credit::Credit;
use super::engine::{Alert, Effort, Engine};
use super::matching::{Address, Channel, Pattern};
use super::request::{Memory, Outcome, Purpose, RequestId};
use super::sending::Outbound;
use crate::transport::links::Links;
use crate::transport::memory::MemoryNetwork;

const AMPLE: Credit = Credit { bytes: 1 << 20, messages: 1000 };

/// The engines of one job.
struct Ranks {
    network: MemoryNetwork,
    engines: Vec<Engine>,
}

impl Ranks {
    fn new(size: usize, window: Credit) -> Ranks {
        let network = MemoryNetwork::new();
        let engine = |rank| Engine::new(Links::over(network.transport(rank), rank, size), window);
        Ranks { engines: (0..size).map(engine).collect(), network }
    }

    /// Calls `work` on one engine, as a rank does under its lock. The protocol must not be broken.
    fn on<T>(&mut self, rank: usize, work: impl FnOnce(&mut Engine) -> T) -> T {
        let engine = &mut self.engines[rank];
        let result = work(engine);
        let notifications = engine.settle();
        match notifications.alerts.first() {
            Some(Alert::Malformed { peer, what }) => panic!("rank {peer} sent rank {rank} {what}"),
            Some(_) => panic!("rank {rank} has found a mismatch, or lost a link"),
            None => {}
        }
        for waker in notifications.first_waker.into_iter().chain(notifications.other_wakers) {
            waker.wake();
        }
        result
    }

    /// Serves all links until nothing moves.
    fn run(&mut self) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for rank in 0..self.engines.len() {
                has_moved |= self.on(rank, |engine| engine.pass(Effort::Exhaustive));
            }
        }
    }

    /// A send with attached memory, which is leaked. `None` if it has ended at once.
    fn send(&mut self, from: usize, to: usize, tag: u32, bytes: &[u8]) -> Option<RequestId> {
        let bytes: &[u8] = bytes.to_vec().leak();
        self.on(from, |engine| {
            let request = start_send(engine, address(to, tag), bytes, false)?;
            // SAFETY: the bytes live for ever, and nothing writes to them.
            unsafe { engine.attach(request, bytes.into()) };
            Some(request)
        })
    }

    /// A receive into a vector of the engine's.
    fn receive(&mut self, rank: usize, peer: Option<usize>, tag: Option<u32>) -> RequestId {
        self.on(rank, |engine| engine.start_receive(purpose(pattern(peer, tag)), Memory::Owned))
    }

    /// Runs the links, and gives the bytes of such a receive if it has ended.
    fn received(&mut self, rank: usize, receive: RequestId) -> Option<Vec<u8>> {
        self.run();
        match self.on(rank, |engine| engine.poll_receive(receive, None, Waker::noop())) {
            Poll::Ready(Outcome::Received(_, bytes)) => Some(bytes),
            Poll::Ready(other) => panic!("the receive has ended with {other:?}"),
            Poll::Pending => None,
        }
    }

    fn take(&mut self, rank: usize, peer: Option<usize>, tag: Option<u32>) -> Option<Vec<u8>> {
        let receive = self.receive(rank, peer, tag);
        self.received(rank, receive)
    }

    fn outcome(&mut self, rank: usize, request: RequestId) -> Option<Outcome> {
        self.run();
        self.on(rank, |engine| engine.test(request))
    }
}

fn start_send(
    engine: &mut Engine,
    to: Address,
    bytes: &[u8],
    is_rendezvous: bool,
) -> Option<RequestId> {
    engine.start_send(
        Outbound { to, call: None, bytes, is_rendezvous, element: Default::default() },
        || purpose(to.into()),
    )
}

fn address(peer: usize, tag: u32) -> Address {
    Address { channel: Channel::default(), peer, tag }
}

fn pattern(peer: Option<usize>, tag: Option<u32>) -> Pattern {
    Pattern { channel: Channel::default(), peer, tag }
}

fn purpose(pattern: Pattern) -> Purpose {
    let since = Duration::ZERO;
    Purpose {
        pattern,
        call: None,
        name: "test",
        site: None,
        superstep: 0,
        since,
        is_background: false,
    }
}
