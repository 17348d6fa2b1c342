//! The launcher's only `unsafe`: what a child does between `fork` and `exec`, and real-time signals.
#![allow(unsafe_code)]

use rustix::fs::{Mode, OFlags};
use rustix::ioctl::{NoArg, Opcode, ioctl};
use rustix::process::Signal;
use tokio::process::Command;

const TIOCNOTTY: Opcode = libc::TIOCNOTTY as Opcode;

/// Takes the child off the terminal. Then it cannot prompt, and Ctrl-C reaches the launcher alone,
/// which ends the job cleanly.
///
/// A new session would do that too, but Linux schedules each session as a group of its own, and
/// ranks that share a core could then not yield it to one another.
pub(crate) fn from_terminal(command: &mut Command) {
    let leave = || {
        // SIGTERM is how a login is ended, even if the launcher was started with it ignored.
        // SAFETY: this installs no handler.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
        if let Ok(terminal) = rustix::fs::open(c"/dev/tty", OFlags::CLOEXEC, Mode::empty()) {
            // SAFETY: this request takes no argument.
            unsafe { ioctl(terminal, NoArg::<TIOCNOTTY>::new()) }?;
        }
        Ok(())
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor locks.
    unsafe { command.process_group(0).pre_exec(leave) };
}

/// Makes the kernel send the child SIGTERM when the calling thread ends. Call it on the main thread.
pub(crate) fn end_with_this_thread(command: &mut Command) {
    // SAFETY: the function makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(crate::linux::end_with_parent) };
}

/// Gives the child a session of its own, with its stdin as the controlling terminal.
pub(crate) fn onto_terminal(command: &mut std::process::Command) {
    let enter = || {
        rustix::process::setsid()?;
        Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor locks.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, enter) };
}

/// One of the first eight real-time signals, which POSIX leaves to programs.
pub(crate) fn real_time_signal(index: usize) -> Signal {
    assert!(index < 8);
    // SAFETY: the C library keeps those below `SIGRTMIN` for itself, and no others.
    unsafe { Signal::from_raw_unchecked(libc::SIGRTMIN() + index as i32) }
}
