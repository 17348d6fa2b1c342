//! A rank's door to its peers: it yields exactly one connection for each pair.
//!
//! A caller's proof is also its claim that this connection be the pair's link, and the answerer
//! replies with one byte. If both have sent a claim, the lower rank's stands.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::dial::{self, Reached, Unreached};
use super::handshake::Identity;
use super::listener;
use super::network::{Network, Subnet};
use super::secret::Secret;
use crate::Result;
use crate::common::lock;
use crate::common::setup;

const ACCEPTED: u8 = 1;
const DECLINED: u8 = 0;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Claimed,
    Linked,
}

/// What became of a connection to a peer.
pub(crate) type Outcome = (usize, Result<std::net::TcpStream, Unreached>);

/// Listens for the other ranks, and dials them.
pub struct Connector {
    shared: Arc<Shared>,
    addresses: Vec<SocketAddr>,
    outcomes: UnboundedReceiver<Outcome>,
    tasks: JoinSet<()>,
}

struct Shared {
    identity: Identity,
    subnets: Vec<Subnet>,
    patience: Duration,
    stages: Mutex<HashMap<usize, Stage>>,
    /// The addresses that have answered, to be tried first for other ranks of their hosts.
    proven: Mutex<Vec<IpAddr>>,
    outcomes: UnboundedSender<Outcome>,
}

impl Connector {
    /// Listens as `rank`, on a host with `ranks_here` ranks, until dropped. Needs a tokio runtime.
    pub fn open(
        secret: Secret,
        rank: usize,
        ranks_here: usize,
        network: &Network,
    ) -> Result<Connector> {
        Connector::for_job(Identity::new(&secret, rank), network, ranks_here, None)
    }

    /// A job of `size` ranks that are all here listens on loopback alone.
    pub(crate) fn for_job(
        identity: Identity,
        network: &Network,
        ranks_here: usize,
        size: Option<usize>,
    ) -> Result<Connector> {
        let (subnets, own) = if size == Some(ranks_here) {
            (Vec::new(), vec![Ipv4Addr::LOCALHOST.into()])
        } else {
            let subnets = network.subnets().map_err(setup)?;
            let own = subnets.iter().map(|subnet| subnet.address).collect();
            (subnets, own)
        };
        let listeners = network.listen(&own, ranks_here).map_err(setup)?;
        let addresses = listeners.iter().map(|listener| listener.local_addr());
        let addresses = addresses.collect::<io::Result<_>>().map_err(setup)?;
        let (sender, outcomes) = unbounded_channel();
        let shared = Arc::new(Shared {
            identity,
            subnets,
            // A cut of half the host timeout must pass, with one more attempt to connect.
            patience: network.host_timeout.mul_f64(0.8),
            stages: Mutex::default(),
            proven: Mutex::default(),
            outcomes: sender,
        });
        let mut tasks = JoinSet::new();
        for listener in listeners {
            let shared = shared.clone();
            let admit = move |peer, stream| shared.answer_claim(peer, stream, size.unwrap_or(0));
            tasks.spawn(listener::guard(listener, identity, size.unwrap_or(256), admit));
        }
        Ok(Connector { shared, addresses, outcomes, tasks })
    }

    /// Where it listens.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// The address at which `peer` answers, or else what came of each one.
    pub async fn probe(&self, peer: usize, addresses: &[SocketAddr]) -> Result<SocketAddr, String> {
        let addresses = self.shared.best_first(addresses, false);
        let deadline = Instant::now() + self.shared.patience.min(Duration::from_secs(3));
        match dial::race(self.shared.identity, peer, &addresses, deadline).await {
            Ok(reached) => Ok(reached.address),
            Err(Unreached::OtherBuild(refusal)) => Err(refusal.to_string()),
            Err(Unreached::Tried(tried)) => Err(tried),
        }
    }

    /// Starts to open the link to `peer`, unless that rank has opened it.
    pub(crate) fn dial(&mut self, peer: usize, addresses: &[SocketAddr], is_neighbour: bool) {
        while self.tasks.try_join_next().is_some() {}
        let shared = self.shared.clone();
        let addresses = shared.best_first(addresses, is_neighbour);
        self.tasks.spawn(async move {
            if let Err(unreached) = shared.claim(peer, &addresses).await
                && !shared.is_linked(peer)
            {
                let _ = shared.outcomes.send((peer, Err(unreached)));
            }
        });
    }

    /// The next link, whoever dialled it, or the next dial that failed.
    pub(crate) async fn next(&mut self) -> Option<Outcome> {
        self.outcomes.recv().await
    }
}

impl Shared {
    fn best_first(&self, addresses: &[SocketAddr], is_neighbour: bool) -> Vec<SocketAddr> {
        let proven = lock(&self.proven);
        let mut addresses = addresses.to_vec();
        addresses.sort_by_key(|address| {
            let address = address.ip();
            // An address that two hosts both have, such as docker0's, leads back here.
            let is_false = !is_neighbour && self.subnets.iter().any(|own| own.address == address);
            let is_near = self.subnets.iter().any(|own| own.contains(address));
            (is_false, !proven.contains(&address), !is_near)
        });
        addresses
    }

    fn is_linked(&self, peer: usize) -> bool {
        lock(&self.stages).get(&peer) == Some(&Stage::Linked)
    }

    fn link(&self, peer: usize, stream: TcpStream) {
        if lock(&self.stages).insert(peer, Stage::Linked) != Some(Stage::Linked) {
            let stream = stream.into_std().map_err(|error| Unreached::Tried(error.to_string()));
            let _ = self.outcomes.send((peer, stream));
        }
    }

    fn answer_claim(&self, peer: usize, stream: TcpStream, size: usize) {
        let is_accepted = match lock(&self.stages).get(&peer) {
            None => peer < size && peer != self.identity.name,
            Some(Stage::Claimed) => peer < self.identity.name,
            Some(Stage::Linked) => false,
        };
        // The socket's buffer is empty, so this can only fail on a connection that has ended.
        let answered = stream.try_write(&[if is_accepted { ACCEPTED } else { DECLINED }]);
        if is_accepted && answered.is_ok() {
            self.link(peer, stream);
        }
    }

    async fn claim(&self, peer: usize, addresses: &[SocketAddr]) -> Result<(), Unreached> {
        let deadline = Instant::now() + self.patience;
        while !self.is_linked(peer) {
            let Reached { mut stream, address, proof } =
                dial::race(self.identity, peer, addresses, deadline).await?;
            self.remember(address.ip());
            if *lock(&self.stages).entry(peer).or_insert(Stage::Claimed) == Stage::Linked {
                break;
            }
            let answer = async {
                proof.send(&mut stream).await?;
                stream.read_u8().await
            };
            // The peer may have accepted already, so a claim is given longer than a dial.
            match timeout_at(Instant::now() + 2 * self.patience, answer).await {
                Ok(Ok(ACCEPTED)) => self.link(peer, stream),
                // The peer's own claim stands, and the peer reports it if that one fails.
                Ok(Ok(_)) => break,
                _ => lock(&self.stages)
                    .retain(|&rank, stage| rank != peer || *stage == Stage::Linked),
            }
        }
        Ok(())
    }

    fn remember(&self, address: IpAddr) {
        let mut proven = lock(&self.proven);
        if !proven.contains(&address) {
            proven.push(address);
        }
    }
}
