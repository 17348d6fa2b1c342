//! Where ranks connect for control: in their agent, in a parent test, or in rank 0.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{self, Receiver, Sender, UnboundedSender};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tokio_util::codec::FramedRead;

use crate::common::lock;
use crate::common::setup;
use crate::job::codec::{Codec, encode};
use crate::job::member::environment;
use crate::job::protocol::{
    CoordinatorMessage, FromRank, HostConfig, RankMessage, Recipient, ToRank,
};
use crate::job::system;
use crate::sys;
use crate::transport::tcp::handshake::{CONTROL_SERVER, Identity};
use crate::transport::tcp::listener;
use crate::transport::tcp::network::Network;
use crate::transport::tcp::secret::Secret;

/// How many messages may wait for the host before ranks are made to wait.
const QUEUE: usize = 64;
const INSPECTION: Duration = Duration::from_secs(1);

/// The control connections of some ranks. Dropping it ends the ranks that are in the job.
pub struct ControlServer {
    secret: Secret,
    size: usize,
    address: SocketAddr,
    shared: Arc<Shared>,
    news: Receiver<(usize, FromRank)>,
    processes: Vec<(usize, u32)>,
    stopped: Vec<usize>,
    next_inspection: Instant,
    _gate: JoinSet<()>,
}

struct Shared {
    /// A rank's line is removed when the job is done, so that the rank can join another.
    lines: Mutex<HashMap<usize, UnboundedSender<Parcel>>>,
    news: Sender<(usize, FromRank)>,
    welcome: Option<Bytes>,
    unwritten: Arc<AtomicUsize>,
}

impl ControlServer {
    /// Listens on loopback for `ranks_here`, of a job of `size`. Needs a tokio runtime.
    pub fn open(
        secret: Secret,
        size: usize,
        ranks_here: &[usize],
        network: Network,
    ) -> io::Result<ControlServer> {
        let site = HostConfig { network, host: system::this_host(), ranks_here: ranks_here.len() };
        let welcome = encode(&ToRank(CoordinatorMessage::Welcome(Box::new(site))))?.into();
        let listener = listener::listen((Ipv4Addr::LOCALHOST, 0).into())?;
        ControlServer::on(
            listener,
            secret,
            size,
            ranks_here.iter().copied().collect(),
            Some(welcome),
        )
    }

    pub(crate) fn on(
        listener: TcpListener,
        secret: Secret,
        size: usize,
        ranks: HashSet<usize>,
        welcome: Option<Bytes>,
    ) -> io::Result<ControlServer> {
        let address = listener.local_addr()?;
        let (sender, news) = mpsc::channel(QUEUE);
        let shared = Arc::new(Shared {
            lines: Mutex::default(),
            news: sender,
            welcome,
            unwritten: Arc::default(),
        });
        let (identity, callers) = (Identity::new(&secret, CONTROL_SERVER), ranks.len());
        let (for_lines, mut lines) = (shared.clone(), JoinSet::new());
        let mut gate = JoinSet::new();
        gate.spawn(listener::guard(listener, identity, callers, move |rank, stream| {
            while lines.try_join_next().is_some() {}
            lines.spawn(for_lines.clone().serve(rank, stream, ranks.contains(&rank)));
        }));
        Ok(ControlServer {
            secret,
            size,
            address,
            shared,
            news,
            processes: Vec::new(),
            stopped: Vec::new(),
            next_inspection: Instant::now() + INSPECTION,
            _gate: gate,
        })
    }

    /// The variables with which a process joins as `rank`.
    pub fn environment(&self, rank: usize) -> Vec<(&'static str, String)> {
        vec![
            (environment::RANK, rank.to_string()),
            (environment::SIZE, self.size.to_string()),
            (environment::AGENT, self.address.to_string()),
            (environment::SECRET, self.secret.text().to_owned()),
        ]
    }

    /// Names the process of `rank`, so that it is missed if it is stopped while it has no heartbeat.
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
                Some(news) = self.news.recv() => return news,
                () = sleep_until(self.next_inspection) => self.inspect(),
            }
        }
    }

    fn inspect(&mut self) {
        self.next_inspection = Instant::now() + INSPECTION;
        // A rank that is connected counts too: its heartbeats are awaited only once it has joined.
        self.processes.retain(|&(rank, pid)| {
            let is_stopped = sys::is_stopped(pid);
            self.stopped.extend((is_stopped == Some(true)).then_some(rank));
            is_stopped.is_some()
        });
    }

    /// Queues `message` for those of its addressees that are connected here.
    pub fn send(&self, to: Recipient, message: &ToRank) {
        let frame = encode(message)
            .or_else(|error| encode(&ToRank(CoordinatorMessage::Fail(setup(error)))));
        let frame = Bytes::from(frame.expect("a short error can be encoded"));
        let is_last = matches!(message.0, CoordinatorMessage::Done | CoordinatorMessage::Dismiss);
        // A line that takes no more has ended, which its reader reports.
        let stays = |line: &UnboundedSender<Parcel>| {
            line.send(self.shared.parcel(&frame)).is_err() || !is_last
        };
        let mut lines = lock(&self.shared.lines);
        match to {
            Recipient::All => lines.retain(|_, line| stays(line)),
            Recipient::Rank(rank) if lines.get(&rank).is_none_or(stays) => {}
            Recipient::Rank(rank) => drop(lines.remove(&rank)),
        }
    }

    /// Waits until all that was sent is with the kernel.
    pub(crate) async fn flush(&mut self) {
        while self.shared.unwritten.load(Relaxed) > 0 {
            let _ = tokio::time::timeout(Duration::from_millis(1), self.news.recv()).await;
        }
    }
}

/// A frame on its way to one rank.
struct Parcel {
    frame: Bytes,
    unwritten: Arc<AtomicUsize>,
}

impl Drop for Parcel {
    fn drop(&mut self) {
        self.unwritten.fetch_sub(1, Relaxed);
    }
}

impl Shared {
    fn parcel(&self, frame: &Bytes) -> Parcel {
        self.unwritten.fetch_add(1, Relaxed);
        Parcel { frame: frame.clone(), unwritten: self.unwritten.clone() }
    }

    async fn serve(self: Arc<Self>, rank: usize, mut stream: TcpStream, is_expected: bool) {
        let (line, mut queue) = mpsc::unbounded_channel();
        let own_line = line.downgrade();
        if let Err(cause) = self.connect(rank, line, is_expected) {
            let refusal =
                encode(&ToRank(CoordinatorMessage::Fail(setup(cause)))).unwrap_or_default();
            // Reading to the end keeps the close from overtaking the refusal.
            let _ = stream.write_all(&refusal).await;
            let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
            return;
        }
        let (reader, mut writer) = stream.split();
        let write = async {
            while let Some(parcel) = queue.recv().await {
                // The reader sees the same end, after the rank's last words.
                let _ = writer.write_all(&parcel.frame).await;
            }
            std::future::pending().await
        };
        let read = async {
            let mut frames = FramedRead::new(reader, Codec::<FromRank, ToRank>::default());
            while let Some(Ok(message)) = frames.next().await {
                let _ = self.news.send((rank, message)).await;
            }
        };
        tokio::select! {
            () = write => {}
            () = read => {}
        }
        if own_line.strong_count() > 0 {
            lock(&self.lines).remove(&rank);
            let _ = self.news.send((rank, FromRank(RankMessage::Closed))).await;
        }
    }

    fn connect(
        &self,
        rank: usize,
        line: UnboundedSender<Parcel>,
        is_expected: bool,
    ) -> Result<(), String> {
        let mut lines = lock(&self.lines);
        if !is_expected {
            return Err(format!(
                "the job expects no rank {rank} here; check BSP_RANK and BSP_SIZE"
            ));
        }
        if lines.contains_key(&rank) {
            return Err(format!("another process has joined this job as rank {rank} already"));
        }
        if let Some(welcome) = &self.welcome {
            let _ = line.send(self.parcel(welcome));
        }
        lines.insert(rank, line);
        Ok(())
    }
}
