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
const ALARM: u64 = u64::MAX - 1;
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

fn drain_counter(counter: &OwnedFd) {
    // This fails only on a counter that is empty already.
    let _ = rustix::io::read(counter, &mut [0u8; 8]);
}

/// All of a rank's sockets behind one descriptor, which is readable while any of them has readiness.
/// Tokio, a blocking caller and the progress thread can each wait on it.
pub(crate) struct Poller {
    epoll: OwnedFd,
    bell: Bell,
    alarm: OwnedFd,
}

/// What a poller reports apart from sockets.
#[derive(Default)]
pub(crate) struct Readiness {
    pub(crate) bell: bool,
    pub(crate) alarm: bool,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Poller> {
        let poller = Poller {
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            bell: Bell::new()?,
            alarm: timerfd_create(
                TimerfdClockId::Monotonic,
                TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK,
            )?,
        };
        epoll::add(&poller.epoll, &poller.bell, EventData::new_u64(BELL), EventFlags::IN)?;
        epoll::add(&poller.epoll, &poller.alarm, EventData::new_u64(ALARM), EventFlags::IN)?;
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

    pub(crate) fn set_alarm(&self, after: Duration) -> io::Result<()> {
        let it_value = Timespec::try_from(after).map_err(io::Error::other)?;
        timerfd_settime(
            &self.alarm,
            TimerfdTimerFlags::empty(),
            &Itimerspec { it_interval: AT_ONCE, it_value },
        )?;
        Ok(())
    }

    /// Calls `socket(peer, readable, writable)` for each socket with an event, without waiting.
    pub(crate) fn collect(&self, mut socket: impl FnMut(usize, bool, bool)) -> Readiness {
        let mut readiness = Readiness::default();
        let mut batch = [MaybeUninit::uninit(); 256];
        // With no timeout this is never interrupted, and the other errors are a bad descriptor's.
        let Ok((events, _)) = epoll::wait(&self.epoll, &mut batch, Some(&AT_ONCE)) else {
            return readiness;
        };
        for event in events {
            let flags = event.flags;
            match event.data.u64() {
                BELL => {
                    self.bell.silence();
                    readiness.bell = true;
                }
                ALARM => {
                    drain_counter(&self.alarm);
                    readiness.alarm = true;
                }
                peer => {
                    socket(peer as usize, flags != EventFlags::OUT, flags.contains(EventFlags::OUT))
                }
            }
        }
        readiness
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.as_fd()
    }
}
