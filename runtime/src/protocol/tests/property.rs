//! Random programs on several ranks, over links that cut bytes at random, against the model.
//!
//! A request is polled only after it has been woken, so a lost wake-up stalls the run and fails it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Wake;

use super::model::{Sent, match_in_order};
use super::*;
use crate::protocol::request::Envelope;
use crate::transport::sim::jitter::Jitter;

const CHANNELS: usize = 2;
const TAGS: usize = 4;

#[test]
fn random_programs_match_as_the_model_does() {
    let seeds = std::env::var("PROTOCOL_SEEDS").map_or(300, |count| count.parse().unwrap());
    let mut seen = Coverage::default();
    for seed in 0..seeds {
        println!("seed {seed}");
        Trial::new(seed).run(&mut seen);
    }
    let Coverage { early, cancelled_sends, cancelled_receives, truncated, claimed, put_back } =
        seen;
    let counts = [early, cancelled_sends, cancelled_receives, truncated, claimed, put_back];
    assert!(counts.iter().all(|&count| count > 100), "{counts:?}");
}

/// How often the runs have reached the rarer states.
#[derive(Default)]
struct Coverage {
    early: usize,
    cancelled_sends: usize,
    cancelled_receives: usize,
    truncated: usize,
    claimed: usize,
    put_back: usize,
}

#[derive(Default)]
struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Flag>) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Owned,
    Lent,
    Attached,
}

/// A send or a receive of the program's.
struct Operation {
    rank: usize,
    pattern: Pattern,
    is_send: bool,
    style: Style,
    bytes: Vec<u8>,
    request: RequestId,
    is_woken: Arc<Flag>,
    outcome: Option<Outcome>,
}

struct Trial {
    random: Jitter,
    ranks: Ranks,
    window: Credit,
    /// The longest message: some dozens of reads, or more than a frame.
    longest: usize,
    operations: Vec<Operation>,
}

/// Message `number` has bytes of its own. The first two name it, if it has two.
fn content(number: usize, length: usize) -> Vec<u8> {
    let byte =
        |index: usize| if index < 2 { number >> (8 * index) } else { number * 7 + index % 251 };
    (0..length).map(|index| byte(index) as u8).collect()
}

impl Trial {
    fn new(seed: u64) -> Trial {
        let mut random = Jitter::new(seed);
        let window = Credit {
            bytes: [16, 300, 20_000][random.below(3)],
            messages: [1, 2, 5, 100][random.below(4)],
        };
        let ranks = Ranks::new(2 + random.below(3), window);
        let most = 64 << random.below(12);
        let mut limit = || {
            let mut random = Jitter::new(random.below(1 << 30) as u64);
            Box::new(move || 1 + random.below(most))
        };
        let (reads, writes) = (limit(), limit());
        let mut streams = ranks.network.streams();
        streams.read_limit = reads;
        streams.write_limit = writes;
        streams.capacity = most * (1 + random.below(4));
        streams.round_trip_bytes = window.bytes * [0, 0, 1, 8][random.below(4)];
        drop(streams);
        Trial { random, ranks, window, longest: (40 * most).min(300_000), operations: Vec::new() }
    }

    fn run(mut self, seen: &mut Coverage) {
        let size = self.ranks.engines.len();
        let sends_in_ten = 3 + self.random.below(5);
        for _ in 0..600 {
            let rank = self.random.below(size);
            match self.random.below(20) {
                0..6 if self.random.below(10) < sends_in_ten => self.send(rank),
                0..6 => self.receive_at_random(rank),
                6 => self.cancel(),
                7 => self.probe(rank, seen),
                8 => self.receive_and_drop(rank, seen),
                9..15 => {
                    let effort = [Effort::AwaitedLink, Effort::AllLinks, Effort::Exhaustive];
                    let effort = effort[self.random.below(3)];
                    self.ranks.on(rank, |engine| engine.pass(effort));
                }
                _ => self.poll_woken(Some(rank)),
            }
            self.check_bounds(rank, seen);
        }
        self.run_until_quiet();
        self.check_nothing_is_left_unmatched();
        self.receive_the_rest();
        self.check_against_model(seen);
    }

    fn add(&mut self, rank: usize, pattern: Pattern, style: Style, bytes: Vec<u8>) -> usize {
        let is_woken = Arc::new(Flag(true.into()));
        self.operations.push(Operation {
            rank,
            pattern,
            is_send: false,
            style,
            bytes,
            request: 0,
            is_woken,
            outcome: None,
        });
        self.operations.len() - 1
    }

    fn length(&mut self) -> usize {
        // Every message and every buffer has room for the message's number.
        2 + match self.random.below(100) {
            0 => self.random.below(self.longest),
            1..15 => self.random.below(self.longest.min(12_000)),
            _ => self.random.below(40),
        }
    }

    fn channel(&mut self) -> Channel {
        Channel { team: self.random.below(CHANNELS) as u64, call: 0 }
    }

    fn pattern(&mut self) -> Pattern {
        let (peer, tag) = (self.random.below(self.ranks.engines.len()), self.random.below(TAGS));
        Pattern {
            channel: self.channel(),
            peer: (self.random.below(3) > 0).then_some(peer),
            tag: (self.random.below(3) > 0).then_some(tag as u32),
        }
    }

    fn send(&mut self, rank: usize) {
        let (peer, tag) = (self.random.below(self.ranks.engines.len()), self.random.below(TAGS));
        let to = Address { channel: self.channel(), peer, tag: tag as u32 };
        let style = [Style::Lent, Style::Attached][self.random.below(2)];
        let (bytes, is_rendezvous) =
            (content(self.operations.len(), self.length()), self.random.below(6) == 0);
        let number = self.add(rank, to.into(), style, bytes);
        let send = &mut self.operations[number];
        send.is_send = true;
        self.ranks.on(rank, |engine| match start_send(engine, to, &send.bytes, is_rendezvous) {
            None => send.outcome = Some(Outcome::Sent),
            Some(request) => {
                send.request = request;
                if style == Style::Attached {
                    // SAFETY: the vector's bytes stay where they are, and as they are, to the end.
                    unsafe { engine.attach(request, send.bytes[..].into()) };
                }
            }
        });
    }

    fn receive_at_random(&mut self, rank: usize) {
        let pattern = self.pattern();
        let style = [Style::Owned, Style::Lent, Style::Attached][self.random.below(3)];
        self.receive(rank, pattern, style);
    }

    fn receive(&mut self, rank: usize, pattern: Pattern, style: Style) {
        let room = if style == Style::Owned { 0 } else { self.length().max(self.length()) };
        let number = self.add(rank, pattern, style, vec![0; room]);
        let receive = &mut self.operations[number];
        self.ranks.on(rank, |engine| {
            if style != Style::Attached {
                let into = (style == Style::Lent).then_some(&mut receive.bytes[..]);
                receive.outcome = engine.try_receive(pattern, None, into, false);
            }
            if receive.outcome.is_none() {
                let memory = if style == Style::Owned { Memory::Owned } else { Memory::Lent };
                receive.request = engine.start_receive(purpose(pattern), memory);
            }
            if style == Style::Attached {
                // SAFETY: the vector's bytes stay where they are, and are read only at the end.
                unsafe { engine.attach(receive.request, (&mut receive.bytes[..]).into()) };
            }
        });
    }

    /// A receive that is dropped must leave no trace, as long as it is its rank's latest.
    fn receive_and_drop(&mut self, rank: usize, seen: &mut Coverage) {
        let pattern = self.pattern();
        let receive =
            self.ranks.on(rank, |engine| engine.start_receive(purpose(pattern), Memory::Owned));
        for _ in 0..self.random.below(12) {
            let any = self.random.below(self.ranks.engines.len());
            self.ranks.on(any, |engine| engine.pass(Effort::Exhaustive));
        }
        let state = &self.ranks.engines[rank].request(receive).state;
        seen.put_back +=
            usize::from(matches!(state, crate::protocol::request::State::Matched { .. }));
        assert!(!self.ranks.on(rank, |engine| engine.abandon(receive, rank)));
    }

    /// A claim is a receive whose message is known at once, and is the one that a probe shows.
    fn probe(&mut self, rank: usize, seen: &mut Coverage) {
        let pattern = self.pattern();
        let claims = self.random.below(2) == 0;
        let claimed = self.ranks.on(rank, |engine| {
            let probed = engine.probe(pattern);
            let claimed = claims.then(|| engine.claim(purpose(pattern)))?;
            assert_eq!(claimed.map(|(envelope, _)| envelope), probed);
            claimed
        });
        let Some((envelope, request)) = claimed else { return };
        let number = self.add(rank, pattern, Style::Attached, vec![0; envelope.length]);
        let receive = &mut self.operations[number];
        receive.request = request;
        // SAFETY: the vector's bytes stay where they are, and are read only at the end.
        self.ranks
            .on(rank, |engine| unsafe { engine.attach(request, (&mut receive.bytes[..]).into()) });
        seen.claimed += 1;
    }

    fn cancel(&mut self) {
        let pending: Vec<&Operation> =
            self.operations.iter().filter(|op| op.outcome.is_none()).collect();
        if !pending.is_empty() {
            let Operation { rank, request, .. } = *pending[self.random.below(pending.len())];
            self.ranks.on(rank, |engine| engine.cancel(request));
        }
    }

    fn poll_woken(&mut self, only: Option<usize>) {
        let pending = self.operations.iter_mut().filter(|operation| operation.outcome.is_none());
        for operation in pending.filter(|operation| only.is_none_or(|rank| rank == operation.rank))
        {
            if !operation.is_woken.0.swap(false, Relaxed) {
                continue;
            }
            let (request, waker) = (operation.request, Waker::from(operation.is_woken.clone()));
            let polled = self.ranks.on(operation.rank, |engine| match operation.style {
                Style::Attached => engine.poll(request, &waker),
                Style::Owned => engine.poll_receive(request, None, &waker),
                Style::Lent if operation.is_send => {
                    engine.poll_send(request, &operation.bytes, &waker)
                }
                Style::Lent => engine.poll_receive(request, Some(&mut operation.bytes), &waker),
            });
            if let Poll::Ready(outcome) = polled {
                operation.outcome = Some(outcome);
            }
        }
    }

    fn run_until_quiet(&mut self) {
        loop {
            self.ranks.run();
            let is_due = |op: &Operation| op.outcome.is_none() && op.is_woken.0.load(Relaxed);
            if !self.operations.iter().any(is_due) {
                return;
            }
            self.poll_woken(None);
        }
    }

    /// What no receive has asked for is within the credit.
    fn check_bounds(&self, rank: usize, seen: &mut Coverage) {
        let messages = || self.ranks.engines[rank].messages.iter().map(|(_, message)| message);
        seen.early += messages().filter(|message| message.is_early).count();
        for peer in 0..self.ranks.engines.len() {
            let prices =
                || messages().filter(|m| m.address.peer == peer).map(|message| message.price);
            assert!(prices().map(|price| price.messages).sum::<usize>() <= self.window.messages);
            let widest = self.window.bytes.max(4 * self.ranks.network.streams().round_trip_bytes);
            assert!(prices().map(|price| price.bytes).sum::<usize>() <= widest);
        }
    }

    /// The number of the message that a receive has got.
    fn number_received(receive: &Operation) -> Option<usize> {
        let Some(Outcome::Received(_, owned)) = &receive.outcome else { return None };
        let bytes = if receive.style == Style::Owned { owned } else { &receive.bytes };
        Some(usize::from(u16::from_le_bytes([bytes[0], bytes[1]])))
    }

    /// The messages for `rank` that have not been cancelled, in the order of sending.
    fn sent_to(&self, rank: usize) -> Vec<Sent> {
        let sent = |(number, send): (usize, &Operation)| {
            let is_sent = send.is_send && send.outcome != Some(Outcome::Cancelled);
            let to = send.pattern.exact().filter(|to| is_sent && to.peer == rank)?;
            Some(Sent { address: Address { peer: send.rank, ..to }, number })
        };
        self.operations.iter().enumerate().filter_map(sent).collect()
    }

    fn unreceived_by(&self, rank: usize) -> Vec<Sent> {
        let received: Vec<usize> =
            self.operations.iter().filter_map(Trial::number_received).collect();
        self.sent_to(rank).into_iter().filter(|sent| !received.contains(&sent.number)).collect()
    }

    fn check_nothing_is_left_unmatched(&self) {
        for rank in 0..self.ranks.engines.len() {
            let unreceived = self.unreceived_by(rank);
            for receive in &self.operations {
                if receive.rank == rank && !receive.is_send && receive.outcome.is_none() {
                    let fitting =
                        unreceived.iter().find(|sent| receive.pattern.fits(&sent.address));
                    assert!(
                        fitting.is_none(),
                        "rank {rank}: {:?} lacks {fitting:?}",
                        receive.pattern
                    );
                }
            }
        }
    }

    /// Cancels the receives that nothing fits, and receives the other messages, newest first.
    fn receive_the_rest(&mut self) {
        for receive in self.operations.iter().filter(|op| !op.is_send && op.outcome.is_none()) {
            self.ranks.on(receive.rank, |engine| engine.cancel(receive.request));
        }
        for rank in 0..self.ranks.engines.len() {
            for Sent { address, .. } in self.unreceived_by(rank).into_iter().rev() {
                self.receive(rank, address.into(), Style::Owned);
            }
        }
        self.run_until_quiet();
        assert!(self.operations.iter().all(|operation| operation.outcome.is_some()));
        for engine in &self.ranks.engines {
            assert_eq!(
                (engine.requests.len(), engine.messages.len(), engine.pending_count()),
                (0, 0, 0)
            );
            assert!(engine.deferred.is_empty() && engine.deferring_peers.is_empty());
        }
    }

    fn check_against_model(&self, seen: &mut Coverage) {
        for rank in 0..self.ranks.engines.len() {
            let own = self.operations.iter().filter(|operation| operation.rank == rank);
            let mut receives: Vec<(&Operation, Envelope, &[u8])> = Vec::new();
            for operation in own {
                match &operation.outcome {
                    Some(Outcome::Received(envelope, owned)) if operation.style == Style::Owned => {
                        receives.push((operation, *envelope, owned));
                    }
                    Some(Outcome::Received(envelope, _)) => {
                        receives.push((operation, *envelope, &operation.bytes))
                    }
                    Some(Outcome::Cancelled) if operation.is_send => seen.cancelled_sends += 1,
                    Some(Outcome::Cancelled) => seen.cancelled_receives += 1,
                    other => assert!(operation.is_send && other == &Some(Outcome::Sent)),
                }
            }
            let sent = self.sent_to(rank);
            assert_eq!(sent.len(), receives.len());
            let senders =
                receives.iter().map(|(receive, envelope, _)| (receive.pattern, envelope.source));
            for (&(receive, envelope, bytes), number) in
                receives.iter().zip(match_in_order(sent, senders))
            {
                assert_eq!(
                    Trial::number_received(receive),
                    number,
                    "rank {rank}: {:?}",
                    receive.pattern
                );
                let send = &self.operations[number.unwrap()];
                assert_eq!(
                    (Some(envelope.tag), envelope.length),
                    (send.pattern.tag, send.bytes.len())
                );
                let kept = bytes.len().min(envelope.length);
                assert!(
                    bytes[..kept] == send.bytes[..kept]
                        && bytes[kept..].iter().all(|&byte| byte == 0)
                );
                seen.truncated += usize::from(kept < envelope.length);
            }
        }
    }
}
