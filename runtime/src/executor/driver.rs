//! Serving a rank's sockets from the thread that awaits them.
//!
//! The driver wraps the program's whole future. Only when all of that is pending does it serve the
//! links: first by spinning, since a reply is usually microseconds away, and then asleep.

use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;
use std::pin::{Pin, pin};
use std::sync::atomic::{
    AtomicBool, AtomicU64, AtomicUsize,
    Ordering::{Relaxed, SeqCst},
};
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::net::unix::pipe;
use tokio::runtime::{Handle, RuntimeMetrics};

use super::progress::Progress;
use super::rank::Rank;
use super::tasks::WakerCount;
use crate::common::lock;
use crate::common::roster::Roster;
use crate::protocol::engine::Effort;
use crate::sys::{Bell, Poller};

/// How long a rank spins after the last sign of life before it sleeps.
const SPIN: Duration = Duration::from_micros(1000);
/// How long a rank with a core of its own spins before it offers the core to others.
const SPIN_WITHOUT_YIELDING: Duration = Duration::from_micros(30);
/// How long the driver may keep tokio from its timers and the program's other sockets.
const TOKIO_SLICE: Duration = Duration::from_millis(1);
/// One in so many passes looks at all links.
const GLANCES: u32 = 8;

/// What the threads that drive one rank share.
pub(crate) struct Reactor {
    pub(crate) poller: Arc<Poller>,
    pub(crate) progress: Progress,
    /// More ranks than cores: a spinning rank keeps out the one that it waits for.
    pub(crate) is_crowded: bool,
    /// The cores are crowded by other scheduling groups, such as containers. A yield passes the
    /// core on only within a group, so spinning would keep the others out for a time slice.
    must_sleep: bool,
    sleepers: AtomicUsize,
    /// Moves on whenever the program's thread serves the links.
    pub(crate) foreground_passes: AtomicU64,
    /// The identity of the waker with which the driver polls the program.
    root_waker: AtomicUsize,
    /// Wakes a caller that blocks without tokio.
    blocked_caller: Arc<Bell>,
    /// The driver that last went to sleep, and the tokio runtime that it runs on.
    last_sleeper: Mutex<(Weak<Signal>, Option<RuntimeMetrics>)>,
}

/// A driver that sleeps with its future pending.
pub(crate) struct Sleeper {
    pub(crate) waker: WakerCount,
    pub(crate) has_tokio_tasks: bool,
}

impl Reactor {
    pub(crate) fn new(roster: &Roster, rank: usize) -> io::Result<Reactor> {
        let is_crowded = roster.ranks_per_core(rank) > 1.0;
        let neighbours = roster
            .host_of
            .iter()
            .filter(|&&host| roster.hosts[host].group == roster.host(rank).group)
            .count();
        Ok(Reactor {
            poller: Arc::new(crate::sys::above_stdio(Poller::new)?),
            progress: Progress::default(),
            is_crowded,
            must_sleep: is_crowded && neighbours <= roster.host(rank).cores,
            sleepers: AtomicUsize::new(0),
            foreground_passes: AtomicU64::new(0),
            root_waker: AtomicUsize::new(0),
            blocked_caller: Arc::new(Bell::new()?),
            last_sleeper: Mutex::default(),
        })
    }

    pub(crate) fn is_driven_by(&self, waker: &Waker) -> bool {
        self.root_waker.load(Relaxed) == waker.data().addr()
    }

    pub(crate) fn sleeper(&self) -> Option<Sleeper> {
        let (signal, tokio) = &*lock(&self.last_sleeper);
        let signal = signal.upgrade()?;
        // The driver has two references, and a third is here.
        let clones = Arc::strong_count(&signal).checked_sub(3)?;
        (signal.is_asleep.load(SeqCst) && !signal.is_woken.load(SeqCst)).then(|| Sleeper {
            waker: WakerCount { address: Arc::as_ptr(&signal).addr(), clones },
            has_tokio_tasks: tokio.as_ref().is_some_and(|tokio| tokio.num_alive_tasks() > 0),
        })
    }

    /// Wakes whoever sleeps on the sockets, for work that does not come from one.
    pub(crate) fn rouse(&self) {
        if self.sleepers.load(SeqCst) > 0 {
            self.poller.ring();
        }
    }

    /// Blocks until a socket or `bell` has news, or for `limit`, unless a task is ready.
    pub(crate) fn sleep(&self, rank: &Rank, bell: Option<&Bell>, limit: Option<Timespec>) {
        self.sleepers.fetch_add(1, SeqCst);
        if !rank.tasks.any_ready() {
            let sockets = PollFd::new(&*self.poller, PollFlags::IN);
            let mut watched =
                [sockets.clone(), bell.map_or(sockets, |bell| PollFd::new(bell, PollFlags::IN))];
            // After a signal, as after any waking, the caller looks again.
            let _ = rustix::event::poll(&mut watched, limit.as_ref());
            bell.filter(|_| !watched[1].revents().is_empty()).into_iter().for_each(Bell::silence);
        }
        self.sleepers.fetch_sub(1, SeqCst);
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Bell>) {
        self.ring();
    }
}

/// The waker of the program's future. While the driver is awake, a wake is one store.
#[derive(Default)]
pub(crate) struct Signal {
    is_woken: AtomicBool,
    is_asleep: AtomicBool,
    sleeper: Mutex<Option<Waker>>,
}

impl Wake for Signal {
    fn wake(self: Arc<Signal>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Signal>) {
        self.is_woken.store(true, SeqCst);
        if self.is_asleep.load(SeqCst) {
            let sleeper = lock(&self.sleeper).take();
            sleeper.into_iter().for_each(Waker::wake);
        }
    }
}

/// Why [`Driver::advance`] has returned.
enum Pause<T> {
    Done(T),
    /// There is more to do, but others should have the thread first.
    Yield,
    /// Nothing will happen until a socket has news or the future is woken.
    Idle,
}

struct Driver<'a> {
    rank: &'a Rank,
    reactor: &'a Reactor,
    signal: Arc<Signal>,
    waker: Waker,
}

impl<'a> Driver<'a> {
    fn new(rank: &'a Rank) -> Driver<'a> {
        let reactor =
            rank.reactor.as_ref().expect("only a rank on real sockets is given to a driver");
        let signal = Arc::new(Signal { is_woken: AtomicBool::new(true), ..Signal::default() });
        let waker = Waker::from(signal.clone());
        reactor.root_waker.store(waker.data().addr(), Relaxed);
        Driver { rank, reactor, signal, waker }
    }

    /// Polls `future` and serves the links in turn. With a `slice`, it yields after that long, and
    /// at every step while it may not spin.
    fn advance<F: Future>(
        &self,
        mut future: Pin<&mut F>,
        may_spin: impl Fn() -> bool,
        slice: Option<Duration>,
    ) -> Pause<F::Output> {
        self.signal.is_asleep.store(false, SeqCst);
        let mut entered = None;
        let (mut quiet_since, mut passes, mut patience) = (None, 0u32, SPIN);
        loop {
            if self.signal.is_woken.load(Relaxed) && self.signal.is_woken.swap(false, SeqCst) {
                if let Poll::Ready(output) =
                    future.as_mut().poll(&mut Context::from_waker(&self.waker))
                {
                    return Pause::Done(output);
                }
                quiet_since = None;
            }
            let now = Instant::now();
            if quiet_since.is_none() {
                patience = self.patience();
            }
            let quiet = now - *quiet_since.get_or_insert(now);
            let is_spinning = quiet < patience && may_spin();
            passes = passes.wrapping_add(1);
            let effort = match (is_spinning, passes % GLANCES) {
                (false, _) => Effort::Thorough,
                (true, 0) => Effort::Patient,
                (true, _) => Effort::Glance,
            };
            self.reactor.foreground_passes.fetch_add(1, Relaxed);
            if self.rank.pass(effort) || self.signal.is_woken.load(Relaxed) {
                quiet_since = None;
                if slice
                    .is_some_and(|slice| !may_spin() || now - *entered.get_or_insert(now) > slice)
                {
                    return Pause::Yield;
                }
            } else if !is_spinning {
                return Pause::Idle;
            } else if self.reactor.is_crowded || quiet > SPIN_WITHOUT_YIELDING {
                std::thread::yield_now();
            }
        }
    }

    /// How long to spin. Tokio is kept from its timers, and from a future that has yielded to it,
    /// for all that time.
    fn patience(&self) -> Duration {
        if self.reactor.must_sleep {
            return Duration::ZERO;
        }
        // The driver has two references, and each operation at most one.
        match (self.rank.engine().operations.len(), Arc::strong_count(&self.signal) - 2) {
            (0, _) => Duration::ZERO,
            (operations, wakers) if wakers > operations => SPIN_WITHOUT_YIELDING,
            _ => SPIN,
        }
    }

    /// Leaves `sleeper` to be woken with the future. False if it has been woken already.
    fn doze(&self, sleeper: &Waker) -> bool {
        let tokio = Handle::try_current().ok().map(|tokio| tokio.metrics());
        *lock(&self.reactor.last_sleeper) = (Arc::downgrade(&self.signal), tokio);
        *lock(&self.signal.sleeper) = Some(sleeper.clone());
        self.signal.is_asleep.store(true, SeqCst);
        !self.signal.is_woken.load(SeqCst)
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        // Another waker may come to have this one's address.
        self.reactor.root_waker.store(0, Relaxed);
    }
}

/// Runs `future` on this thread, with no tokio.
pub(crate) fn block_on<F: Future>(rank: &Rank, future: F) -> F::Output {
    let (driver, mut future) = (Driver::new(rank), pin!(future));
    let bell = &driver.reactor.blocked_caller;
    loop {
        match driver.advance(future.as_mut(), || true, None) {
            Pause::Done(output) => return output,
            Pause::Idle if driver.doze(&Waker::from(bell.clone())) => {
                driver.reactor.sleep(rank, Some(bell), None)
            }
            _ => {}
        }
    }
}

/// Runs `future` within tokio. The driver spins only while tokio has no task that it would hold up.
pub(crate) async fn drive<F: Future>(rank: &Rank, future: F) -> io::Result<F::Output> {
    let (driver, mut future) = (Driver::new(rank), pin!(future));
    // Never read: a pipe is the type by which tokio watches any descriptor without `unsafe`.
    let sockets = pipe::Receiver::from_owned_fd_unchecked(
        driver.reactor.poller.as_fd().try_clone_to_owned()?,
    )?;
    let tokio = Handle::current().metrics();
    loop {
        match driver.advance(future.as_mut(), || tokio.num_alive_tasks() == 0, Some(TOKIO_SLICE)) {
            Pause::Done(output) => return Ok(output),
            Pause::Yield => tokio::task::yield_now().await,
            Pause::Idle => driver.sleep_within_tokio(&sockets).await?,
        }
    }
}

impl Driver<'_> {
    /// The last pass found no socket ready, so any that becomes ready is an edge that tokio sees.
    async fn sleep_within_tokio(&self, sockets: &pipe::Receiver) -> io::Result<()> {
        self.reactor.sleepers.fetch_add(1, SeqCst);
        let woken = poll_fn(|cx| {
            if !self.doze(cx.waker()) || self.rank.tasks.any_ready() {
                return Poll::Ready(Ok(()));
            }
            let forget_readiness =
                |()| drop(sockets.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into())));
            sockets.poll_read_ready(cx).map_ok(forget_readiness)
        });
        let woken = woken.await;
        self.reactor.sleepers.fetch_sub(1, SeqCst);
        woken
    }
}
