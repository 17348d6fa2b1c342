//! What the kernel knows of a TCP connection, whether or not the program is reading it.

use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::time::Duration;

/// A connection at one moment. What an old kernel does not count is zero.
#[derive(Clone, Copy, Default)]
pub(crate) struct TcpInfo {
    pub(crate) bytes_acked: u64,
    pub(crate) bytes_received: u64,
    /// Segments of data that have arrived, in order or not.
    pub(crate) segments_received: u32,
    /// Segments that were sent again, or that arrived out of order.
    pub(crate) losses: u32,
    /// The smoothed round-trip time, which includes the time spent in queues.
    pub(crate) round_trip: Duration,
    /// The latest rate of delivery × the shortest round trip.
    pub(crate) round_trip_bytes: usize,
    /// Data or a window probe has been sent, and not acknowledged.
    pub(crate) awaits_ack: bool,
    /// Data waits to be sent, as it does while the receiver's window is closed.
    pub(crate) has_unsent: bool,
}

impl TcpInfo {
    pub(crate) fn of(socket: impl AsFd) -> Option<TcpInfo> {
        TcpInfo::read(socket.as_fd().as_raw_fd())
    }

    fn read(socket: RawFd) -> Option<TcpInfo> {
        let info: libc::tcp_info = option(socket, libc::IPPROTO_TCP, libc::TCP_INFO)?;
        Some(TcpInfo {
            bytes_acked: info.tcpi_bytes_acked,
            bytes_received: info.tcpi_bytes_received,
            segments_received: info.tcpi_data_segs_in,
            losses: info.tcpi_total_retrans.wrapping_add(info.tcpi_rcv_ooopack),
            round_trip: Duration::from_micros(info.tcpi_rtt.into()),
            round_trip_bytes: (info.tcpi_delivery_rate as f64 * f64::from(info.tcpi_min_rtt) / 1e6)
                as usize,
            awaits_ack: info.tcpi_unacked > 0 || info.tcpi_probes > 0,
            has_unsent: info.tcpi_notsent_bytes > 0,
        })
    }
}

/// Refers to a socket that another thread owns, without keeping it open or costing a descriptor.
pub(crate) struct WeakSocket {
    descriptor: RawFd,
    /// The kernel never gives two sockets one cookie, so a reused descriptor is noticed.
    cookie: u64,
}

impl WeakSocket {
    pub(crate) fn new(socket: impl AsFd) -> Option<WeakSocket> {
        let descriptor = socket.as_fd().as_raw_fd();
        Some(WeakSocket { descriptor, cookie: cookie(descriptor)? })
    }

    /// `None` once the socket has been closed.
    pub(crate) fn info(&self) -> Option<TcpInfo> {
        let info = TcpInfo::read(self.descriptor)?;
        (cookie(self.descriptor)? == self.cookie).then_some(info)
    }
}

fn cookie(socket: RawFd) -> Option<u64> {
    option(socket, libc::SOL_SOCKET, libc::SO_COOKIE)
}

/// A type that is made of integers alone.
///
/// # Safety
///
/// Any bytes must be a valid value of it.
#[allow(unsafe_code)]
unsafe trait Integers {}

// SAFETY: it is an integer.
#[allow(unsafe_code)]
unsafe impl Integers for u64 {}

// SAFETY: all its fields are integers.
#[allow(unsafe_code)]
unsafe impl Integers for libc::tcp_info {}

#[allow(unsafe_code, reason = "rustix has no TCP_INFO, and takes only descriptors that are open")]
fn option<T: Integers>(socket: RawFd, level: libc::c_int, name: libc::c_int) -> Option<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    let mut length = size_of::<T>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `length` bytes, and any bytes are a `T`. On a descriptor
    // that is closed or is no socket, the call only fails.
    unsafe {
        let status = libc::getsockopt(socket, level, name, value.as_mut_ptr().cast(), &mut length);
        (status == 0).then(|| value.assume_init())
    }
}
