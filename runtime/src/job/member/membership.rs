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

use crate::Error;
use crate::Report;
use crate::Result;
use crate::common::BoxFuture;
use crate::common::lock;
use crate::common::roster::Roster;
use crate::executor::supervisor::Supervisor;
use crate::job::codec::encode;
use crate::job::protocol::{FromRank, RankMessage};

/// Emitted data goes in pieces of this size, between which heartbeats pass.
const PIECE: usize = 256 << 10;
/// The most text of an error that is sent.
const LONGEST_CAUSE: usize = 64 << 10;

pub(crate) struct Membership {
    /// Written by the thread that has something to say, so that last words are out before it dies.
    socket: Mutex<TcpStream>,
    /// Held for all pieces of one emission.
    emitting: Mutex<()>,
    /// How long a write may stall. An agent is always waited for: it closes the socket if it ends.
    write_limit: Option<Timespec>,
    verdict: Mutex<Verdict>,
    announced: Condvar,
    /// The program has learnt how the job ended, or has let go of its rank.
    is_released: AtomicBool,
    pub(crate) is_orphaned: AtomicBool,
}

#[derive(Default)]
struct Verdict {
    outcome: Option<Result<()>>,
    waiters: Vec<Waker>,
}

impl Membership {
    /// `socket` is non-blocking, since it shares that mode with the control thread's reader.
    pub(crate) fn new(socket: TcpStream, write_limit: Option<Duration>) -> Arc<Membership> {
        Arc::new(Membership {
            socket: Mutex::new(socket),
            emitting: Mutex::default(),
            write_limit: write_limit.and_then(|limit| limit.try_into().ok()),
            verdict: Mutex::default(),
            announced: Condvar::new(),
            is_released: AtomicBool::new(false),
            is_orphaned: AtomicBool::new(false),
        })
    }

    /// Whether a launcher is there to print the job's failure.
    pub(crate) fn has_launcher(&self) -> bool {
        self.write_limit.is_none() && !self.is_orphaned.load(Relaxed)
    }

    /// A failure to send ends the connection, which the control thread then sees.
    pub(crate) fn send(&self, mut news: RankMessage) {
        if let RankMessage::Failed { error, .. } | RankMessage::Panicked(error) = &mut news {
            let cause = &mut error.report_mut().cause;
            cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
        }
        let frame = encode(&FromRank(news));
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
                    let mut watched = [PollFd::new(socket, PollFlags::OUT)];
                    match rustix::event::poll(&mut watched, self.write_limit.as_ref()) {
                        Ok(0) => return Err(ErrorKind::TimedOut.into()),
                        Ok(_) | Err(Errno::INTR) => {}
                        Err(error) => return Err(error.into()),
                    }
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub(crate) fn announce(&self, outcome: Result<()>) {
        let mut verdict = lock(&self.verdict);
        verdict.outcome.get_or_insert(outcome);
        let waiters = std::mem::take(&mut verdict.waiters);
        drop(verdict);
        self.announced.notify_all();
        waiters.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn verdict(&self) -> Option<Result<()>> {
        lock(&self.verdict).outcome.clone()
    }

    pub(crate) fn wait_for_verdict(&self) -> Result<()> {
        let verdict = self.announced.wait_while(lock(&self.verdict), |v| v.outcome.is_none());
        self.is_released.store(true, Relaxed);
        verdict.unwrap_or_else(PoisonError::into_inner).outcome.clone().unwrap_or(Ok(()))
    }

    fn poll_verdict(&self, waker: &Waker) -> Poll<Result<()>> {
        let mut verdict = lock(&self.verdict);
        if let Some(outcome) = verdict.outcome.clone() {
            self.is_released.store(true, Relaxed);
            return Poll::Ready(outcome);
        }
        if !verdict.waiters.iter().any(|known| known.will_wake(waker)) {
            verdict.waiters.push(waker.clone());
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

    fn link_lost(&self, peer: usize, cause: &str) {
        let host = &self.roster.host(peer).name;
        let cause = format!("the connection to rank {peer} on {host} broke: {cause}");
        self.membership.send(RankMessage::Suspect { peer, error: Error::Lost(Report::new(cause)) });
    }

    fn emit(&self, topic: &str, data: Vec<u8>) {
        let _whole = lock(&self.membership.emitting);
        let mut rest = Bytes::from(data);
        loop {
            let data = rest.split_to(rest.len().min(PIECE));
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
        Box::pin(std::future::poll_fn(move |cx| membership.poll_verdict(cx.waker())))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.membership.is_released.store(true, Relaxed);
        let _ = lock(&self.membership.socket).shutdown(Shutdown::Write);
    }
}
