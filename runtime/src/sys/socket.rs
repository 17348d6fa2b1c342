//! Socket calls and options.

use std::io::{self, IoSlice};
use std::net::{SocketAddr, TcpStream};

use rustix::net::{RecvFlags, SendAncillaryBuffer, SendFlags};

/// Gives a socket that is to connect to `address`, or listen there, the cheapest congestion control
/// if that is loopback, where nothing is congested. BBR, the default of some systems, would pace it.
pub(crate) fn choose_congestion_control(socket: socket2::SockRef<'_>, address: SocketAddr) {
    if address.ip().is_loopback() {
        // If the system does not allow it, its own choice works too.
        let _ = socket.set_tcp_congestion(b"reno");
    }
}

/// A read without libc, which would make each one a cancellation point.
#[inline]
pub(crate) fn receive(socket: &TcpStream, into: &mut [u8]) -> io::Result<usize> {
    Ok(rustix::net::recv(socket, into, RecvFlags::empty())?.0)
}

/// A write that raises no SIGPIPE, which a C program does not ignore.
#[inline]
pub(crate) fn send(socket: &TcpStream, bytes: &[u8]) -> io::Result<usize> {
    Ok(rustix::net::send(socket, bytes, SendFlags::NOSIGNAL)?)
}

/// The same for several slices.
pub(crate) fn send_vectored(socket: &TcpStream, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
    Ok(rustix::net::sendmsg(
        socket,
        bytes,
        &mut SendAncillaryBuffer::default(),
        SendFlags::NOSIGNAL,
    )?)
}

/// A socket whose writes fail, and raise no signal, once the other end has gone.
pub(crate) struct WithoutSigpipe<'a>(pub(crate) &'a std::os::unix::net::UnixStream);

impl io::Write for WithoutSigpipe<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(self.0, bytes, rustix::net::SendFlags::NOSIGNAL)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
