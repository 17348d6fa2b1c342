//! Accepts connections, and passes on those that authenticate.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use socket2::{Domain, Socket, Type};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep};

use super::handshake::Identity;
use super::running_clock::within;
use crate::sys::{self, TcpInfo};

/// How many connections may be unauthenticated at once, beyond one for each expected caller.
pub(crate) const EXTRA_HANDSHAKES: usize = 32;
/// How long a connection may stay unauthenticated: this, and some of its own round trips.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// A handshake takes two round trips, and on a congested link each may need retransmissions.
const HANDSHAKE_ROUND_TRIPS: u32 = 8;
/// When descriptors run out, a handshake that has taken this long gives up its own.
const IDLE_HANDSHAKE: Duration = Duration::from_secs(1);
const ACCEPT_RETRY: Duration = Duration::from_millis(20);
const BACKLOG: i32 = 4096;

pub(crate) struct Listener(AsyncFd<TcpListener>);

impl Listener {
    /// Needs a tokio runtime.
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Listener> {
        let socket =
            sys::above_stdio(|| Socket::new(Domain::for_address(address), Type::STREAM, None))?;
        // The last job's connections linger on a fixed port for a minute.
        socket.set_reuse_address(address.port() != 0)?;
        if address.is_ipv6() && address.ip().is_unspecified() {
            socket.set_only_v6(false)?;
        }
        socket.set_nonblocking(true)?;
        sys::choose_congestion_control((&socket).into(), address);
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        // SAFETY: the socket owns its descriptor, and nothing replaces it.
        #[allow(unsafe_code, reason = "tokio's own listener cannot accept above descriptor 2")]
        let registered =
            unsafe { AsyncFd::register_with_interest(socket.into(), Interest::READABLE) };
        Ok(Listener(registered?))
    }

    pub(crate) fn address(&self) -> io::Result<SocketAddr> {
        self.0.get_ref().local_addr()
    }

    /// Calls `admit` with the name of each caller that knows the secret. Never returns.
    ///
    /// When too many handshakes are under way the oldest is dropped, so that idle connections from
    /// outside the job cannot lock a rank out.
    pub(crate) async fn serve(
        self,
        identity: Identity,
        expected_callers: usize,
        mut admit: impl FnMut(usize, TcpStream),
    ) {
        let mut handshakes = JoinSet::new();
        let mut by_age: VecDeque<(Instant, AbortHandle)> = VecDeque::new();
        loop {
            let accepted = tokio::select! {
                biased;
                Some(ended) = handshakes.join_next() => {
                    if let Ok(Some((caller, stream))) = ended {
                        admit(caller, stream);
                    }
                    continue;
                }
                accepted = self.accept() => accepted,
            };
            by_age.retain(|(_, handshake)| !handshake.is_finished());
            let must_evict = match accepted {
                Ok(stream) => {
                    let handshake = handshakes.spawn(authenticate(stream, identity));
                    by_age.push_back((Instant::now(), handshake));
                    by_age.len() > expected_callers + EXTRA_HANDSHAKES
                }
                // Descriptors have run out. The caller stays in the backlog meanwhile.
                Err(_) => {
                    sleep(ACCEPT_RETRY).await;
                    by_age.front().is_some_and(|(began, _)| began.elapsed() > IDLE_HANDSHAKE)
                }
            };
            if must_evict && let Some((_, oldest)) = by_age.pop_front() {
                oldest.abort();
                // Lets the evicted connection close before another is accepted.
                tokio::task::yield_now().await;
            }
        }
    }

    /// Cancel safe.
    async fn accept(&self) -> io::Result<TcpStream> {
        let accept_waiting = |listener: &TcpListener| {
            // Without a free descriptor, `accept` fails even when no connection is waiting.
            let mut watched = [PollFd::new(listener, PollFlags::IN)];
            if rustix::event::poll(&mut watched, Some(&Timespec::default()))? == 0 {
                return Err(ErrorKind::WouldBlock.into());
            }
            sys::above_stdio(|| listener.accept())
        };
        let (stream, _) = self.0.async_io(Interest::READABLE, accept_waiting).await?;
        stream.set_nonblocking(true)?;
        TcpStream::from_std(stream)
    }
}

async fn authenticate(mut stream: TcpStream, identity: Identity) -> Option<(usize, TcpStream)> {
    stream.set_nodelay(true).ok()?;
    let round_trip = TcpInfo::of(&stream).unwrap_or_default().round_trip;
    let limit = HANDSHAKE_TIMEOUT + HANDSHAKE_ROUND_TRIPS * round_trip;
    let caller = within(limit, identity.answer(&mut stream)).await?.ok()?;
    Some((caller, stream))
}
