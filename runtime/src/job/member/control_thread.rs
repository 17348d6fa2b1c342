//! The thread that keeps a rank in its job, however long the program computes.
//!
//! It sends heartbeats, opens and authenticates links, and tells the rank when the job has failed.

use std::collections::HashSet;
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

use super::environment::{ControlAddress, Launch};
use super::heartbeat::{HEARTBEAT, Sampler};
use super::link_monitor::{LinkMonitor, PeerHost};
use super::links::connect_rank;
use super::membership::{Member, Membership};
use super::{draining, memory, process, rendezvous};
use crate::common::roster::Roster;
use crate::common::{BoxFuture, setup};
use crate::diagnose::status::{Detail, Status};
use crate::executor::rank::Rank;
use crate::job::codec::Codec;
use crate::job::protocol::{
    CoordinatorMessage, FromRank, HostConfig, JoinRequest, Preferences, RankMessage, ToRank,
};
use crate::job::silence::SilenceTimer;
use crate::job::system;
use crate::transport::shm::drain_requests::DrainRequests;
use crate::transport::shm::handover::OfferedMemory;
use crate::transport::tcp::Handoff;
use crate::transport::tcp::connector::{Connecting, Connector};
use crate::transport::tcp::dial;
use crate::transport::tcp::handshake::{CONTROL_SERVER, HandshakeError, Identity};
use crate::transport::tcp::running_clock::RunningClock;
use crate::{Error, Report, Result, sys};

/// `None` if there will be no job.
type Joined = Result<Option<Arc<Rank>>>;

pub(crate) fn start(launch: Launch, preferences: Preferences) -> Joined {
    let (sender, joined) = mpsc::channel();
    let body = move || match run(&launch, preferences, &sender) {
        Ok(rank) => process::outlast_own_threads(&rank),
        Err(mut error) => {
            error.report_mut().rank.get_or_insert(launch.rank);
            let _ = sender.send(Err(error));
        }
    };
    let started = sys::spawn_thread(thread::Builder::new().name("bsp-control".into()), body);
    started.map_err(|error| setup(format!("cannot start the control thread: {error}")))?;
    joined.recv().map_err(|_| setup("the control thread panicked"))?
}

/// Serves the job until it has ended, and returns the rank. An error means that it did not join.
fn run(
    launch: &Launch,
    preferences: Preferences,
    joined: &mpsc::Sender<Joined>,
) -> Result<Weak<Rank>> {
    // A thread that lingered after resolving a name would be taken for one of the program's.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.thread_keep_alive(Duration::ZERO).enable_all();
    let tokio = sys::above_stdio(|| builder.build()).map_err(setup)?;
    let served = tokio.block_on(serve(launch, preferences, joined));
    // A lookup of a name may still be running, and is not waited for.
    tokio.shutdown_background();
    served
}

/// An authenticated control connection.
pub(crate) struct ControlConnection {
    pub(crate) stream: TcpStream,
    /// Known from the start only where no agent will send it.
    pub(crate) config: Option<HostConfig>,
    /// The coordinator's thread, on the rank that hosts it.
    pub(crate) coordinator: Option<JoinHandle<()>>,
}

pub(super) async fn connect_to_agent(
    identity: Identity,
    address: SocketAddr,
) -> Result<ControlConnection, HandshakeError> {
    let mut answered = dial::attempt(identity, CONTROL_SERVER, address).await?;
    answered.proof.send(&mut answered.stream).await?;
    Ok(ControlConnection { stream: answered.stream, config: None, coordinator: None })
}

async fn serve(
    launch: &Launch,
    preferences: Preferences,
    joined: &mpsc::Sender<Joined>,
) -> Result<Weak<Rank>> {
    let identity = Identity::new(&launch.secret, launch.rank);
    let ControlConnection { stream, config, coordinator } = match &launch.control {
        ControlAddress::Agent(address) => connect_to_agent(identity, *address)
            .await
            .map_err(|why| setup(format!("cannot join the launcher at {address}: {why}")))?,
        ControlAddress::Rendezvous(address) => {
            rendezvous::connect(launch, identity, address).await?
        }
    };
    let host_timeout = config.as_ref().map(|config| config.network.host_timeout);
    let writer = sys::above_stdio(|| stream.as_fd().try_clone_to_owned()).map_err(setup)?;
    let membership = Membership::new(writer.into(), host_timeout);
    process::report_panics_to(&membership);
    let mut control = ControlLoop {
        launch,
        preferences,
        identity,
        membership,
        joined,
        silence: host_timeout.map(SilenceTimer::new),
        control_port: stream.peer_addr().map_or(0, |address| address.port()),
        connector: None,
        joining: None,
        memory: None,
        job: None,
        sampler: Sampler::new(),
        survey: None,
        links: LinkMonitor::new(launch.rank),
        overdue_dials: HashSet::new(),
        is_signalled: false,
    };
    if let Some(config) = config {
        control.request_join(config);
    }
    let mut messages = FramedRead::new(stream, Codec::default());
    let outcome = control.run(&mut messages).await;
    if matches!(launch.control, ControlAddress::Rendezvous(_)) {
        // Rank 0 waits for every rank to hang up, which shows that all know the outcome.
        control.membership.hang_up();
    }
    // The process may exit once it knows the outcome, and the coordinator would end with it.
    if let Some(coordinator) = coordinator.filter(|_| !control.membership.is_released()) {
        let _ = coordinator.join();
    }
    control.conclude(outcome).await
}

struct ControlLoop<'a> {
    launch: &'a Launch,
    preferences: Preferences,
    identity: Identity,
    membership: Arc<Membership>,
    joined: &'a mpsc::Sender<Joined>,
    /// Times the coordinator's silence, where no agent does.
    silence: Option<SilenceTimer>,
    control_port: u16,
    connector: Option<Connector>,
    /// The request to join, while it waits for the attempt to get shared memory.
    joining: Option<BoxFuture<(JoinRequest, memory::Attempt)>>,
    memory: Option<OfferedMemory>,
    job: Option<StartedJob>,
    sampler: Sampler,
    /// The latest survey, until the engine is free to answer it.
    survey: Option<(u32, Detail)>,
    links: LinkMonitor,
    /// The peers that have been reported as unreachable, and are still being dialled.
    overdue_dials: HashSet<usize>,
    /// Whether the program may be saving its state, and so must not be ended from within.
    is_signalled: bool,
}

struct StartedJob {
    rank: Weak<Rank>,
    handoff: Arc<Handoff>,
    roster: Arc<Roster>,
    addresses: Vec<Vec<SocketAddr>>,
    coordinator_host: Option<usize>,
}

impl ControlLoop<'_> {
    /// Serves the job until it ends.
    async fn run(
        &mut self,
        messages: &mut FramedRead<TcpStream, Codec<ToRank, FromRank>>,
    ) -> Result<()> {
        let (dial, mut dials) = unbounded_channel();
        let mut heartbeats = interval_at(tokio::time::Instant::now() + HEARTBEAT, HEARTBEAT);
        heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut buffered = 0;
        loop {
            let update = async { self.connector.as_mut()?.next().await };
            let joining = async { Some(self.joining.as_mut()?.await) };
            tokio::select! {
                message = messages.next() => {
                    let Some(Ok(message)) = message else {
                        return Err(self.lose_coordinator("has gone"));
                    };
                    if let Some(silence) = &mut self.silence {
                        silence.reset();
                        silence.observe_coordinator(&message);
                    }
                    match message.0 {
                        CoordinatorMessage::Welcome(config) => self.request_join(*config),
                        CoordinatorMessage::Start { roster, addresses, coordinator_host } => {
                            self.begin(roster, addresses, coordinator_host, dial.clone())
                        }
                        CoordinatorMessage::Heartbeat | CoordinatorMessage::RoundTrip(_) => {}
                        CoordinatorMessage::Survey { number, detail } => {
                            self.survey = Some((number, detail));
                            self.answer_survey();
                        }
                        CoordinatorMessage::Signalled => self.is_signalled = true,
                        CoordinatorMessage::FirstPanic => self.membership.note_first_panic(),
                        CoordinatorMessage::Fail(error) => return Err(error),
                        CoordinatorMessage::Done | CoordinatorMessage::NoJob => return Ok(()),
                    }
                }
                Some((request, attempt)) = joining => self.send_join(request, attempt),
                Some(peer) = dials.recv() => self.dial(peer),
                // A link that comes before this rank has the roster waits in the connector.
                Some((peer, update)) = update, if self.job.is_some() => self.on_link(peer, update),
                _ = heartbeats.tick() => {
                    let length = messages.read_buffer().len();
                    self.heartbeat(std::mem::replace(&mut buffered, length) < length)?;
                }
            }
        }
    }

    fn rank(&self) -> Option<Arc<Rank>> {
        self.job.as_ref()?.rank.upgrade()
    }

    /// `is_receiving` says that part of a long message has arrived since the last heartbeat.
    fn heartbeat(&mut self, is_receiving: bool) -> Result<()> {
        let links = self.links.report();
        if let Some(silence) = &mut self.silence {
            silence.observe_links(&links);
            // Counted in heartbeats, so that time for which this process was stopped is left out.
            if silence.advance(HEARTBEAT) && !is_receiving {
                return Err(self.lose_coordinator("has been silent for more than the host timeout"));
            }
            if is_receiving {
                silence.reset();
            }
        }
        if let Some(error) = system::descriptor_shortage() {
            self.membership.send(RankMessage::OutOfDescriptors(error));
        }
        let rank = self.rank();
        if let Some(rank) = &rank
            && let Some(mut engine) = rank.engine_unless_busy()
        {
            rank.check_publications(&mut engine);
        }
        let is_stalled = rank.is_some_and(|rank| self.sampler.is_stalled(&rank));
        self.membership.send(RankMessage::Heartbeat { is_stalled, links });
        self.answer_survey();
        process::exit_if_program_has_ended();
        Ok(())
    }

    fn answer_survey(&mut self) {
        let Some((number, detail)) = self.survey else { return };
        let status = match self.rank() {
            Some(rank) => self.sampler.status(&rank, detail),
            None => Some(Status::default()),
        };
        let Some(mut status) = status.map(Box::new) else { return };
        self.survey = None;
        status.stuck_links = self.links.stuck_links();
        self.membership.send(RankMessage::Status { number, status });
    }

    fn lose_coordinator(&self, how: &str) -> Error {
        self.membership.is_orphaned.store(true, Relaxed);
        Error::Lost(Report::new(match &self.launch.control {
            ControlAddress::Agent(_) => format!("the launcher {how}"),
            ControlAddress::Rendezvous(address) => format!("rank 0 at {address} {how}"),
        }))
    }

    /// This rank cannot be started.
    fn fail(&self, error: Error) {
        self.membership.send(RankMessage::Failed { error, status: 125 });
    }

    /// Starts to listen and to get shared memory, after which the rank asks to join.
    fn request_join(&mut self, config: HostConfig) {
        let size = self.launch.size;
        let attempt = memory::obtain(self.launch, &config, self.control_port);
        let mut request = JoinRequest {
            pid: std::process::id(),
            addresses: Vec::new(),
            host: config.host,
            affinity: sys::affinity(),
            quota: system::cpu_quota(),
            size,
            preferences: self.preferences.clone(),
            memory: None,
        };
        let connector = system::reserve_descriptors(size).and_then(|()| {
            Connector::for_job(self.identity, &config.network, config.ranks_here, Some(size))
        });
        match connector {
            Ok(connector) => {
                request.addresses = connector.addresses().to_vec();
                self.connector = Some(connector);
            }
            // A failure goes first, or the job could start without this rank's addresses.
            Err(error) => self.fail(error),
        }
        self.joining = Some(Box::pin(async { (request, attempt.await) }));
    }

    fn send_join(&mut self, mut request: JoinRequest, attempt: memory::Attempt) {
        self.joining = None;
        request.memory = attempt.map(|attempt| Ok(self.memory.insert(attempt?).offer));
        self.membership.send(RankMessage::Join(Box::new(request)));
    }

    fn begin(
        &mut self,
        roster: Arc<Roster>,
        addresses: Vec<Vec<SocketAddr>>,
        coordinator_host: Option<usize>,
        dial: UnboundedSender<usize>,
    ) {
        let has_hosts = roster.host_of.iter().all(|&host| host < roster.hosts.len());
        if roster.size() != self.launch.size || addresses.len() != roster.size() || !has_hosts {
            return self.fail(setup("the coordinator sent a roster that does not fit the job"));
        }
        // A member hangs up when it is dropped, so this one outlives the report of a failure.
        let member =
            Arc::new(Member { membership: self.membership.clone(), roster: roster.clone() });
        match self.make_rank(&member, dial) {
            Ok((rank, handoff)) => {
                let weak = Arc::downgrade(&rank);
                self.job =
                    Some(StartedJob { rank: weak, handoff, roster, addresses, coordinator_host });
                let _ = self.joined.send(Ok(Some(rank)));
            }
            Err(error) => self.fail(error),
        }
    }

    fn make_rank(
        &mut self,
        member: &Arc<Member>,
        dial: UnboundedSender<usize>,
    ) -> Result<(Arc<Rank>, Arc<Handoff>)> {
        let (number, roster) = (self.launch.rank, &member.roster);
        let segment = match (self.memory.take(), roster.host(number).segment) {
            (Some(memory), Some(_)) => Some(Arc::new(memory.adopt(roster, number).map_err(setup)?)),
            _ => None,
        };
        let requests = segment.clone().map(DrainRequests::new).transpose().map_err(setup)?;
        let dial = Box::new(move |peer| _ = dial.send(peer));
        let (rank, handoff) = connect_rank(number, roster.clone(), segment, dial, member.clone())?;
        if let Some(requests) = requests {
            tokio::spawn(draining::serve(requests, Arc::downgrade(&rank)));
        }
        Ok((rank, handoff))
    }

    fn dial(&mut self, peer: usize) {
        if let (Some(connector), Some(job)) = (&mut self.connector, &self.job) {
            let is_same_host = job.peer_host(self.launch.rank, peer) == PeerHost::Own;
            connector.dial(peer, &job.addresses[peer], is_same_host);
        }
    }

    fn on_link(&mut self, peer: usize, update: Connecting) {
        let Some(job) = &self.job else { return };
        let host = &job.roster.host(peer).name;
        match update {
            Connecting::Done(stream) => {
                if self.overdue_dials.remove(&peer) {
                    self.membership.send(RankMessage::Reached(peer));
                }
                self.links.add(peer, job.peer_host(self.launch.rank, peer), &stream);
                job.handoff.deliver(peer, stream);
            }
            Connecting::Failed(cause) => {
                self.fail(setup(format!("cannot work with rank {peer} on {host}: {cause}")));
            }
            Connecting::Overdue(attempts) => {
                let error = Error::Lost(Report::new(format!(
                    "cannot reach rank {peer} on {host} at {attempts}; if a firewall is in the way, \
                     open a range of ports and give it to `--ports`; `--interface` picks a network"
                )));
                self.overdue_dials.insert(peer);
                self.membership.send(RankMessage::Unreachable { peer, error, is_dialling: true });
            }
        }
    }

    /// Gives the outcome to the program. An error comes back only if it is still joining.
    async fn conclude(self, outcome: Result<()>) -> Result<Weak<Rank>> {
        let Some(job) = self.job else {
            outcome?;
            let _ = self.joined.send(Ok(None));
            return Ok(Weak::new());
        };
        if let (Err(error), Some(rank)) = (&outcome, job.rank.upgrade()) {
            rank.fail(error.clone());
        }
        self.membership.set_outcome(outcome.clone());
        if let Err(error) = outcome
            && !self.is_signalled
        {
            RunningClock::start().reach(process::GRACE).await;
            if !self.membership.is_released() {
                process::terminate(&error, 1);
            }
        }
        Ok(job.rank)
    }
}

impl StartedJob {
    fn peer_host(&self, rank: usize, peer: usize) -> PeerHost {
        let host = self.roster.host_of[peer];
        if host == self.roster.host_of[rank] {
            PeerHost::Own
        } else if Some(host) == self.coordinator_host {
            PeerHost::Coordinators
        } else {
            PeerHost::Other
        }
    }
}
