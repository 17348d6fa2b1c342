//! How the ranks of a host come by one piece of memory, before they join their job.
//!
//! All try to listen on one name in the abstract namespace. The rank that gets it makes a `memfd`,
//! and hands it to each caller that answers a challenge with the job's secret. Neither has a name
//! in any file system, so nothing outlives the ranks. The name is reachable from one network
//! namespace alone, so containers that only share a kernel end up with different memory.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::doorbell::Doorbells;
use super::segment::{MOST_RANKS, REGION, Segment};
use crate::common::roster::Roster;
use crate::sys::{self, Mapping, StdioReservation, above_stdio};
use crate::transport::tcp::handshake::Identity;

/// The wait for a name that is bound and not yet listened on, or for room in a full backlog.
const RETRY: Duration = Duration::from_millis(2);

/// What a rank tells the coordinator of its memory.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct MemoryOffer {
    /// Equal for ranks that have the same memory.
    pub(crate) segment: u64,
    /// Memory that no rank of the job has made may be in use by another job.
    pub(crate) is_creator: bool,
}

/// Memory that a rank has mapped, and that its job may or may not come to use.
pub(crate) struct OfferedMemory {
    pub(crate) offer: MemoryOffer,
    mapping: Mapping,
    doorbells: Doorbells,
    /// Hands the memory to other ranks until this is dropped.
    _server: JoinSet<()>,
}

impl OfferedMemory {
    /// Gets the memory of all processes that give the same `place` and know the secret. There are
    /// at most `ranks` of them.
    pub(crate) async fn obtain(
        identity: Identity,
        place: String,
        ranks: usize,
    ) -> io::Result<OfferedMemory> {
        let name = format!("superstep/{}", identity.sign("memory's name", place.as_bytes()));
        let address = SocketAddr::from_abstract_name(&name)?;
        let length = ranks.min(MOST_RANKS).checked_mul(REGION).ok_or(ErrorKind::OutOfMemory)?;
        let mut server = JoinSet::new();
        let (file, nonce) = loop {
            match above_stdio(|| std::os::unix::net::UnixListener::bind_addr(&address)) {
                Ok(listener) => {
                    let file = Arc::new(sys::sealed_memory(length)?);
                    let nonce =
                        getrandom::u64().map_err(|why| io::Error::other(why.to_string()))?;
                    listener.set_nonblocking(true)?;
                    let listener = UnixListener::from_std(listener)?;
                    server.spawn(serve(listener, identity, file.clone(), nonce));
                    break (file, nonce);
                }
                Err(error) if error.kind() == ErrorKind::AddrInUse => {}
                Err(error) => return Err(error),
            }
            match above_stdio(|| sys::connect_abstract(&name)) {
                Ok(stream) => break request(UnixStream::from_std(stream)?, identity).await?,
                Err(error) => match error.kind() {
                    ErrorKind::ConnectionRefused | ErrorKind::WouldBlock => {}
                    _ => return Err(error),
                },
            }
            tokio::time::sleep(RETRY).await;
        };
        // Cloned machines number their files alike. Without the secret, an impostor cannot choose a
        // nonce that gives its own file this number.
        let file_id = [nonce, rustix::fs::fstat(&file)?.st_ino];
        let segment = identity.sign("memory's number", bytemuck::bytes_of(&file_id));
        let segment = u64::from_le_bytes(segment.as_bytes().as_chunks().0[0]);
        Ok(OfferedMemory {
            offer: MemoryOffer { segment, is_creator: !server.is_empty() },
            mapping: Mapping::shared(file.as_fd(), length)?,
            doorbells: Doorbells::open(segment, identity.name)?,
            _server: server,
        })
    }

    /// The segment of `rank`, whose host uses this memory by the roster.
    pub(crate) fn adopt(self, roster: &Roster, rank: usize) -> io::Result<Segment> {
        let has_it = |rank: usize| roster.host(rank).segment == Some(self.offer.segment);
        // Hosts that a test only pretends to be apart have one segment, and still talk by TCP.
        let ranks = (0..roster.size()).filter(|&rank| has_it(rank)).collect();
        let is_peer = |peer: usize| roster.host_of[peer] == roster.host_of[rank];
        Segment::new(self.mapping, self.doorbells, ranks, (rank, roster.size()), is_peer)
    }
}

async fn serve(listener: UnixListener, identity: Identity, file: Arc<OwnedFd>, nonce: u64) {
    let mut callers = JoinSet::new();
    let accept = |cx: &mut std::task::Context<'_>| {
        let _reservation = StdioReservation::new();
        listener.poll_accept(cx)
    };
    // After an error the listener closes, and those still to call make memory of their own.
    while let Ok((stream, _)) = poll_fn(accept).await {
        while callers.try_join_next().is_some() {}
        // Another user could otherwise hold connections open until this rank has no descriptor.
        if is_same_user(&stream) {
            callers.spawn(grant(stream, identity, file.clone(), nonce));
        }
    }
}

async fn grant(
    mut stream: UnixStream,
    identity: Identity,
    file: Arc<OwnedFd>,
    nonce: u64,
) -> io::Result<()> {
    let (mut challenge, mut proof) = ([0; 16], [0; blake3::OUT_LEN]);
    getrandom::fill(&mut challenge).map_err(|why| io::Error::other(why.to_string()))?;
    stream.write_all(&challenge).await?;
    stream.read_exact(&mut proof).await?;
    if prove(&identity, &challenge) != proof {
        return Ok(());
    }
    let send = || sys::send_descriptor(&stream, &nonce.to_le_bytes(), file.as_fd());
    stream.async_io(Interest::WRITABLE, send).await
}

async fn request(mut stream: UnixStream, identity: Identity) -> io::Result<(Arc<OwnedFd>, u64)> {
    if !is_same_user(&stream) {
        return Err(io::Error::other("a process of another user has it"));
    }
    let (mut challenge, mut nonce) = ([0; 16], [0; 8]);
    let exchange = async {
        stream.read_exact(&mut challenge).await?;
        stream.write_all(prove(&identity, &challenge).as_bytes()).await?;
        stream.async_io(Interest::READABLE, || sys::receive_descriptor(&stream, &mut nonce)).await
    };
    let refused =
        |error| io::Error::other(format!("the rank that has it did not give it: {error}"));
    let file = exchange.await.map_err(refused)?;
    Ok((Arc::new(file), u64::from_le_bytes(nonce)))
}

fn is_same_user(stream: &UnixStream) -> bool {
    stream.peer_cred().is_ok_and(|peer| peer.uid() == rustix::process::geteuid().as_raw())
}

fn prove(identity: &Identity, challenge: &[u8]) -> blake3::Hash {
    identity.sign("request for memory", challenge)
}
