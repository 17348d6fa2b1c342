//! Long messages between two engines that share memory.

use std::sync::Arc;

use super::*;
use crate::Signature;
use crate::protocol::calls::CallRecord;
use crate::transport::shm::ShmTransport;
use crate::transport::shm::segment::Segment;

/// Longer than a ring.
const LENGTH: usize = 400_000;

fn ranks() -> Ranks {
    let engines = Segment::pair_for_test().map(|segment| {
        let rank = segment.own;
        let mut engine =
            Engine::new(Links::over(ShmTransport::new(Arc::new(segment)), rank, 2), AMPLE);
        engine.is_crowded = true;
        engine
    });
    Ranks { network: MemoryNetwork::new(), engines: engines.into() }
}

fn bytes(seed: usize) -> Vec<u8> {
    (0..LENGTH).map(|index| ((index + seed) % 251) as u8).collect()
}

impl Ranks {
    /// Has rank 0 send leaked `bytes` in a call with lasting loans. A crowded rank always lends those.
    fn lend(&mut self, bytes: &[u8]) -> Option<RequestId> {
        let call = CallRecord {
            channel: Channel::default(),
            serial: 0,
            history: 0,
            signature: Signature::new("test"),
            hash: 0,
            site: None,
            superstep: 0,
            superstep_after: 0.into(),
            origin: None,
            is_over: false.into(),
            has_published_ahead: false.into(),
            has_diverted: false.into(),
            has_short_lead: false.into(),
            has_lasting_loans: true.into(),
            child_teams: Default::default(),
        };
        let (to, bytes) = (address(1, 7), &*bytes.to_vec().leak());
        self.on(0, |engine| {
            let message = Outbound {
                to,
                call: Some(&call),
                bytes,
                is_rendezvous: false,
                element: Default::default(),
            };
            let request = engine.start_send(message, || purpose(to.into()))?;
            // SAFETY: the bytes live for ever, and nothing writes to them.
            unsafe { engine.attach(request, bytes.into()) };
            Some(request)
        })
    }

    /// The bytes that rank 1 has read from its ring.
    fn streamed(&self) -> usize {
        self.engines[1].traffic().map(|link| link.received as usize).sum()
    }

    /// Has rank 1 receive into `into`, attached or lent for each poll, until nothing moves.
    fn receive_into(&mut self, into: &mut [u8], is_attached: bool) -> Poll<Outcome> {
        let purpose = purpose(pattern(Some(0), Some(7)));
        let receive = self.on(1, |engine| engine.start_receive(purpose, Memory::Lent));
        if is_attached {
            // SAFETY: the callers leave it alone until the receive has ended.
            self.on(1, |engine| unsafe { engine.attach(receive, into.into()) });
            return self.outcome(1, receive).map_or(Poll::Pending, Poll::Ready);
        }
        self.run();
        self.on(1, |engine| engine.poll_receive(receive, Some(into), Waker::noop()))
    }

    fn fall_asleep(&mut self, rank: usize) -> bool {
        let links = &mut self.engines[rank].links;
        let sleeps = links.begin_sleep();
        links.end_sleep();
        sleeps
    }
}

#[test]
fn every_kind_of_receive_pulls_past_the_ring() {
    let mut ranks = ranks();
    for (seed, is_read_first) in (0..6).map(|seed| (seed, seed % 2 == 1)) {
        let send = ranks.lend(&bytes(seed)).unwrap();
        if is_read_first {
            assert!(ranks.outcome(0, send).is_none());
        }
        let mut received = vec![0; LENGTH];
        match seed / 2 {
            0 => received = ranks.take(1, None, None).unwrap(),
            kind => assert!(ranks.receive_into(&mut received, kind == 1).is_ready()),
        }
        assert!(received == bytes(seed));
        assert!(matches!(ranks.outcome(0, send), Some(Outcome::Sent)));
    }
    assert!(ranks.streamed() < 1000, "{}", ranks.streamed());
}

#[test]
fn a_sender_streams_what_nobody_has_claimed_before_it_sleeps() {
    let mut ranks = ranks();
    let send = ranks.lend(&bytes(0)).unwrap();
    assert!(ranks.outcome(0, send).is_none());
    assert!(!ranks.fall_asleep(0));
    assert!(matches!(ranks.outcome(0, send), Some(Outcome::Sent)));
    assert!(ranks.take(1, None, None).unwrap() == bytes(0));
    assert!(ranks.streamed() > LENGTH);
}

#[test]
fn a_receive_that_is_too_short_gets_the_first_bytes() {
    let (mut ranks, mut start) = (ranks(), [0; 100]);
    ranks.lend(&bytes(3)).unwrap();
    assert!(ranks.receive_into(&mut start, true).is_pending());
    ranks.fall_asleep(0);
    ranks.run();
    assert_eq!((ranks.engines[1].pending_count(), &start[..]), (0, &bytes(3)[..100]));
}

#[test]
fn an_abandoned_loan_is_never_pulled_and_the_next_one_is() {
    let mut ranks = ranks();
    let send = ranks.lend(&bytes(0)).unwrap();
    let receive = ranks.receive(1, Some(0), Some(7));
    ranks.run();
    ranks.on(0, |engine| engine.abandon(send, 0));
    let poll = |engine: &mut Engine| engine.poll_receive(receive, None, Waker::noop());
    assert!(ranks.on(1, poll).is_pending());
    assert!(matches!(ranks.outcome(1, receive), Some(Outcome::Abandoned { culprit: 0 })));

    ranks.lend(&bytes(1)).unwrap();
    assert!(ranks.take(1, None, None).unwrap() == bytes(1));
    assert!(ranks.streamed() < 1000);
}

#[test]
fn a_rank_that_fails_takes_its_memory_back() {
    let mut ranks = ranks();
    ranks.lend(&bytes(0)).unwrap();
    ranks.on(0, |engine| engine.fail(crate::Error::other("it has failed")));
    assert!(ranks.take(1, None, None).is_none());
}

#[test]
fn messages_keep_their_order_around_a_loan() {
    let mut ranks = ranks();
    let sent = [bytes(0), vec![9], bytes(1)];
    for message in &sent {
        ranks.lend(message);
    }
    assert!(sent.iter().all(|message| ranks.take(1, None, None).as_ref() == Some(message)));
}

/// Some of these are trials of a pull, which nobody claims.
#[test]
fn a_programs_send_that_fits_in_the_ring_ends_at_once() {
    for is_crowded in [false, true] {
        let mut ranks = ranks();
        ranks.engines[0].is_crowded = is_crowded;
        for seed in 0..20 {
            let sent = &bytes(seed)[..50_000];
            assert!(ranks.send(0, 1, 7, sent).is_none());
            assert!(ranks.take(1, None, None).unwrap() == sent);
        }
    }
}
