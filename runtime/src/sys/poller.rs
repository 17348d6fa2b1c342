//! Waiting for many descriptors at once.

use std::io;
use std::mem::MaybeUninit;
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

const BELL: u64 = u64::MAX;
const AT_ONCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

/// A descriptor that any thread can make readable.
pub(crate) struct Bell(OwnedFd);

impl Bell {
    pub(crate) fn new() -> io::Result<Bell> {
        Ok(Bell(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub(crate) fn ring(&self) {
        // This fails only on a counter that is full, and so readable already.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    pub(crate) fn silence(&self) {
        drain_counter(&self.0);
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A descriptor that becomes readable after a time.
pub(crate) struct Alarm(OwnedFd);

impl Alarm {
    pub(crate) fn new() -> io::Result<Alarm> {
        let flags = TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK;
        Ok(Alarm(timerfd_create(TimerfdClockId::Monotonic, flags)?))
    }

    pub(crate) fn set(&self, after: Duration) -> io::Result<()> {
        let it_value = Timespec::try_from(after).map_err(io::Error::other)?;
        let once = Itimerspec { it_interval: AT_ONCE, it_value };
        timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once)?;
        Ok(())
    }

    /// Whether it has gone off since the last call.
    pub(crate) fn take(&self) -> bool {
        drain_counter(&self.0)
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// False if the counter was empty already, which is the only way for the read to fail.
fn drain_counter(counter: &OwnedFd) -> bool {
    rustix::io::read(counter, &mut [0u8; 8]).is_ok()
}

/// All of a rank's sockets behind one descriptor, which is readable while any of them has readiness.
/// Tokio, a blocking caller and the progress thread can each wait on it.
pub(crate) struct Poller {
    epoll: OwnedFd,
    bell: Bell,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Poller> {
        let poller =
            Poller { epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?, bell: Bell::new()? };
        epoll::add(&poller.epoll, &poller.bell, EventData::new_u64(BELL), EventFlags::IN)?;
        Ok(poller)
    }

    pub(crate) fn add(&self, socket: &TcpStream, peer: usize) -> io::Result<()> {
        Ok(epoll::add(&self.epoll, socket, EventData::new_u64(peer as u64), EventFlags::IN)?)
    }

    pub(crate) fn remove(&self, socket: &TcpStream) {
        // This fails only on a socket that is not in the set.
        let _ = epoll::delete(&self.epoll, socket);
    }

    pub(crate) fn watch_writes(
        &self,
        socket: &TcpStream,
        peer: usize,
        watch: bool,
    ) -> io::Result<()> {
        let flags = if watch { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
        Ok(epoll::modify(&self.epoll, socket, EventData::new_u64(peer as u64), flags)?)
    }

    pub(crate) fn ring(&self) {
        self.bell.ring();
    }

    /// Whether nothing has readiness. It takes none away.
    pub(crate) fn is_quiet(&self) -> bool {
        let mut watched = [rustix::event::PollFd::new(&self.epoll, rustix::event::PollFlags::IN)];
        rustix::event::poll(&mut watched, Some(&AT_ONCE)) == Ok(0)
    }

    /// Calls `socket(peer, readable, writable)` for each socket with an event, without waiting.
    /// Says whether the poller has been rung.
    pub(crate) fn collect(&self, mut socket: impl FnMut(usize, bool, bool)) -> bool {
        let mut has_rung = false;
        let mut batch = [MaybeUninit::uninit(); 256];
        // With no timeout this is never interrupted, and the other errors are a bad descriptor's.
        let Ok((events, _)) = epoll::wait(&self.epoll, &mut batch, Some(&AT_ONCE)) else {
            return false;
        };
        for event in events {
            let flags = event.flags;
            match event.data.u64() {
                BELL => {
                    self.bell.silence();
                    has_rung = true;
                }
                peer => {
                    socket(peer as usize, flags != EventFlags::OUT, flags.contains(EventFlags::OUT))
                }
            }
        }
        has_rung
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
