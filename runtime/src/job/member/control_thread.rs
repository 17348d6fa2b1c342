//! The thread that keeps a rank in its job, however long the program computes.
//!
//! It sends heartbeats, opens and authenticates links, and brings the news of a failure.

use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{MissedTickBehavior, interval_at};
use tokio_util::codec::FramedRead;

use super::environment::{Launch, Route};
use super::heartbeat::{HEARTBEAT, Pulse};
use super::membership::{Member, Membership};
use super::process;
use super::rendezvous;
use crate::Error;
use crate::Report;
use crate::Result;
use crate::common::roster::Roster;
use crate::common::setup;
use crate::executor::rank::Rank;
use crate::job::codec::Codec;
use crate::job::protocol::{
    CoordinatorMessage, FromRank, HostConfig, JoinRequest, RankMessage, ToRank,
};
use crate::job::system;
use crate::transport::tcp::Doorway;
use crate::transport::tcp::connector::Connector;
use crate::transport::tcp::dial::Unreached;
use crate::transport::tcp::handshake::{CONTROL_SERVER, Identity, Refusal};

/// How long a program has to notice that its job has failed before its process is ended.
const GRACE: Duration = Duration::from_secs(1);

/// `None` if the rank was dismissed.
type Joined = Result<Option<Arc<Rank>>>;

pub(crate) fn start(launch: Launch) -> Result<Arc<Rank>> {
    let (sender, joined) = mpsc::channel();
    let body = move || {
        // A thread that lingered after resolving a name would be taken for one of the program's.
        let tokio = tokio::runtime::Builder::new_current_thread()
            .thread_keep_alive(Duration::ZERO)
            .enable_all()
            .build();
        let served = tokio.map_err(setup).and_then(|tokio| tokio.block_on(serve(&launch, &sender)));
        if let Err(mut error) = served {
            error.report_mut().rank.get_or_insert(launch.rank);
            let _ = sender.send(Err(error));
        }
    };
    let started = crate::sys::spawn_thread(thread::Builder::new().name("bsp-control".into()), body);
    started.map_err(|error| setup(format!("cannot start the control thread: {error}")))?;
    match joined.recv().map_err(|_| setup("the control thread panicked"))?? {
        Some(rank) => Ok(rank),
        None => std::process::exit(0),
    }
}

/// An authenticated control connection.
pub(crate) struct Connection {
    pub(crate) stream: TcpStream,
    /// Known from the start only where no agent will tell it.
    pub(crate) site: Option<HostConfig>,
    /// The coordinator's thread, on the rank that hosts it.
    pub(crate) coordinator: Option<JoinHandle<()>>,
}

async fn call_agent(identity: Identity, address: SocketAddr) -> Result<Connection, Refusal> {
    let mut stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    identity.call(&mut stream, CONTROL_SERVER).await?.send(&mut stream).await?;
    Ok(Connection { stream, site: None, coordinator: None })
}

async fn serve(launch: &Launch, joined: &mpsc::Sender<Joined>) -> Result<()> {
    let identity = Identity::new(&launch.secret, launch.rank);
    let Connection { stream, site, coordinator } = match &launch.route {
        Route::Agent(address) => call_agent(identity, *address)
            .await
            .map_err(|why| setup(format!("cannot join the launcher at {address}: {why}")))?,
        Route::Rendezvous(address) => rendezvous::connect(launch, identity, address).await?,
    };
    let patience = site.as_ref().map(|site| site.network.host_timeout);
    let writer = stream.as_fd().try_clone_to_owned().map_err(setup)?;
    let membership = Membership::new(writer.into(), patience);
    process::adopt(&membership);
    let pulse = Pulse::new();
    let mut control =
        Control { launch, identity, membership, joined, patience, port: None, job: None, pulse };
    if let Some(site) = site {
        control.apply(site);
    }
    let outcome = control.follow(&mut FramedRead::new(stream, Codec::default())).await;
    // The process may exit once it knows the outcome, so the other ranks must have been sent it.
    if let Some(coordinator) = coordinator.filter(|_| !control.membership.is_released()) {
        let _ = coordinator.join();
    }
    control.conclude(outcome).await
}

struct Control<'a> {
    launch: &'a Launch,
    identity: Identity,
    membership: Arc<Membership>,
    joined: &'a mpsc::Sender<Joined>,
    /// How long the coordinator may be silent, if no agent watches over it.
    patience: Option<Duration>,
    port: Option<Connector>,
    job: Option<Job>,
    pulse: Pulse,
}

struct Job {
    rank: Weak<Rank>,
    doorway: Arc<Doorway>,
    roster: Arc<Roster>,
    addresses: Vec<Vec<SocketAddr>>,
}

impl Control<'_> {
    /// Serves the job until it ends.
    async fn follow(
        &mut self,
        orders: &mut FramedRead<TcpStream, Codec<ToRank, FromRank>>,
    ) -> Result<()> {
        let (dial, mut dials) = unbounded_channel();
        let mut heartbeats = interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Counted in heartbeats, so that time for which this process was stopped is left out.
        let mut silence = Duration::ZERO;
        loop {
            let link = async { self.port.as_mut()?.next().await };
            tokio::select! {
                order = orders.next() => {
                    silence = Duration::ZERO;
                    match order.and_then(Result::ok).ok_or_else(|| self.orphan("has gone"))?.0 {
                        CoordinatorMessage::Welcome(site) => self.apply(*site),
                        CoordinatorMessage::Start { roster, addresses } => {
                            self.begin(roster, addresses, dial.clone())
                        }
                        CoordinatorMessage::Beat => {}
                        CoordinatorMessage::Survey { number, is_detailed } => self.answer(number, is_detailed),
                        CoordinatorMessage::Fail(error) => return Err(error),
                        CoordinatorMessage::Done | CoordinatorMessage::Dismiss => return Ok(()),
                    }
                }
                Some(peer) = dials.recv() => self.dial(peer),
                // A link that comes before this rank has the roster waits in the port.
                Some((peer, link)) = link, if self.job.is_some() => self.hand_over(peer, link),
                _ = heartbeats.tick() => {
                    if self.patience.is_some_and(|patience| silence > patience) {
                        return Err(self.orphan("has been silent for more than the host timeout"));
                    }
                    silence += HEARTBEAT;
                    let is_stalled = self.rank().is_some_and(|rank| self.pulse.is_stalled(&rank));
                    self.membership.send(RankMessage::Beat { is_stalled });
                }
            }
        }
    }

    fn rank(&self) -> Option<Arc<Rank>> {
        self.job.as_ref()?.rank.upgrade()
    }

    fn answer(&mut self, number: u32, is_detailed: bool) {
        let status = self.rank().map(|rank| self.pulse.status(&rank, is_detailed));
        self.membership
            .send(RankMessage::Status { number, status: Box::new(status.unwrap_or_default()) });
    }

    fn orphan(&self, what: &str) -> Error {
        self.membership.is_orphaned.store(true, Relaxed);
        Error::Lost(Report::new(match &self.launch.route {
            Route::Agent(_) => format!("the launcher {what}"),
            Route::Rendezvous(address) => format!("rank 0 at {address} {what}"),
        }))
    }

    /// This rank cannot be started.
    fn fail(&self, error: Error) {
        self.membership.send(RankMessage::Failed { error, status: 125 });
    }

    /// Starts to listen, and asks to join.
    fn apply(&mut self, site: HostConfig) {
        let size = self.launch.size;
        let port = system::reserve_descriptors(size).and_then(|()| {
            Connector::for_job(self.identity, &site.network, site.ranks_here, Some(size))
        });
        let addresses = port.as_ref().map_or(Vec::new(), |port| port.addresses().to_vec());
        let preferences = process::preferences();
        // A failure goes first, or the job could start without this rank's addresses.
        self.port = port.map_err(|error| self.fail(error)).ok();
        let application = JoinRequest { addresses, host: site.host, size, preferences };
        self.membership.send(RankMessage::Join(Box::new(application)));
    }

    fn begin(
        &mut self,
        roster: Arc<Roster>,
        addresses: Vec<Vec<SocketAddr>>,
        dial: UnboundedSender<usize>,
    ) {
        let has_hosts = roster.host_of.iter().all(|&host| host < roster.hosts.len());
        if roster.size() != self.launch.size || addresses.len() != roster.size() || !has_hosts {
            return self.fail(setup("the coordinator sent a roster that does not fit the job"));
        }
        let member =
            Arc::new(Member { membership: self.membership.clone(), roster: roster.clone() });
        let dial = Box::new(move |peer| _ = dial.send(peer));
        match Rank::over_tcp(self.launch.rank, roster.clone(), dial, member.clone()) {
            Ok((rank, doorway)) => {
                self.job = Some(Job { rank: Arc::downgrade(&rank), doorway, roster, addresses });
                let _ = self.joined.send(Ok(Some(rank)));
            }
            Err(error) => self.fail(error),
        }
    }

    fn dial(&mut self, peer: usize) {
        if let (Some(port), Some(job)) = (&mut self.port, &self.job) {
            let is_neighbour = job.roster.host_of[peer] == job.roster.host_of[self.launch.rank];
            port.dial(peer, &job.addresses[peer], is_neighbour);
        }
    }

    fn hand_over(&self, peer: usize, link: Result<std::net::TcpStream, Unreached>) {
        let Some(job) = &self.job else { return };
        let host = &job.roster.host(peer).name;
        match link {
            Ok(stream) => job.doorway.deliver(peer, stream),
            Err(Unreached::OtherBuild(refusal)) => {
                self.fail(setup(format!("cannot work with rank {peer} on {host}: {refusal}")));
            }
            Err(Unreached::Tried(tried)) => {
                let cause = format!(
                    "cannot reach rank {peer} on {host} at {tried}; if a firewall is in the way, \
                     open a range of ports and give it to `--ports`; `--interface` picks a network"
                );
                let error = Error::Lost(Report::new(cause));
                self.membership.send(RankMessage::Suspect { peer, error });
            }
        }
    }

    /// Brings the outcome to the program. An error comes back only if it is still joining.
    async fn conclude(self, outcome: Result<()>) -> Result<()> {
        let Some(job) = self.job else {
            return outcome.map(|()| drop(self.joined.send(Ok(None))));
        };
        if let (Err(error), Some(rank)) = (&outcome, job.rank.upgrade()) {
            rank.fail(error.clone());
        }
        self.membership.announce(outcome.clone());
        if let Err(error) = outcome {
            tokio::time::sleep(GRACE).await;
            if !self.membership.is_released() {
                process::terminate(&error);
            }
        }
        Ok(())
    }
}
