//! The fuzz targets of the job layer.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex};
use tokio_util::codec::Decoder;

use super::codec::{Codec, encode};
use super::coordinator::{Action, Coordinator, Exit};
use super::protocol::{FromRank, JoinRequest, RankMessage, ToRank};
use crate::common::roster::{Host, Roster};
use crate::transport::tcp::handshake::{CONTROL_SERVER, HandshakeError, Identity};
use crate::transport::tcp::secret::Secret;

const RANKS: usize = 2;
/// The bytes that the sides of a handshake send in turn.
const TURNS: [usize; 3] = [40, 72, 32];

/// Neither side of the handshake accepts bytes made without the secret, or a damaged handshake.
pub fn handshake(input: &[u8]) {
    let secret = Secret::from_text("fuzz");
    let outsider = || tokio::io::join(input, tokio::io::sink());
    for name in [0, CONTROL_SERVER] {
        let identity = Identity::new(&secret, name);
        assert!(matches!(identity.answer(&mut outsider()).now_or_never(), Some(Err(_))));
        assert!(matches!(identity.call(&mut outsider(), 1).now_or_never(), Some(Err(_))));
    }
    let (caller, answerer) = (Identity::new(&secret, 1), Identity::new(&secret, 0));
    let is_intact = input.iter().take(TURNS.iter().sum()).all(|&flips| flips == 0);
    let (_, admitted) = shake_hands(caller, 0, answerer, input);
    assert_eq!(admitted.ok(), is_intact.then_some(1));
}

/// What each side makes of a handshake whose bytes are xored with `damage` on their way.
fn shake_hands(
    caller: Identity,
    callee: usize,
    answerer: Identity,
    damage: &[u8],
) -> (Result<(), HandshakeError>, Result<usize, HandshakeError>) {
    let ((mut calling, near), (mut answering, far)) = (duplex(256), duplex(256));
    let call =
        async move { Ok(caller.call(&mut calling, callee).await?.send(&mut calling).await?) };
    let answer = async move { answerer.answer(&mut answering).await };
    let mut all = Box::pin(async { tokio::join!(call, answer, relay(near, far, damage)) });
    let ended = (0..20).find_map(|_| all.as_mut().now_or_never());
    ended.map(|(called, answered, _)| (called, answered)).expect("a handshake ends")
}

async fn relay(mut from: DuplexStream, mut to: DuplexStream, damage: &[u8]) -> io::Result<()> {
    let mut damage = damage.iter();
    for length in TURNS {
        let mut bytes = vec![0; length];
        from.read_exact(&mut bytes).await?;
        for (byte, flips) in bytes.iter_mut().zip(&mut damage) {
            *byte ^= flips;
        }
        to.write_all(&bytes).await?;
        std::mem::swap(&mut from, &mut to);
    }
    Ok(())
}

/// Decodes `input` as control frames, and then plays it to a coordinator as events. Whatever ranks
/// say, the job fails at most once, and is over when all have exited.
pub fn control(input: &[u8]) {
    let (mut up, mut down) = (BytesMut::from(input), BytesMut::from(input));
    while let Ok(Some(_)) = Codec::<FromRank, ToRank>::default().decode(&mut up) {}
    while let Ok(Some(_)) = Codec::<ToRank, FromRank>::default().decode(&mut down) {}

    let Some((&mode, mut events)) = input.split_first() else { return };
    let (host_timeout, mut now) = (Duration::from_secs(1), Duration::ZERO);
    let mut coordinator = if mode % 2 == 0 {
        let hosts = vec![Host::default(); RANKS];
        let roster = Roster { host_of: (0..RANKS).collect(), hosts, ..Roster::default() };
        Coordinator::new(roster, host_timeout)
    } else {
        Coordinator::without_agents(RANKS, BTreeMap::new(), host_timeout)
    };
    while let Ok(((kind, detail), rest)) = postcard::take_from_bytes::<(u8, u8)>(events) {
        events = rest;
        let rank = usize::from(detail) % RANKS;
        match kind % 8 {
            0 => {
                let request = JoinRequest { size: RANKS, ..JoinRequest::default() };
                coordinator.receive(now, rank, FromRank(RankMessage::Join(Box::new(request))));
            }
            1 => {
                now += Duration::from_millis(10 * u64::from(detail));
                coordinator.tick(now);
            }
            2 => coordinator.exited(now, rank, Exit::Code((detail / 2).into())),
            3 => coordinator.request_status(now),
            4 => coordinator.time_out(now, now),
            _ => {
                let Ok((message, rest)) = postcard::take_from_bytes(events) else { break };
                events = rest;
                coordinator.receive(now, rank, message);
            }
        }
    }
    for rank in 0..RANKS {
        coordinator.exited(now, rank, Exit::Signal(9));
    }
    for seconds in 1..=3 {
        coordinator.tick(now + Duration::from_secs(seconds));
    }
    assert!(coordinator.is_over());
    let mut failures = 0;
    while let Some(action) = coordinator.poll() {
        match action {
            Action::Send(_, message) => drop(encode(&message).expect("a message can be sent")),
            Action::Failed { .. } => failures += 1,
            _ => {}
        }
    }
    assert!(failures <= 1);
}
