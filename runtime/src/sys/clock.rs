//! The clocks that the standard library lacks.
#![allow(unsafe_code)]

use std::time::Duration;

/// The monotonic clock as of the kernel's last tick. Rustix's own way to it crashes under valgrind.
#[inline]
pub(crate) fn coarse_time() -> Duration {
    read(libc::CLOCK_MONOTONIC_COARSE)
}

/// What all threads of this process have used.
pub(crate) fn processor_time() -> Duration {
    read(libc::CLOCK_PROCESS_CPUTIME_ID)
}

#[inline]
fn read(clock: libc::clockid_t) -> Duration {
    // SAFETY: zeros are a time, and the call only writes to it. Linux has had both clocks since 2.6.32.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
