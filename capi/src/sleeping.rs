//! C's calls that sleep or read the time, which on a simulated network use its clock. `shims.c`,
//! `libmpi.so` and `smpicc` give them libc's names.

use std::ffi::{c_int, c_uint};
use std::time::Duration;

use libc::timespec;
use superstep_runtime::raw::simulation;

/// `nanosleep`.
///
/// # Safety
/// As for that.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn superstep_nanosleep(
    time: *const timespec,
    rest: *mut timespec,
) -> c_int {
    let duration = |time: &timespec| {
        let nanoseconds = u32::try_from(time.tv_nsec).ok().filter(|&it| it < 1_000_000_000)?;
        Some(Duration::new(time.tv_sec.try_into().ok()?, nanoseconds))
    };
    // SAFETY: the caller has promised both pointers, and `errno` is this thread's.
    unsafe {
        if time.as_ref().and_then(duration).is_some_and(simulation::sleep) {
            return 0;
        }
        match clock_nanosleep(libc::CLOCK_REALTIME, 0, time, rest) {
            0 => return 0,
            error => *libc::__errno_location() = error,
        }
    }
    -1
}

// A thread that is cancelled in it unwinds.
unsafe extern "C-unwind" {
    fn clock_nanosleep(
        clock: c_int,
        flags: c_int,
        time: *const timespec,
        rest: *mut timespec,
    ) -> c_int;
}

/// `usleep`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn superstep_usleep(microseconds: c_uint) -> c_int {
    let (seconds, nanoseconds) = (microseconds / 1_000_000, microseconds % 1_000_000 * 1000);
    let time = timespec { tv_sec: seconds.into(), tv_nsec: nanoseconds.into() };
    // SAFETY: the time is valid, and the rest may be null.
    unsafe { superstep_nanosleep(&time, std::ptr::null_mut()) }
}

/// `sleep`.
#[unsafe(no_mangle)]
pub extern "C-unwind" fn superstep_sleep(seconds: c_uint) -> c_uint {
    let (time, mut rest) = (timespec { tv_sec: seconds.into(), tv_nsec: 0 }, timespec::default());
    // SAFETY: both are valid.
    if unsafe { superstep_nanosleep(&time, &mut rest) } == 0 { 0 } else { rest.tv_sec as c_uint }
}

/// `clock_gettime`, under `smpicc`. The clocks of processor time stay real.
#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_clock_gettime(clock: libc::clockid_t, time: *mut timespec) -> c_int {
    let is_processor =
        matches!(clock, ..0 | libc::CLOCK_PROCESS_CPUTIME_ID | libc::CLOCK_THREAD_CPUTIME_ID);
    // SAFETY: the caller has promised the pointer.
    unsafe {
        let Some(now) = (!is_processor).then(simulation::now).flatten() else {
            return libc::clock_gettime(clock, time);
        };
        *time = timespec { tv_sec: now.as_secs() as _, tv_nsec: now.subsec_nanos().into() };
    }
    0
}

/// `gettimeofday`, under `smpicc`.
#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_gettimeofday(time: Option<&mut libc::timeval>, _: usize) -> c_int {
    let mut now = timespec::default();
    // SAFETY: `now` is valid.
    let status = unsafe { superstep_clock_gettime(libc::CLOCK_REALTIME, &mut now) };
    if let Some(time) = time {
        (time.tv_sec, time.tv_usec) = (now.tv_sec, now.tv_nsec / 1000);
    }
    status
}

/// What is no duration takes no time.
#[unsafe(no_mangle)]
extern "C" fn superstep_compute(seconds: f64) {
    simulation::compute(Duration::try_from_secs_f64(seconds).unwrap_or_default());
}
