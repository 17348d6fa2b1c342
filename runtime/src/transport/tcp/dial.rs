//! Finds the address at which a peer answers, by racing all of them.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::handshake::{Identity, Proof, Refusal};

/// The lead that an address is given over the next, unless it fails sooner.
const HEAD_START: Duration = Duration::from_millis(30);
const RETRY: Duration = Duration::from_millis(250);
/// The kernel doubles its wait for each lost SYN, which would outlast a short cut. Starting afresh
/// does not, and this is long enough for a round trip through full queues.
const CONNECT: Duration = Duration::from_millis(2500);

/// A connection to the right peer, which has yet to see the caller's proof.
pub(crate) struct Reached {
    pub(crate) stream: TcpStream,
    pub(crate) address: SocketAddr,
    pub(crate) proof: Proof,
}

pub(crate) enum Unreached {
    /// The peer answers, and is from another build.
    OtherBuild(Refusal),
    /// Each address with what came of it.
    Tried(String),
}

pub(crate) async fn attempt(
    identity: Identity,
    peer: usize,
    address: SocketAddr,
) -> Result<Reached, Refusal> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    crate::sys::suit_to_address((&socket).into(), address);
    let connected = timeout(CONNECT, socket.connect(address)).await;
    let mut stream = connected.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into()))?;
    stream.set_nodelay(true)?;
    let proof = identity.call(&mut stream, peer).await?;
    Ok(Reached { stream, address, proof })
}

/// Tries `addresses`, best first, again and again until `deadline`.
pub(crate) async fn race(
    identity: Identity,
    peer: usize,
    addresses: &[SocketAddr],
    deadline: Instant,
) -> Result<Reached, Unreached> {
    let mut outcomes = vec!["no answer".to_owned(); addresses.len()];
    let mut attempts = JoinSet::new();
    let start = |attempts: &mut JoinSet<_>, index: usize, delay: Option<Duration>| {
        let address = addresses[index];
        attempts.spawn(async move {
            if let Some(delay) = delay {
                sleep(delay).await;
            }
            (index, attempt(identity, peer, address).await)
        });
    };
    let mut untried = 0..addresses.len();
    loop {
        if let Some(index) = untried.next() {
            start(&mut attempts, index, None);
        }
        tokio::select! {
            biased;
            Some(Ok((index, outcome))) = attempts.join_next() => match outcome {
                Ok(reached) => return Ok(reached),
                Err(refusal @ Refusal::OtherBuild { .. }) => return Err(Unreached::OtherBuild(refusal)),
                Err(refusal) => {
                    outcomes[index] = describe(&refusal);
                    start(&mut attempts, index, Some(RETRY));
                }
            },
            () = sleep_until(deadline) => break,
            () = sleep(HEAD_START), if !untried.is_empty() => {}
        }
    }
    let tried = addresses.iter().zip(outcomes).map(|(address, why)| format!("{address} ({why})"));
    Err(Unreached::Tried(tried.collect::<Vec<_>>().join(", ")))
}

pub(crate) fn describe(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Io(error) if error.kind() == ErrorKind::TimedOut => "no answer".to_owned(),
        Refusal::Io(error) if error.kind() == ErrorKind::UnexpectedEof => "hung up".to_owned(),
        other => other.to_string(),
    }
}
