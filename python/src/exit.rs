//! Leaving the job as the process ends. Python's own exit handlers are not told the exit status.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use superstep_runtime::raw::{self, Supersteps, control};
use superstep_runtime::{Comm, Error, Report, Signature};

use crate::{lock, sites, waiting};

/// With the process that they belong to.
static UNFINISHED: Mutex<Option<(Supersteps, u32)>> = Mutex::new(None);

pub fn finish_at_exit(steps: Supersteps) {
    *lock(&UNFINISHED) = Some((steps, std::process::id()));
    register();
}

#[cfg(target_env = "gnu")]
fn register() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: Python never unloads a module, so the handler stays.
    unsafe { on_exit(finish, std::ptr::null_mut()) };
}

#[cfg(not(target_env = "gnu"))]
fn register() {
    extern "C" fn with_no_status() {
        finish(0, std::ptr::null_mut());
    }
    // SAFETY: Python never unloads a module, so the handler stays.
    unsafe { libc::atexit(with_no_status) };
}

extern "C" fn finish(status: c_int, _: *mut c_void) {
    let Some((steps, process)) = lock(&UNFINISHED).take() else { return };
    let team = Comm::clone(&steps);
    if process != std::process::id() {
        return;
    } else if status as u8 != 0 {
        let error =
            Error::Aborted(Report::new(format_args!("exited with status {}", status as u8)));
        crate::job::abandon(error, status as u8);
        return;
    }
    waiting::note_end_of_python();
    // With no line, reports say that the program has returned.
    sites::CURRENT.set(None);
    if let Err(error) = raw::block_on(&team, steps.finish_as(Signature::new("finish"))) {
        control::report_fatal(&error, 1);
        // SAFETY: it has no preconditions. An exit handler has no other way to set the status.
        unsafe { libc::_exit(1) }
    }
}
