//! Reaping and killing the descendants of this process, which must be a child subreaper.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, wait};

use crate::linux;

/// A process that is stuck in the kernel, or that has changed its user, cannot be made to end.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

/// Reaps one child that has ended, if there is one.
pub(super) fn reap() -> Option<(Pid, WaitStatus)> {
    wait(WaitOptions::NOHANG).ok().flatten()
}

/// Kills every descendant. The children of those killed become ours and are killed in the next
/// round, so none escapes by leaving its process group or session.
pub(super) fn kill_all() {
    let began = Instant::now();
    while began.elapsed() < GIVE_UP_AFTER {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => {
                for child in linux::children() {
                    let _ = kill_process(child, Signal::KILL);
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            Err(_no_children) => return,
        }
    }
}
