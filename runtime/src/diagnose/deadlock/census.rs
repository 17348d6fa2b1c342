//! Whether anything but a message can wake a rank.
//!
//! A future is woken only through a clone of its waker. The runtime makes the wakers of the program
//! and of its non-blocking calls, so it knows how many clones exist. If it holds them all itself, no
//! timer, socket or channel can wake the program. Nothing is counted until somebody asks.

use std::collections::HashSet;
use std::task::Waker;

use crate::common::lock;
use crate::diagnose::status::Activity;
use crate::executor::rank::Rank;
use crate::sys;

impl Rank {
    /// `idle_threads` is how many of the program's threads are known never to call the runtime.
    pub(crate) fn activity(&self, idle_threads: usize) -> Activity {
        let Some(reactor) = &self.reactor else { return Activity::Running };
        let sleepers = reactor.sleepers();
        if sleepers.is_empty() || self.tasks.any_active() {
            return Activity::Running;
        }
        let Some(engine) = self.engine_unless_busy() else { return Activity::Running };
        // Unlike bytes on a link, an unread publication does not show in the traffic.
        if engine.links.is_any_wait_over() {
            return Activity::Running;
        }
        let mut held: Vec<usize> = engine.wakers().map(address).collect();
        drop(engine);
        held.extend(lock(&self.backlog).waiting.iter().map(address));
        let tasks = self.tasks.wakers();
        held.extend(tasks.held);
        if held.is_empty() {
            return Activity::Running;
        }
        let wakers = || tasks.wakers.iter().chain(sleepers.iter().map(|sleeper| &sleeper.waker));
        let ours: HashSet<usize> = wakers().map(|waker| waker.address).collect();
        let holds_all = held.iter().filter(|address| ours.contains(address)).count()
            == wakers().map(|waker| waker.clones).sum();
        let has_tokio_tasks = sleepers.iter().any(|sleeper| sleeper.has_tokio_tasks);
        let do_all_threads_sleep = || {
            let known = sleepers.len() + idle_threads + sys::own_threads();
            (self.face().has_one_caller)() || sys::thread_count() == Some(known)
        };
        if holds_all && !has_tokio_tasks && do_all_threads_sleep() {
            Activity::Blocked
        } else {
            Activity::Waiting
        }
    }
}

fn address(waker: &Waker) -> usize {
    waker.data().addr()
}
