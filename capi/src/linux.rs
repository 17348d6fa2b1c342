//! What the C library of Linux offers beyond POSIX: its streams by name, and a process's first and
//! last moments.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

unsafe extern "C" {
    static stdin: *mut libc::FILE;
    static stdout: *mut libc::FILE;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = behave_as_at_a_terminal;

/// Under a launcher the standard streams are pipes. This makes each line leave at once, so that it
/// survives a failure, and makes reading flush a prompt.
extern "C" fn behave_as_at_a_terminal() {
    if std::env::var_os("BSP_RANK").is_some() {
        // SAFETY: both streams are open and unused before `main`.
        unsafe {
            libc::setvbuf(stdout, null_mut(), libc::_IOLBF, 0);
            libc::setvbuf(stdin, null_mut(), libc::_IOLBF, 0);
        }
    }
}

/// Has `handler` called with the status when the process exits.
pub fn at_exit(handler: extern "C" fn(c_int, *mut c_void)) {
    // A linker takes from a static library only what something refers to.
    std::hint::black_box(&BEFORE_MAIN);
    // SAFETY: the handler ignores its argument.
    unsafe { on_exit(handler, null_mut()) };
}

pub fn flush_standard_output() {
    // SAFETY: glibc's standard streams stay valid, even when closed.
    unsafe { libc::fflush(stdout) };
}

pub fn flush_all_streams() {
    // SAFETY: NULL means all streams.
    unsafe { libc::fflush(null_mut()) };
}
