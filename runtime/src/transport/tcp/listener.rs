//! Accepts connections, and lets through those that prove themselves.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{sleep, timeout};

use super::handshake::Identity;

/// How many connections may be unproved at once, beyond one for each expected caller.
pub(crate) const STRANGERS: usize = 32;
/// How long a connection may stay unproved.
const PATIENCE: Duration = Duration::from_secs(10);
const BACKLOG: i32 = 4096;

pub(crate) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    // The last job's connections linger on a fixed port for a minute.
    socket.set_reuse_address(address.port() != 0)?;
    if address.is_ipv6() && address.ip().is_unspecified() {
        socket.set_only_v6(false)?;
    }
    socket.set_nonblocking(true)?;
    crate::sys::suit_to_address((&socket).into(), address);
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// Calls `admit` with the name of each caller that knows the secret. Never returns.
///
/// When too many are unproved the oldest makes way, so idle strangers cannot lock a rank out.
pub(crate) async fn guard(
    listener: TcpListener,
    identity: Identity,
    callers: usize,
    mut admit: impl FnMut(usize, TcpStream),
) {
    let mut handshakes = JoinSet::new();
    let mut unproved: VecDeque<AbortHandle> = VecDeque::new();
    loop {
        tokio::select! {
            biased;
            Some(ended) = handshakes.join_next() => {
                if let Ok(Some((caller, stream))) = ended {
                    admit(caller, stream);
                }
            }
            accepted = listener.accept() => {
                unproved.retain(|handshake| !handshake.is_finished());
                let is_full = accepted.is_err() || unproved.len() >= callers + STRANGERS;
                if is_full && let Some(oldest) = unproved.pop_front() {
                    oldest.abort();
                }
                match accepted {
                    Ok((stream, _)) => unproved.push_back(handshakes.spawn(vet(stream, identity))),
                    // Descriptors have run out; the caller stays in the backlog meanwhile.
                    Err(_) => sleep(Duration::from_millis(20)).await,
                }
                // Lets the evicted connection close before another is accepted.
                if is_full {
                    tokio::task::yield_now().await;
                }
            }
        }
    }
}

async fn vet(mut stream: TcpStream, identity: Identity) -> Option<(usize, TcpStream)> {
    stream.set_nodelay(true).ok()?;
    let caller = timeout(PATIENCE, identity.answer(&mut stream)).await.ok()?.ok()?;
    Some((caller, stream))
}
