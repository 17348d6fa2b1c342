//! One rule of the protocol at a time.

use std::io::IoSlice;

use super::*;
use crate::protocol::frame::{Header, Kind, Scope};
use crate::protocol::request::Envelope;
use crate::transport::Transport;

const SCARCE: Credit = Credit { bytes: 100, messages: 2 };

#[test]
fn the_oldest_receive_that_fits_gets_the_message() {
    let mut ranks = Ranks::new(3, AMPLE);
    let patterns = [(Some(2), None), (None, Some(5)), (Some(1), Some(5)), (None, None)];
    let receives = patterns.map(|(peer, tag)| ranks.receive(0, peer, tag));
    for text in [b"a", b"b", b"c"] {
        ranks.send(1, 0, 5, text);
    }
    let received = receives.map(|receive| ranks.received(0, receive));
    assert_eq!(received, [None, Some(b"a".to_vec()), Some(b"b".to_vec()), Some(b"c".to_vec())]);
}

#[test]
fn bytes_beyond_the_credit_wait_until_it_returns() {
    let mut ranks = Ranks::new(2, Credit { bytes: 100, ..AMPLE });
    assert_eq!(ranks.send(0, 1, 0, &[1; 60]), None);
    let second = ranks.send(0, 1, 1, &[2; 60]).unwrap();
    assert_eq!(ranks.outcome(0, second), None);
    assert_eq!(ranks.take(1, Some(0), Some(0)), Some(vec![1; 60]));
    assert_eq!(ranks.outcome(0, second), Some(Outcome::Sent));
}

#[test]
fn a_receiver_holds_only_its_window_and_can_still_ask_for_any_message() {
    let mut ranks = Ranks::new(2, SCARCE);
    for tag in 0..200 {
        ranks.send(0, 1, tag, &[tag as u8]);
    }
    for tag in (0..200).rev() {
        assert_eq!(ranks.take(1, None, Some(tag)), Some(vec![tag as u8]));
        assert!(ranks.engines[1].messages.len() <= SCARCE.messages);
    }
    assert_eq!(ranks.engines[0].pending_count(), 0);
}

#[test]
fn a_message_that_came_early_does_not_overtake_for_a_wider_receive() {
    let mut ranks = Ranks::new(2, SCARCE);
    for tag in 0..9 {
        ranks.send(0, 1, tag, &[tag as u8]);
    }
    ranks.run();
    let dropped = ranks.receive(1, Some(0), Some(6));
    assert_eq!(ranks.on(1, |engine| engine.probe(pattern(None, Some(8)))), None);
    ranks.run();
    let envelope = ranks.on(1, |engine| engine.probe(pattern(None, Some(8))));
    assert_eq!(
        envelope,
        Some(Envelope { source: 0, tag: 8, length: 1, element: Default::default() })
    );
    assert!(!ranks.on(1, |engine| engine.abandon(dropped, 1)));
    let order: Vec<u8> = (0..9).flat_map(|_| ranks.take(1, None, None).unwrap()).collect();
    assert_eq!(order, [0, 1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_query_stands_through_any_number_of_others() {
    let mut ranks = Ranks::new(2, SCARCE);
    for _ in 0..5 {
        ranks.send(0, 1, 0, b"never received");
    }
    let patient = ranks.receive(1, Some(0), Some(1));
    for tag in 2..500 {
        let receive = ranks.receive(1, Some(0), Some(tag));
        assert_eq!(ranks.received(1, receive), None);
        ranks.send(0, 1, tag, &tag.to_le_bytes());
        assert_eq!(ranks.received(1, receive), Some(tag.to_le_bytes().to_vec()));
    }
    ranks.send(0, 1, 1, b"at last");
    assert_eq!(ranks.received(1, patient), Some(b"at last".to_vec()));
}

#[test]
fn message_ids_may_wrap_while_messages_are_deferred() {
    let mut ranks = Ranks::new(2, SCARCE);
    ranks.engines[0].peer(1).next_id = u32::MAX - 4;
    for tag in 0..10 {
        ranks.send(0, 1, tag, &[tag as u8]);
    }
    for tag in [8, 3] {
        ranks.run();
        ranks.on(1, |engine| engine.probe(pattern(None, Some(tag))));
    }
    let order: Vec<u8> = (0..10).flat_map(|_| ranks.take(1, None, None).unwrap()).collect();
    assert_eq!(order, Vec::from_iter(0..10));
}

#[test]
fn a_send_is_cancelled_only_before_it_is_matched() {
    let mut ranks = Ranks::new(2, SCARCE);
    let [announced, matched, deferred] =
        [0, 1, 2].map(|tag| ranks.send(0, 1, tag, &[7; 500]).unwrap());
    ranks.on(1, |engine| engine.pass(Effort::Exhaustive));
    let receive = ranks.receive(1, None, Some(1));
    for send in [deferred, matched, announced] {
        ranks.on(0, |engine| engine.cancel(send));
    }
    assert_eq!(ranks.outcome(0, announced), Some(Outcome::Cancelled));
    assert_eq!(ranks.outcome(0, deferred), Some(Outcome::Cancelled));
    assert_eq!(ranks.outcome(0, matched), Some(Outcome::Sent));
    assert_eq!(ranks.received(1, receive), Some(vec![7; 500]));
    assert_eq!(ranks.take(1, None, None), None);
}

#[test]
fn an_abandoned_send_tells_its_receive_whom_to_blame() {
    let mut ranks = Ranks::new(3, AMPLE);
    let receive = ranks.receive(1, None, None);
    let send = ranks.on(0, |engine| start_send(engine, address(1, 0), &[0; 9], true)).unwrap();
    ranks.run();
    assert!(ranks.on(0, |engine| engine.abandon(send, 2)));
    assert_eq!(ranks.outcome(1, receive), Some(Outcome::Abandoned { culprit: 2 }));
}

#[test]
fn a_claimed_message_is_hidden_until_it_is_put_back() {
    let mut ranks = Ranks::new(2, AMPLE);
    ranks.send(0, 1, 0, b"first");
    ranks.send(0, 1, 0, b"second");
    ranks.run();
    let (envelope, claim) =
        ranks.on(1, |engine| engine.claim(purpose(pattern(None, None)))).unwrap();
    let next = ranks.on(1, |engine| engine.probe(pattern(None, None))).unwrap();
    assert_eq!((envelope.length, next.length), (5, 6));
    ranks.on(1, |engine| engine.abandon(claim, 1));
    assert_eq!(ranks.take(1, None, None), Some(b"first".to_vec()));
}

#[test]
fn a_send_that_is_cancelled_while_claimed_ends_when_the_claim_is_dropped() {
    let mut ranks = Ranks::new(2, SCARCE);
    let send = ranks.send(0, 1, 0, &[7; 500]).unwrap();
    ranks.run();
    let (_, claim) = ranks.on(1, |engine| engine.claim(purpose(pattern(None, None)))).unwrap();
    ranks.on(0, |engine| engine.cancel(send));
    assert_eq!(ranks.outcome(0, send), None);
    ranks.on(1, |engine| engine.abandon(claim, 1));
    assert_eq!(ranks.outcome(0, send), Some(Outcome::Cancelled));
    assert_eq!(ranks.take(1, None, None), None);
}

#[test]
fn dropping_a_receive_that_has_ended_untested_loses_its_message() {
    let mut ranks = Ranks::new(2, AMPLE);
    let room = vec![0; 4].leak();
    let receive = ranks.on(1, |engine| {
        let receive = engine.start_receive(purpose(pattern(None, None)), Memory::Lent);
        // SAFETY: the bytes live for ever, and nothing else uses them.
        unsafe { engine.attach(receive, room.into()) };
        receive
    });
    ranks.send(0, 1, 0, b"lost");
    ranks.run();
    assert!(ranks.on(1, |engine| engine.abandon(receive, 1)));
}

#[test]
fn long_sends_that_take_all_the_credit_do_not_hold_up_short_ones() {
    let mut ranks = Ranks::new(2, Credit { bytes: 1000, messages: 2 });
    for _ in 0..5 {
        assert!(ranks.send(0, 1, 0, &[0; 2000]).is_some());
    }
    // Each takes 256 bytes more than its length.
    let waits = [1, 2, 3, 4].map(|byte| ranks.send(0, 1, 0, &[byte]).is_some());
    assert_eq!(waits, [false, false, false, true]);
    let firsts: Vec<u8> = (0..9).map(|_| ranks.take(1, None, None).unwrap()[0]).collect();
    assert_eq!(firsts, [0, 0, 0, 0, 0, 1, 2, 3, 4]);
}

#[test]
fn receives_are_asked_about_once_while_the_window_stays_full() {
    let bytes_of_queries = |count: u32| {
        let mut ranks = Ranks::new(2, SCARCE);
        for _ in 0..SCARCE.messages {
            ranks.send(0, 1, count, b"never received");
        }
        let receives: Vec<_> = (0..count).map(|tag| ranks.receive(1, Some(0), Some(tag))).collect();
        for (tag, receive) in (0..count).zip(receives) {
            ranks.send(0, 1, tag, &[1]);
            assert_eq!(ranks.received(1, receive), Some(vec![1]));
        }
        ranks.engines[1].traffic().map(|traffic| traffic.sent).sum::<u64>()
    };
    assert!(bytes_of_queries(500) <= 15 * bytes_of_queries(50));
}

#[test]
fn a_failed_engine_leaves_attached_memory_alone() {
    let mut ranks = Ranks::new(2, AMPLE);
    let mut buffer = [0u8; 4];
    ranks.on(1, |engine| {
        let receive = engine.start_receive(purpose(pattern(None, None)), Memory::Lent);
        // SAFETY: the buffer is left alone until the engine has failed.
        unsafe { engine.attach(receive, (&mut buffer[..]).into()) };
        engine.fail(crate::Error::other("the job has failed"));
    });
    ranks.send(0, 1, 0, b"late");
    ranks.run();
    assert_eq!(buffer, [0; 4]);
}

/// The fast path must refuse what the usual one does, in the same words.
#[test]
fn frames_that_break_the_protocol_are_refused_on_both_paths() {
    let eager = Header::new(Kind::Eager, 0);
    let cases = [
        (Header { credit_bytes: 1, ..eager }, "more credit than was spent"),
        (Header { credit_messages: 1, ..eager }, "more credit than was spent"),
        (Header { total: 101, payload: 101, ..eager }, "a message beyond its credit"),
        (Header { payload: 1, ..eager }, "a message shorter than its frame"),
        (Header { call: 3, ..eager }, "a call that was never described"),
        (Header { scope: Scope::Tag, ..eager }, "an answer to no query"),
        (Header::new(Kind::NoMatch, 0), "an answer to no query"),
        (Header { payload: 1, ..Header::new(Kind::Data, 4) }, "bytes of an unknown message"),
    ];
    for ((header, expected), is_fast) in
        cases.into_iter().flat_map(|case| [(case, false), (case, true)])
    {
        let mut ranks = Ranks::new(2, SCARCE);
        ranks.run();
        let frame = [&header.encode()[..], &vec![0; header.payload as usize]].concat();
        ranks.network.transport(0).write(1, &[IoSlice::new(&frame)]).unwrap();
        let engine = &mut ranks.engines[1];
        if is_fast {
            assert_eq!(engine.try_receive(header.address(0).into(), None, None, false), None);
        } else {
            engine.pass(Effort::Exhaustive);
        }
        let alerts = engine.settle().alerts;
        assert!(
            matches!(alerts[..], [Alert::Malformed { peer: 0, what }] if what == expected),
            "{header:?}"
        );
    }
}

#[test]
fn each_peer_is_reached_over_its_own_transport() {
    let networks = [MemoryNetwork::new(), MemoryNetwork::new()];
    // Ranks 0 and 1 share the first network. Rank 2 reaches both over the second.
    let engine = |rank: usize| {
        let transports = networks.iter().map(|network| Box::new(network.transport(rank)) as _);
        let chosen = (0..3).map(|peer| u8::from(rank == 2 || peer == 2)).collect();
        Engine::new(Links::new(rank, transports.collect(), chosen), AMPLE)
    };
    let mut ranks = Ranks { engines: (0..3).map(engine).collect(), network: networks[0].clone() };
    let transfers = || networks.each_ref().map(|network| network.streams().transfers);
    ranks.send(1, 0, 0, b"near");
    assert_eq!(transfers(), [1, 0]);
    ranks.send(2, 0, 0, b"far");
    assert_eq!(transfers(), [1, 1]);
    assert!(ranks.engines[0].links.has_unread());
    assert_eq!(ranks.take(0, Some(2), None), Some(b"far".to_vec()));
    assert_eq!(ranks.take(0, None, None), Some(b"near".to_vec()));
    assert!(!ranks.engines[0].links.has_unread());
}

/// How many bytes `from` can send to rank 0 in messages of 1,000, before one has to wait for rank 0.
fn send_until_short(ranks: &mut Ranks, from: usize) -> usize {
    let mut sends = 0;
    while ranks.send(from, 0, 0, &[0; 1000]).is_none() {
        sends += 1;
    }
    for _ in 0..=sends {
        assert!(ranks.take(0, Some(from), None).is_some());
    }
    ranks.on(0, |engine| engine.return_credit_now(from));
    ranks.run();
    1000 * sends
}

#[test]
fn a_window_doubles_until_it_holds_four_round_trips() {
    for (round_trip_bytes, windows) in
        [(500, [2000; 5]), (5000, [2000, 4000, 8000, 16_000, 16_000])]
    {
        let mut ranks = Ranks::new(2, Credit { bytes: 2000, messages: 100 });
        ranks.network.streams().round_trip_bytes = round_trip_bytes;
        assert_eq!([(); 5].map(|()| send_until_short(&mut ranks, 1)), windows);
    }
}

#[test]
fn windows_together_stay_within_the_receivers_budget() {
    let mut ranks = Ranks::new(3, Credit { bytes: 2000, messages: 100 });
    ranks.network.streams().round_trip_bytes = 1 << 30;
    ranks.engines[0].widening_left = 3000;
    let windows = [1, 2, 1, 2, 1, 2].map(|from| send_until_short(&mut ranks, from));
    assert_eq!(windows, [2000, 2000, 4000, 3000, 4000, 3000]);
}
