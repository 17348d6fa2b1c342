//! The launcher's only `unsafe`: what a child does between `fork` and `exec`.
#![allow(unsafe_code)]

use tokio::process::Command;

/// Gives the child a session of its own. Without a terminal it cannot prompt, and Ctrl-C reaches
/// the launcher alone, which ends the job in good order.
pub(crate) fn from_terminal(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
}

/// Has the child sent SIGTERM when the calling thread ends, so call it on the main thread.
pub(crate) fn end_with_this_thread(command: &mut Command) {
    // SAFETY: as above.
    unsafe { command.pre_exec(crate::linux::end_with_parent) };
}
