//! Finds the address at which a peer answers, by racing all of them.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpSocket, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::handshake::{HandshakeError, Identity, Proof};
use crate::sys;

/// The lead that an address is given over the next, unless it fails sooner.
const HEAD_START: Duration = Duration::from_millis(30);
/// The pause before an address that has failed is tried again.
pub(super) const RETRY: Duration = Duration::from_millis(250);
/// How often a fresh connection is tried beside one that has had no answer.
const FRESH_CONNECT: Duration = Duration::from_millis(2500);

/// A connection to the right peer, which has yet to see the caller's proof.
pub(crate) struct Answered {
    pub(crate) stream: TcpStream,
    pub(crate) address: SocketAddr,
    pub(crate) proof: Proof,
}

/// Tries the addresses of one peer again and again, with no deadline of its own.
pub(crate) struct Dialer {
    identity: Identity,
    peer: usize,
    /// Best first, each with how its last attempt failed.
    addresses: Vec<(SocketAddr, Option<HandshakeError>)>,
    /// How many of the addresses have been tried.
    started: usize,
    attempts: JoinSet<(usize, Result<Answered, HandshakeError>)>,
}

impl Dialer {
    pub(crate) fn new(identity: Identity, peer: usize) -> Dialer {
        Dialer { identity, peer, addresses: Vec::new(), started: 0, attempts: JoinSet::new() }
    }

    /// Adds those of `addresses` that are new, after the others.
    pub(crate) fn add(&mut self, addresses: impl IntoIterator<Item = SocketAddr>) {
        for address in addresses {
            if self.addresses.iter().all(|(known, _)| *known != address) {
                self.addresses.push((address, None));
            }
        }
    }

    /// Waits until the peer answers. The only error is a peer of another build. Cancel safe.
    pub(crate) async fn answer(&mut self) -> Result<Answered, HandshakeError> {
        loop {
            if self.started < self.addresses.len() {
                self.start_attempt(self.started, Duration::ZERO);
                self.started += 1;
            }
            let (index, outcome) = tokio::select! {
                biased;
                Some(Ok(ended)) = self.attempts.join_next() => ended,
                () = sleep(HEAD_START), if self.started < self.addresses.len() => continue,
                else => std::future::pending().await,
            };
            match outcome {
                Ok(_) | Err(HandshakeError::OtherBuild { .. }) => {
                    // If this connection comes to nothing, the next call starts afresh.
                    self.attempts = JoinSet::new();
                    self.started = 0;
                    return outcome;
                }
                Err(error) => {
                    self.addresses[index].1 = Some(error);
                    self.start_attempt(index, RETRY);
                }
            }
        }
    }

    /// Each address with what has come of it so far.
    pub(crate) fn describe_attempts(&self) -> String {
        let describe = |(address, error): &(SocketAddr, Option<HandshakeError>)| match error {
            Some(HandshakeError::Io(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                format!("{address} (hung up)")
            }
            Some(HandshakeError::Io(error)) if error.kind() == ErrorKind::TimedOut => {
                format!("{address} (no answer)")
            }
            Some(error) => format!("{address} ({error})"),
            None => format!("{address} (no answer)"),
        };
        self.addresses.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    fn start_attempt(&mut self, index: usize, delay: Duration) {
        let (identity, peer, address) = (self.identity, self.peer, self.addresses[index].0);
        self.attempts.spawn(async move {
            // Even an empty sleep lasts until the timer's next millisecond.
            if !delay.is_zero() {
                sleep(delay).await;
            }
            (index, attempt(identity, peer, address).await)
        });
    }
}

/// Connects once, and makes sure that `peer` is at the other end.
pub(crate) async fn attempt(
    identity: Identity,
    peer: usize,
    address: SocketAddr,
) -> Result<Answered, HandshakeError> {
    // The first connection is never abandoned, since a round trip through full queues may take any
    // time. But the kernel doubles its wait for each lost SYN, so after a short cut a fresh
    // connection gets through sooner.
    let fresh = async {
        sleep(FRESH_CONNECT).await;
        loop {
            match timeout(FRESH_CONNECT, connect(address)).await {
                Ok(Ok(stream)) => return stream,
                Ok(Err(_)) => sleep(FRESH_CONNECT).await,
                Err(_) => {}
            }
        }
    };
    let mut stream = tokio::select! {
        biased;
        first = connect(address) => first?,
        stream = fresh => stream,
    };
    stream.set_nodelay(true)?;
    let proof = identity.call(&mut stream, peer).await?;
    Ok(Answered { stream, address, proof })
}

async fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let open = if address.is_ipv4() { TcpSocket::new_v4 } else { TcpSocket::new_v6 };
    let socket = sys::above_stdio(open)?;
    sys::choose_congestion_control((&socket).into(), address);
    socket.connect(address).await
}
