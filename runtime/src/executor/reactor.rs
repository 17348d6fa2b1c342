//! What the threads that drive one rank share: how to wait, and who sleeps.
//!
//! Any number of threads may block at once. One of them, the *watcher*, sleeps on the transports,
//! and the others are parked until their own futures are woken. A watcher that wakes passes the
//! role on, so an event wakes one thread, however many there are.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::thread::{self, Thread};

use tokio::runtime::{Handle, RuntimeMetrics};

use super::driver::Signal;
use super::progress::Progress;
use super::spinning::Patience;
use super::tasks::WakerCount;
use crate::Result;
use crate::common::roster::Roster;
use crate::common::{lock, setup};
use crate::transport::links::Links;
use crate::transport::waiter::Waiter;

const WAIT_SETTING: &str = "BSP_WAIT";

/// What a rank does while it has nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WaitMode {
    /// It has a core of its own. It spins, then yields, then sleeps.
    Spin,
    /// There are more ranks than cores, and spinning would keep out the rank that it waits for. It
    /// yields, then sleeps.
    Yield,
    /// It competes with other scheduling groups, such as containers. A yield passes the core on
    /// only within a group, so it sleeps at once.
    Sleep,
}

impl WaitMode {
    fn of(roster: &Roster, rank: usize) -> Result<WaitMode> {
        match roster.settings.get(WAIT_SETTING).map_or("", |value| value.trim()) {
            _ if roster.simulated => Ok(WaitMode::Sleep),
            "" | "auto" => Ok(WaitMode::best_for(roster, rank)),
            "spin" => Ok(WaitMode::Spin),
            "yield" => Ok(WaitMode::Yield),
            "sleep" => Ok(WaitMode::Sleep),
            other => Err(setup(format_args!(
                "{WAIT_SETTING} is {other:?}, but must be auto, spin, yield or sleep"
            ))),
        }
    }

    fn best_for(roster: &Roster, rank: usize) -> WaitMode {
        let own = roster.host(rank);
        let in_group = roster.host_of.iter().filter(|&&host| roster.hosts[host].group == own.group);
        if roster.ranks_per_core(rank) <= 1.0 {
            WaitMode::Spin
        } else if in_group.count() > own.cores {
            WaitMode::Yield
        } else {
            WaitMode::Sleep
        }
    }
}

pub(crate) struct Reactor {
    pub(super) mode: WaitMode,
    pub(super) patience: Patience,
    /// The watcher's.
    pub(super) waiter: Arc<Waiter>,
    pub(super) progress: Progress,
    /// Moves on whenever one of the program's threads serves the links.
    pub(crate) foreground_passes: AtomicU64,
    /// A driver has found its future pending, and has not gone back to the program since.
    pub(super) is_serving: AtomicBool,
    sleepers: Mutex<Vec<Sleeper>>,
    /// The length of `sleepers`, and whether a watcher is among them, to be read without the lock.
    sleeper_count: AtomicUsize,
    has_watcher: AtomicBool,
}

/// A driver that sleeps with its future pending.
struct Sleeper {
    signal: Weak<Signal>,
    role: SleepRole,
    /// The tokio runtime that it runs on.
    tokio: Option<RuntimeMetrics>,
}

enum SleepRole {
    Watcher,
    Parked(Thread),
    InTokio,
}

/// What the deadlock detector needs to know of a driver that sleeps.
pub(crate) struct SleeperState {
    pub(crate) waker: WakerCount,
    pub(crate) has_tokio_tasks: bool,
}

impl Reactor {
    pub(super) fn new(roster: &Roster, links: &Links) -> Result<Reactor> {
        let waiter =
            || links.waiter().map_err(|error| setup(format!("cannot wait for messages: {error}")));
        Ok(Reactor {
            mode: WaitMode::of(roster, links.own_rank())?,
            patience: Patience::new(),
            waiter: Arc::new(waiter()?),
            progress: Progress::new(waiter()?),
            foreground_passes: AtomicU64::new(0),
            is_serving: AtomicBool::new(false),
            sleepers: Mutex::default(),
            sleeper_count: AtomicUsize::new(0),
            has_watcher: AtomicBool::new(false),
        })
    }

    /// The drivers that sleep; none if one of them has been woken.
    pub(crate) fn sleepers(&self) -> Vec<SleeperState> {
        let state = |Sleeper { signal, tokio, .. }: &Sleeper| {
            let signal = signal.upgrade().filter(|signal| signal.is_sound_asleep())?;
            // The driver has two references, and a third is here.
            let clones = Arc::strong_count(&signal).checked_sub(3)?;
            Some(SleeperState {
                waker: WakerCount { address: Arc::as_ptr(&signal).addr(), clones },
                has_tokio_tasks: tokio.as_ref().is_some_and(|tokio| tokio.num_alive_tasks() > 0),
            })
        };
        lock(&self.sleepers).iter().map(state).collect::<Option<_>>().unwrap_or_default()
    }

    #[inline]
    pub(super) fn has_watcher(&self) -> bool {
        self.has_watcher.load(SeqCst)
    }

    pub(super) fn has_sleepers(&self) -> bool {
        self.sleeper_count.load(SeqCst) > 0
    }

    /// Wakes whoever sleeps on the transports, since a task has become ready.
    pub(super) fn wake_for_tasks(&self) {
        self.progress.wake();
        if self.sleeper_count.load(SeqCst) == 0 {
            return;
        }
        let sleepers = lock(&self.sleepers);
        let drivers =
            sleepers.iter().filter(|sleeper| !matches!(sleeper.role, SleepRole::Parked(_)));
        for signal in drivers.filter_map(|sleeper| sleeper.signal.upgrade()) {
            signal.end_sleep();
        }
    }

    /// Has every driver that sleeps poll and serve the links again.
    #[cold]
    pub(super) fn wake_drivers(&self) {
        let sleepers = lock(&self.sleepers);
        sleepers
            .iter()
            .filter_map(|sleeper| sleeper.signal.upgrade())
            .for_each(std::task::Wake::wake);
    }

    /// Counts the driver of `signal` as asleep until the result is dropped.
    pub(super) fn fall_asleep<'a>(
        &'a self,
        signal: &'a Arc<Signal>,
        is_in_tokio: bool,
    ) -> Asleep<'a> {
        let tokio = Handle::try_current().ok().map(|tokio| tokio.metrics());
        let mut sleepers = lock(&self.sleepers);
        let role = if is_in_tokio {
            SleepRole::InTokio
        } else if self.has_watcher.swap(true, SeqCst) {
            SleepRole::Parked(thread::current())
        } else {
            SleepRole::Watcher
        };
        sleepers.push(Sleeper { signal: Arc::downgrade(signal), role, tokio });
        self.sleeper_count.store(sleepers.len(), SeqCst);
        Asleep { reactor: self, signal }
    }
}

/// A driver's place among the sleepers.
pub(super) struct Asleep<'a> {
    reactor: &'a Reactor,
    signal: &'a Arc<Signal>,
}

impl Asleep<'_> {
    fn index_in(&self, sleepers: &[Sleeper]) -> usize {
        let is_own = |sleeper: &Sleeper| sleeper.signal.as_ptr() == Arc::as_ptr(self.signal);
        sleepers.iter().position(is_own).expect("a sleeper is listed until it is dropped")
    }

    /// A parked thread is unparked when this becomes true.
    pub(super) fn is_watcher(&self) -> bool {
        let sleepers = lock(&self.reactor.sleepers);
        matches!(sleepers[self.index_in(&sleepers)].role, SleepRole::Watcher)
    }
}

impl Drop for Asleep<'_> {
    fn drop(&mut self) {
        self.signal.set_awake();
        let mut sleepers = lock(&self.reactor.sleepers);
        let index = self.index_in(&sleepers);
        let own = sleepers.swap_remove(index);
        self.reactor.sleeper_count.store(sleepers.len(), SeqCst);
        if !matches!(own.role, SleepRole::Watcher) {
            return;
        }
        for sleeper in sleepers.iter_mut() {
            if let SleepRole::Parked(thread) = &sleeper.role {
                thread.unpark();
                sleeper.role = SleepRole::Watcher;
                return;
            }
        }
        self.reactor.has_watcher.store(false, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::roster::Host;

    fn mode(ranks: usize, groups: usize, setting: &str) -> Result<WaitMode> {
        let host = |group| Host { group: group as u64, cores: 2, ..Host::default() };
        let roster = Roster {
            host_of: (0..ranks).map(|rank| rank % groups).collect(),
            hosts: (0..groups).map(host).collect(),
            settings: [(WAIT_SETTING.to_owned(), setting.to_owned())].into(),
            ..Roster::default()
        };
        WaitMode::of(&roster, 0)
    }

    #[test]
    fn the_mode_follows_the_cores_unless_it_is_set() {
        assert_eq!(mode(2, 1, ""), Ok(WaitMode::Spin));
        assert_eq!(mode(3, 1, "auto"), Ok(WaitMode::Yield));
        assert_eq!(mode(4, 4, ""), Ok(WaitMode::Sleep));
        assert_eq!(mode(16, 1, "spin"), Ok(WaitMode::Spin));
        assert_eq!(mode(2, 1, " sleep "), Ok(WaitMode::Sleep));
        assert!(mode(2, 1, "nap").unwrap_err().to_string().contains("BSP_WAIT is \"nap\""));
    }
}
