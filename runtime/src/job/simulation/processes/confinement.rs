//! Keeping the turns on one core.
//!
//! Only one process runs at a time, and Linux would wake each on a core that has just gone idle. That
//! takes longer than most turns. So a thread is tied to the simulator's core, but only while it sleeps:
//! the program never sees it, and the load can still be balanced.

use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_setaffinity};

/// It ends when it is dropped.
pub(super) struct Confinement {
    thread: Pid,
    allowed: CpuSet,
}

impl Confinement {
    /// Ties this thread to `core`, if it may use that and others.
    pub(super) fn to(core: usize) -> Option<Confinement> {
        let allowed = sched_getaffinity(None).ok()?;
        if core >= CpuSet::MAX_CPU || !allowed.is_set(core) || allowed.count() == 1 {
            return None;
        }
        let mut only = CpuSet::new();
        only.set(core);
        sched_setaffinity(None, &only).ok()?;
        Some(Confinement { thread: gettid(), allowed })
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        let _ = sched_setaffinity(Some(self.thread), &self.allowed);
    }
}
