//! A clock that is quicker to read than `Instant`.
#![allow(unsafe_code)]

use std::time::Duration;

/// The monotonic clock as of the kernel's last tick. Rustix's own way to it crashes under valgrind.
#[inline]
pub(crate) fn coarse_time() -> Duration {
    // SAFETY: zeros are a time, and the call only writes to it. Linux has had this clock since 2.6.32.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
