//! Whether anything but a message can wake a rank.
//!
//! A future is woken only through a clone of its waker. The runtime makes the wakers of the program
//! and of its non-blocking calls, so it knows how many clones exist. If it holds them all itself, no
//! timer, socket or channel can wake the program. Nothing is counted until somebody asks.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use crate::common::lock;
use crate::diagnose::status::Activity;
use crate::executor::rank::Rank;
use crate::sys;

impl Rank {
    /// `threads` is how many threads of the process, beside the program's own and the progress
    /// thread, are known never to call the runtime.
    pub(crate) fn activity(&self, threads: usize) -> Activity {
        let Some(reactor) = &self.reactor else { return Activity::Running };
        let Some(sleeper) = reactor.sleeper().filter(|_| !self.tasks.any_ready()) else {
            return Activity::Running;
        };
        let mut held: Vec<usize> = self.engine().wakers().map(address).collect();
        held.extend(lock(&self.backlog).waiting.iter().map(address));
        let tasks = self.tasks.census();
        held.extend(tasks.held);
        if held.is_empty() {
            return Activity::Running;
        }
        let wakers = || tasks.wakers.iter().chain([&sleeper.waker]);
        let ours: HashSet<usize> = wakers().map(|waker| waker.address).collect();
        let holds_all = held.iter().filter(|address| ours.contains(address)).count()
            == wakers().map(|waker| waker.clones).sum();
        // BSPlib forbids a second thread to call it while one waits in it.
        let is_alone = || {
            let known = 1 + threads + usize::from(reactor.progress.has_thread());
            self.speaks_c.load(Relaxed) || sys::thread_count() == Some(known)
        };
        if holds_all && !sleeper.has_tokio_tasks && is_alone() {
            Activity::Blocked
        } else {
            Activity::Waiting
        }
    }
}

fn address(waker: &Waker) -> usize {
    waker.data().addr()
}
