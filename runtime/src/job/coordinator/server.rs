//! Where ranks connect for control: in their agent, in a parent test, or in rank 0.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedSender};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::codec::FramedRead;

use crate::common::{lock, setup};
use crate::job::codec::{Codec, encode};
use crate::job::member::environment;
use crate::job::protocol::{
    CoordinatorMessage, FromRank, HostConfig, RankMessage, Recipient, ToRank,
};
use crate::job::system;
use crate::sys;
use crate::transport::tcp::handshake::{CONTROL_SERVER, Identity};
use crate::transport::tcp::listener::Listener;
use crate::transport::tcp::network::Network;
use crate::transport::tcp::secret::Secret;

/// How many messages may wait for the server's owner before ranks are made to wait.
const QUEUE: usize = 64;
/// How often a rank that is stopped or silent is reported.
pub(super) const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// The control connections of some ranks. Dropping it ends the ranks that are in the job.
pub struct ControlServer {
    secret: Secret,
    size: usize,
    /// In ascending order.
    ranks: Vec<usize>,
    address: SocketAddr,
    shared: Arc<ServerState>,
    received: Receiver<(usize, FromRank)>,
    processes: Vec<(usize, u32)>,
    stopped: Vec<usize>,
    next_check: Instant,
    _listener: JoinSet<()>,
}

struct ServerState {
    /// The frames to write, by rank. A rank is removed when the job is done, so that it can join
    /// another.
    outboxes: Mutex<HashMap<usize, UnboundedSender<Bytes>>>,
    received: Sender<(usize, FromRank)>,
    welcome: Option<Bytes>,
    /// Each connection of a rank holds a receiver for as long as it is open.
    open: watch::Sender<()>,
}

impl ControlServer {
    /// Listens on loopback for `ranks_here`, of a job of `size`. Needs a tokio runtime.
    pub fn open(
        secret: Secret,
        size: usize,
        ranks_here: &[usize],
        network: Network,
    ) -> io::Result<ControlServer> {
        let config =
            HostConfig { network, host: system::this_host(), ranks_here: ranks_here.len() };
        let welcome = encode(&ToRank(CoordinatorMessage::Welcome(Box::new(config))))?.into();
        let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let ranks = ranks_here.iter().copied().collect();
        ControlServer::on(listener, secret, size, ranks, Some(welcome))
    }

    pub(crate) fn on(
        listener: Listener,
        secret: Secret,
        size: usize,
        ranks: HashSet<usize>,
        welcome: Option<Bytes>,
    ) -> io::Result<ControlServer> {
        let address = listener.address()?;
        let (sender, received) = mpsc::channel(QUEUE);
        let shared = Arc::new(ServerState {
            outboxes: Mutex::default(),
            received: sender,
            welcome,
            open: watch::Sender::new(()),
        });
        let identity = Identity::new(&secret, CONTROL_SERVER);
        let mut in_order = Vec::from_iter(ranks.iter().copied());
        in_order.sort_unstable();
        let state = shared.clone();
        let mut connections = JoinSet::new();
        let mut listening = JoinSet::new();
        listening.spawn(listener.serve(identity, ranks.len(), move |rank, stream| {
            while connections.try_join_next().is_some() {}
            connections.spawn(state.clone().serve(rank, stream, ranks.contains(&rank)));
        }));
        Ok(ControlServer {
            secret,
            size,
            ranks: in_order,
            address,
            shared,
            received,
            processes: Vec::new(),
            stopped: Vec::new(),
            next_check: Instant::now() + REPORT_INTERVAL,
            _listener: listening,
        })
    }

    /// The variables with which a process joins as `rank`.
    pub fn environment(&self, rank: usize) -> Vec<(&'static str, String)> {
        vec![
            (environment::RANK, rank.to_string()),
            (environment::SIZE, self.size.to_string()),
            (environment::LOCAL_RANK, self.ranks.partition_point(|&own| own < rank).to_string()),
            (environment::LOCAL_SIZE, self.ranks.len().to_string()),
            (environment::AGENT, self.address.to_string()),
            (environment::SECRET, self.secret.text().to_owned()),
        ]
    }

    /// Names the process of `rank`, so that a stop is noticed even while it sends no heartbeats.
    pub fn watch(&mut self, rank: usize, pid: u32) {
        self.processes.push((rank, pid));
    }

    /// The next message for the coordinator. Cancel safe.
    pub async fn next(&mut self) -> (usize, FromRank) {
        loop {
            if let Some(rank) = self.stopped.pop() {
                return (rank, FromRank(RankMessage::Stopped));
            }
            tokio::select! {
                Some(message) = self.received.recv() => return message,
                () = sleep_until(self.next_check) => self.find_stopped(),
            }
        }
    }

    fn find_stopped(&mut self) {
        self.next_check = Instant::now() + REPORT_INTERVAL;
        self.processes.retain(|&(rank, pid)| {
            let Some(is_stopped) = sys::is_stopped(pid) else { return false };
            if is_stopped {
                self.stopped.push(rank);
            }
            true
        });
    }

    /// Queues `message` for those of its recipients that are connected here.
    pub fn send(&self, to: Recipient, message: &ToRank) {
        let frame = encode(message)
            .or_else(|error| encode(&ToRank(CoordinatorMessage::Fail(setup(error)))));
        let frame = Bytes::from(frame.expect("a short error can be encoded"));
        let is_last = matches!(message.0, CoordinatorMessage::Done | CoordinatorMessage::NoJob);
        // Says whether the rank stays. One whose connection has ended is removed by its reader.
        let deliver =
            |outbox: &UnboundedSender<Bytes>| outbox.send(frame.clone()).is_err() || !is_last;
        let mut outboxes = lock(&self.shared.outboxes);
        match to {
            Recipient::All => outboxes.retain(|_, outbox| deliver(outbox)),
            Recipient::Rank(rank) => {
                if !outboxes.get(&rank).is_none_or(deliver) {
                    outboxes.remove(&rank);
                }
            }
        }
    }

    /// Waits until every rank has hung up, and discards what they send meanwhile.
    pub(crate) async fn all_closed(&mut self) {
        tokio::select! {
            () = self.shared.open.closed() => {}
            () = async { while self.received.recv().await.is_some() {} } => {}
        }
    }
}

impl ServerState {
    async fn serve(self: Arc<Self>, rank: usize, mut stream: TcpStream, is_expected: bool) {
        let (outbox, mut to_write) = mpsc::unbounded_channel();
        let own_outbox = outbox.downgrade();
        let is_in_job = || own_outbox.strong_count() > 0;
        if let Err(cause) = self.register(rank, outbox, is_expected) {
            let refusal =
                encode(&ToRank(CoordinatorMessage::Fail(setup(cause)))).unwrap_or_default();
            // Reading to the end keeps the close from overtaking the refusal.
            let _ = stream.write_all(&refusal).await;
            let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
            return;
        }
        let _open = self.open.subscribe();
        let (reader, mut writer) = stream.split();
        let write = async {
            while let Some(frame) = to_write.recv().await {
                // The reader sees the same end, after the rank's last messages.
                let _ = writer.write_all(&frame).await;
            }
            std::future::pending().await
        };
        // Silence is noticed here and not by the coordinator, because the way from an agent to the
        // coordinator may hold heartbeats up behind output or data.
        let read = async {
            let mut frames = FramedRead::new(reader, Codec::<FromRank, ToRank>::default());
            // Under a wrapper, this is not the process that the agent has started.
            let mut pid = None;
            loop {
                let buffered = frames.read_buffer().len();
                let message = match timeout(REPORT_INTERVAL, frames.next()).await {
                    Ok(Some(Ok(message))) => message,
                    Ok(_) => break,
                    Err(_) if frames.read_buffer().len() > buffered || !is_in_job() => continue,
                    Err(_) if pid.is_some_and(sys::is_held_by_tracer) => {
                        FromRank(RankMessage::Traced)
                    }
                    Err(_) => FromRank(RankMessage::Silent),
                };
                if let RankMessage::Join(request) = &message.0 {
                    pid = Some(request.pid);
                }
                let _ = self.received.send((rank, message)).await;
            }
        };
        tokio::select! {
            () = write => {}
            () = read => {}
        }
        if is_in_job() {
            lock(&self.outboxes).remove(&rank);
            let _ = self.received.send((rank, FromRank(RankMessage::Closed))).await;
        }
    }

    fn register(
        &self,
        rank: usize,
        outbox: UnboundedSender<Bytes>,
        is_expected: bool,
    ) -> Result<(), String> {
        let mut outboxes = lock(&self.outboxes);
        if !is_expected {
            return Err(format!(
                "the job expects no rank {rank} here; check BSP_RANK and BSP_SIZE"
            ));
        }
        if outboxes.contains_key(&rank) {
            return Err(format!("another process has joined this job as rank {rank} already"));
        }
        if let Some(welcome) = &self.welcome {
            let _ = outbox.send(welcome.clone());
        }
        outboxes.insert(rank, outbox);
        Ok(())
    }
}
