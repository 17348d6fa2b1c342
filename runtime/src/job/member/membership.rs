//! A rank's side of its control connection, as any thread may use it.

use std::io::{self, ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use super::heartbeat::HEARTBEAT;
use crate::common::BoxFuture;
use crate::common::lock;
use crate::common::roster::Roster;
use crate::executor::supervisor::Supervisor;
use crate::job::PANIC_STATUS;
use crate::job::codec::encode;
use crate::job::protocol::{FromRank, RankMessage};
use crate::job::silence::SilenceTimer;
use crate::sys::TcpInfo;
use crate::{Error, Report, Result};

/// Emitted data goes in chunks of this size, between which heartbeats pass.
const CHUNK: usize = 256 << 10;
/// The most text of an error that is sent.
const LONGEST_CAUSE: usize = 64 << 10;

pub(crate) struct Membership {
    /// Written by the thread that has something to say, so that an error is sent before it exits.
    socket: Mutex<TcpStream>,
    /// Held for all chunks of one emission.
    emitting: Mutex<()>,
    /// Bounds a write that stalls. An agent is always waited for: it closes the socket if it ends.
    host_timeout: Option<Duration>,
    end: Mutex<JobEnd>,
    ended: Condvar,
    /// The program has learnt how the job ended, or has let go of its rank.
    is_released: AtomicBool,
    pub(crate) is_orphaned: AtomicBool,
}

#[derive(Default)]
struct JobEnd {
    outcome: Option<Result<()>>,
    waiters: Vec<Waker>,
    is_first_to_panic: bool,
}

impl Membership {
    /// `socket` is non-blocking, since it shares that mode with the control thread's reader.
    pub(crate) fn new(socket: TcpStream, host_timeout: Option<Duration>) -> Arc<Membership> {
        Arc::new(Membership {
            socket: Mutex::new(socket),
            emitting: Mutex::default(),
            host_timeout,
            end: Mutex::default(),
            ended: Condvar::new(),
            is_released: AtomicBool::new(false),
            is_orphaned: AtomicBool::new(false),
        })
    }

    /// Whether a launcher is there to print the job's failure.
    pub(crate) fn has_launcher(&self) -> bool {
        self.host_timeout.is_none() && !self.is_orphaned.load(Relaxed)
    }

    /// A failure to send ends the connection, which the control thread then sees.
    pub(crate) fn send(&self, mut message: RankMessage) {
        if let RankMessage::Failed { error, .. } | RankMessage::Panicked(error) = &mut message {
            let cause = &mut error.report_mut().cause;
            cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
        }
        let frame = encode(&FromRank(message));
        let socket = lock(&self.socket);
        if frame.and_then(|frame| self.write(&socket, &frame)).is_err() {
            let _ = socket.shutdown(Shutdown::Write);
        }
    }

    fn write(&self, mut socket: &TcpStream, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match socket.write(bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.wait_for_room(socket)?
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Waits until `socket` is writable, for as long as the other end acknowledges anything.
    fn wait_for_room(&self, socket: &TcpStream) -> io::Result<()> {
        let step = Timespec::try_from(HEARTBEAT).map_err(io::Error::other)?;
        let mut silence = self.host_timeout.map(SilenceTimer::new);
        let mut acked = 0;
        loop {
            match rustix::event::poll(&mut [PollFd::new(socket, PollFlags::OUT)], Some(&step)) {
                Ok(0) => {}
                Err(Errno::INTR) => continue,
                Ok(_) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
            let Some(silence) = &mut silence else { continue };
            let info = TcpInfo::of(socket).unwrap_or_default();
            silence.round_trip = info.round_trip;
            if info.bytes_acked != acked {
                acked = info.bytes_acked;
                silence.reset();
            } else if silence.advance(HEARTBEAT) {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }

    /// Ends this rank's half of the connection.
    pub(crate) fn hang_up(&self) {
        let _ = lock(&self.socket).shutdown(Shutdown::Write);
    }

    pub(crate) fn set_outcome(&self, outcome: Result<()>) {
        let mut end = lock(&self.end);
        end.outcome.get_or_insert(outcome);
        let waiters = std::mem::take(&mut end.waiters);
        drop(end);
        self.ended.notify_all();
        for waker in waiters {
            waker.wake();
        }
    }

    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        lock(&self.end).outcome.clone()
    }

    pub(crate) fn wait_for_outcome(&self) -> Result<()> {
        let end = self.ended.wait_while(lock(&self.end), |end| end.outcome.is_none());
        self.is_released.store(true, Relaxed);
        end.unwrap_or_else(PoisonError::into_inner).outcome.clone().unwrap_or(Ok(()))
    }

    pub(crate) fn note_first_panic(&self) {
        lock(&self.end).is_first_to_panic = true;
        self.ended.notify_all();
    }

    /// After a report of a panic, waits for at most `limit` to learn whether another rank's panic
    /// has ended the job.
    pub(crate) fn is_panic_overtaken(&self, limit: Duration) -> bool {
        let is_open = |end: &mut JobEnd| end.outcome.is_none() && !end.is_first_to_panic;
        let waited = self.ended.wait_timeout_while(lock(&self.end), limit, is_open);
        let (end, _) = waited.unwrap_or_else(PoisonError::into_inner);
        !end.is_first_to_panic && matches!(end.outcome, Some(Err(_)))
    }

    fn poll_outcome(&self, waker: &Waker) -> Poll<Result<()>> {
        let mut end = lock(&self.end);
        if let Some(outcome) = end.outcome.clone() {
            self.is_released.store(true, Relaxed);
            return Poll::Ready(outcome);
        }
        if !end.waiters.iter().any(|known| known.will_wake(waker)) {
            end.waiters.push(waker.clone());
        }
        Poll::Pending
    }

    pub(crate) fn is_released(&self) -> bool {
        self.is_released.load(Relaxed)
    }
}

/// Owned by the rank alone, so that dropping an unfinished rank hangs up.
pub(crate) struct Member {
    pub(crate) membership: Arc<Membership>,
    pub(crate) roster: Arc<Roster>,
}

impl Supervisor for Member {
    fn report(&self, error: &Error) {
        self.membership.send(RankMessage::Failed { error: error.clone(), status: 1 });
    }

    fn report_panic(&self, error: &Error) {
        self.membership.send(RankMessage::Failed { error: error.clone(), status: PANIC_STATUS });
    }

    fn link_lost(&self, peer: usize, cause: &str) {
        let host = &self.roster.host(peer).name;
        let cause = format!("the connection to rank {peer} on {host} broke: {cause}");
        let error = Error::Lost(Report::new(cause));
        self.membership.send(RankMessage::Unreachable { peer, error, is_dialling: false });
    }

    fn emit(&self, topic: &str, data: Vec<u8>) {
        let _whole = lock(&self.membership.emitting);
        let mut rest = Bytes::from(data);
        loop {
            let data = rest.split_to(rest.len().min(CHUNK));
            let is_last = rest.is_empty();
            self.membership.send(RankMessage::Emit { topic: topic.to_owned(), data, is_last });
            if is_last {
                return;
            }
        }
    }

    fn leave(&self) -> BoxFuture<Result<()>> {
        self.membership.send(RankMessage::Finished);
        let membership = self.membership.clone();
        Box::pin(std::future::poll_fn(move |cx| membership.poll_outcome(cx.waker())))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.membership.is_released.store(true, Relaxed);
        self.membership.hang_up();
    }
}
