//! Opens a rank's connections to its peers: exactly one for each pair, whichever of them dials.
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
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use super::dial::{Answered, Dialer, RETRY};
use super::handshake::Identity;
use super::listener::Listener;
use super::network::{Network, Subnet};
use super::running_clock::{RunningClock, within};
use super::secret::Secret;
use crate::Result;
use crate::common::{lock, setup, sorting};

const ACCEPTED: u8 = 1;
const DECLINED: u8 = 0;
/// The longest that a probe waits for an answer.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// How many callers a connector expects at once when it belongs to no job.
const PROBE_CALLERS: usize = 256;

/// How long a dial takes before it is reported as overdue. A cut of half the host timeout must
/// pass within it, with one more attempt to connect.
pub(crate) fn dial_timeout(host_timeout: Duration) -> Duration {
    host_timeout.mul_f64(0.8)
}

/// What has become of the connection to a peer.
pub enum Connecting {
    /// Both ends have proved the secret.
    Done(std::net::TcpStream),
    /// The dial has taken `dial_timeout`, and goes on. The text says what came of each address.
    Overdue(String),
    /// There will be no connection, for this reason.
    Failed(String),
}

/// Listens for the other ranks, and dials them.
pub struct Connector {
    shared: Arc<ConnectorState>,
    addresses: Vec<SocketAddr>,
    updates: UnboundedReceiver<(usize, Connecting)>,
    tasks: JoinSet<()>,
    dials: HashMap<usize, AbortHandle>,
}

struct ConnectorState {
    identity: Identity,
    subnets: Vec<Subnet>,
    dial_timeout: Duration,
    pairs: Mutex<HashMap<usize, PairState>>,
    /// The addresses that have answered, to be tried first for other ranks of their hosts.
    known_good: Mutex<Vec<IpAddr>>,
    updates: UnboundedSender<(usize, Connecting)>,
}

#[derive(Clone, Copy, PartialEq)]
enum PairState {
    Claimed,
    Linked,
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

    /// Listens as one of `hosts` agents that connect to one another. Needs a tokio runtime.
    pub fn among_hosts(
        secret: &Secret,
        host: usize,
        hosts: usize,
        network: &Network,
    ) -> Result<Connector> {
        Connector::for_job(Identity::new(secret, host), network, 1, Some(hosts))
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
        let addresses = listeners.iter().map(Listener::address);
        let addresses = addresses.collect::<io::Result<_>>().map_err(setup)?;
        let (sender, updates) = unbounded_channel();
        let shared = Arc::new(ConnectorState {
            identity,
            subnets,
            dial_timeout: dial_timeout(network.host_timeout),
            pairs: Mutex::default(),
            known_good: Mutex::default(),
            updates: sender,
        });
        let mut tasks = JoinSet::new();
        for listener in listeners {
            let shared = shared.clone();
            let admit = move |peer, stream| shared.answer_claim(peer, stream, size.unwrap_or(0));
            tasks.spawn(listener.serve(identity, size.unwrap_or(PROBE_CALLERS), admit));
        }
        Ok(Connector { shared, addresses, updates, tasks, dials: HashMap::new() })
    }

    /// Where it listens.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// The address at which `peer` answers, or else what came of each one.
    pub async fn probe(&self, peer: usize, addresses: &[SocketAddr]) -> Result<SocketAddr, String> {
        let mut dialer = self.shared.dialer(peer, addresses, false);
        match within(self.shared.dial_timeout.min(PROBE_TIMEOUT), dialer.answer()).await {
            Some(Ok(answered)) => Ok(answered.address),
            Some(Err(error)) => Err(error.to_string()),
            None => Err(dialer.describe_attempts()),
        }
    }

    /// Starts to open the link to `peer`, unless that rank has opened it.
    pub fn dial(&mut self, peer: usize, addresses: &[SocketAddr], is_same_host: bool) {
        while self.tasks.try_join_next().is_some() {}
        if !self.shared.is_linked(peer) {
            let dialer = self.shared.dialer(peer, addresses, is_same_host);
            self.dials.insert(peer, self.tasks.spawn(self.shared.clone().dial(peer, dialer)));
        }
    }

    /// The next change in a connection, with its peer. Cancel safe.
    pub async fn next(&mut self) -> Option<(usize, Connecting)> {
        let (peer, update) = self.updates.recv().await?;
        // If the peer's dial got through, a firewall may keep this rank's going for ever.
        if matches!(update, Connecting::Done(_))
            && let Some(dial) = self.dials.remove(&peer)
        {
            dial.abort();
        }
        Some((peer, update))
    }
}

impl ConnectorState {
    fn dialer(&self, peer: usize, addresses: &[SocketAddr], is_same_host: bool) -> Dialer {
        let known_good = lock(&self.known_good);
        let mut addresses = addresses.to_vec();
        sorting::sort_by_key(&mut addresses, |address| {
            let address = address.ip();
            // An address that two hosts both have, such as docker0's, leads back here.
            let leads_back = !is_same_host && self.subnets.iter().any(|own| own.address == address);
            let is_near = self.subnets.iter().any(|own| own.contains(address));
            (leads_back, !known_good.contains(&address), !is_near)
        });
        let mut dialer = Dialer::new(self.identity, peer);
        dialer.add(addresses);
        dialer
    }

    fn is_linked(&self, peer: usize) -> bool {
        lock(&self.pairs).get(&peer) == Some(&PairState::Linked)
    }

    fn report(&self, peer: usize, update: Connecting) {
        // This fails only while the connector is being dropped.
        let _ = self.updates.send((peer, update));
    }

    fn link(&self, peer: usize, stream: TcpStream) {
        if lock(&self.pairs).insert(peer, PairState::Linked) != Some(PairState::Linked) {
            match stream.into_std() {
                Ok(stream) => self.report(peer, Connecting::Done(stream)),
                Err(error) => self.report(peer, Connecting::Failed(error.to_string())),
            }
        }
    }

    fn answer_claim(&self, peer: usize, stream: TcpStream, size: usize) {
        let is_accepted = match lock(&self.pairs).get(&peer) {
            None => peer < size && peer != self.identity.name,
            Some(PairState::Claimed) => peer < self.identity.name,
            Some(PairState::Linked) => false,
        };
        // The socket's buffer is empty, so this can only fail on a connection that has ended.
        let answered = stream.try_write(&[if is_accepted { ACCEPTED } else { DECLINED }]);
        if is_accepted && answered.is_ok() {
            self.link(peer, stream);
        }
    }

    /// Dials until the pair has a link. One rank cannot tell a slow network from a broken one, so
    /// it never gives up: it reports that the dial is overdue, and goes on.
    async fn dial(self: Arc<Self>, peer: usize, mut dialer: Dialer) {
        let mut clock = RunningClock::start();
        let mut is_overdue = false;
        let mut claim = None;
        loop {
            tokio::select! {
                biased;
                Some(is_settled) = async { Some(claim.as_mut()?.await) } => {
                    if is_settled {
                        return;
                    }
                    claim = None;
                }
                answered = dialer.answer(), if claim.is_none() => match answered {
                    Ok(answered) => claim = Some(Box::pin(self.claim(peer, answered))),
                    Err(error) => return self.report(peer, Connecting::Failed(error.to_string())),
                },
                () = clock.reach(self.dial_timeout), if !is_overdue => {
                    is_overdue = true;
                    if !self.is_linked(peer) {
                        self.report(peer, Connecting::Overdue(dialer.describe_attempts()));
                    }
                }
            }
        }
    }

    /// Claims a connection as the pair's link. False if it broke before the peer had replied.
    async fn claim(&self, peer: usize, answered: Answered) -> bool {
        let Answered { mut stream, address, proof } = answered;
        self.remember(address.ip());
        if *lock(&self.pairs).entry(peer).or_insert(PairState::Claimed) == PairState::Linked {
            return true;
        }
        let reply = async {
            proof.send(&mut stream).await?;
            stream.read_u8().await
        };
        match reply.await {
            Ok(ACCEPTED) => self.link(peer, stream),
            // The peer's own claim stands, and the peer reports it if that one fails.
            Ok(_) => {}
            Err(_) if self.is_linked(peer) => {}
            Err(_) => {
                lock(&self.pairs).remove(&peer);
                sleep(RETRY).await;
                return false;
            }
        }
        true
    }

    fn remember(&self, address: IpAddr) {
        let mut known_good = lock(&self.known_good);
        if !known_good.contains(&address) {
            known_good.push(address);
        }
    }
}
