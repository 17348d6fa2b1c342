//! Waking another process: an empty datagram to a Unix socket in the abstract namespace.
//!
//! Unlike a futex, a socket can be awaited beside TCP and by tokio. Unlike with an eventfd, one
//! descriptor reaches every rank. A stranger's datagram only wakes a rank in vain.

use std::io::{self, ErrorKind, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;

use crate::sys::above_stdio;

/// The most datagrams that are discarded at a time, so that a flood cannot hold a rank.
const MOST_DISCARDED: usize = 64;

pub(super) struct Doorbells {
    segment: u64,
    /// For the thread that waits for the links.
    pub(super) own: Arc<UnixDatagram>,
    /// For the control thread.
    pub(super) drain_requests: UnixDatagram,
}

impl Doorbells {
    pub(super) fn open(segment: u64, rank: usize) -> io::Result<Doorbells> {
        let bind = |purpose| {
            let address = address(segment, rank, purpose)?;
            let socket = above_stdio(|| UnixDatagram::bind_addr(&address))?;
            socket.set_nonblocking(true).map(|()| socket)
        };
        Ok(Doorbells { segment, own: Arc::new(bind("wake")?), drain_requests: bind("drain")? })
    }

    #[cold]
    pub(super) fn wake(&self, rank: usize) -> io::Result<()> {
        self.ring(&address(self.segment, rank, "wake")?)
    }

    pub(super) fn request_drain(&self, rank: usize) -> io::Result<()> {
        self.ring(&address(self.segment, rank, "drain")?)
    }

    /// False if datagrams may be left.
    pub(super) fn silence(&self) -> bool {
        (0..MOST_DISCARDED).any(|_| self.own.recv(&mut []).is_err())
    }

    fn ring(&self, address: &SocketAddr) -> io::Result<()> {
        let mut sent = self.own.send_to_addr(&[], address);
        // Datagrams count against their sender until they are read, and a new socket has none.
        if sent.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            let fresh = above_stdio(UnixDatagram::unbound)?;
            fresh.set_nonblocking(true)?;
            sent = fresh.send_to_addr(&[], address);
        }
        match sent.map_err(|error| (error.kind(), error)) {
            // The doorbell is ringing already, or its rank has ended, which the coordinator learns.
            Ok(_) | Err((ErrorKind::WouldBlock | ErrorKind::ConnectionRefused, _)) => Ok(()),
            Err((_, error)) => Err(error),
        }
    }
}

fn address(segment: u64, rank: usize, purpose: &str) -> io::Result<SocketAddr> {
    // On the stack, since a send that wakes its receiver allocates nothing.
    let mut name = io::Cursor::new([0; 64]);
    write!(name, "superstep/{segment:x}/{rank}/{purpose}")?;
    SocketAddr::from_abstract_name(&name.get_ref()[..name.position() as usize])
}
