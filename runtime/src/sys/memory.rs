//! Memory that processes share, and handing it from one to another.
#![allow(unsafe_code)]

use std::io::{self, ErrorKind, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::fs::{MemfdFlags, Mode, SealFlags};
use rustix::mm::{Advice, MapFlags, ProtFlags};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::{Resource, getrlimit};

use super::{StdioReservation, above_stdio};

/// `length` zero bytes that have no name, and take no memory until they are used.
pub(crate) fn sealed_memory(length: usize) -> io::Result<OwnedFd> {
    // Going past the limit would raise SIGXFSZ.
    if let Some(limit) = getrlimit(Resource::Fsize).current.filter(|&limit| limit < length as u64) {
        let cause = format!("it takes a file of {length} bytes, and `ulimit -f` allows {limit}");
        return Err(io::Error::other(cause));
    }
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let file = above_stdio(|| Ok(rustix::fs::memfd_create("superstep", flags)?))
        .map_err(|error| io::Error::other(format!("memfd_create: {error}")))?;
    rustix::fs::ftruncate(&file, length as u64)?;
    rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
    // So that nobody opens it through /proc.
    rustix::fs::fchmod(&file, Mode::empty())?;
    Ok(file)
}

/// A file's bytes, shared with all that map it. A child process and a core dump get none of them.
pub(crate) struct Mapping {
    start: *mut u8,
    length: usize,
    /// In a child, the addresses are free and may have been used again.
    process: u32,
}

// SAFETY: a mapping only gives its address. Whoever reaches the bytes answers for that.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub(crate) fn shared(file: BorrowedFd<'_>, length: usize) -> io::Result<Mapping> {
        if rustix::fs::fstat(file)?.st_size as u64 != length as u64 {
            return Err(io::Error::other("it has the size for another job"));
        }
        let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks addresses that are not in use.
        let start =
            unsafe { rustix::mm::mmap(anywhere, length, access, MapFlags::SHARED, file, 0) }
                .map_err(|error| io::Error::other(format!("cannot map {length} bytes: {error}")))?;
        for advice in [Advice::LinuxDontFork, Advice::LinuxDontDump] {
            // SAFETY: neither changes the bytes. A sandbox may refuse them, which does no harm.
            let _ = unsafe { rustix::mm::madvise(start, length, advice) };
        }
        Ok(Mapping { start: start.cast(), length, process: std::process::id() })
    }

    #[inline]
    pub(crate) fn start(&self) -> *const u8 {
        self.start
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    /// Gives up all but the first `length` bytes, which are whole pages.
    pub(crate) fn truncate(&mut self, length: usize) {
        if length < self.length && self.process == std::process::id() {
            // SAFETY: the range is this mapping's, and nothing borrows from it.
            let _ =
                unsafe { rustix::mm::munmap(self.start.add(length).cast(), self.length - length) };
            self.length = length;
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.truncate(0);
    }
}

/// Follows long writes through memory, and backs a run of them with huge pages. The first touch of
/// small pages takes several times as long as the copy itself.
#[derive(Default)]
pub(crate) struct HugePages {
    /// The number of the huge page that was written last, and the bytes written to it.
    page: usize,
    bytes: usize,
}

impl HugePages {
    const SIZE: usize = 2 << 20;
    const SHORT: usize = 64 << 10;
    /// `MADV_COLLAPSE`. Unlike `MADV_HUGEPAGE` it does not split the program's mapping.
    const COLLAPSE: libc::c_int = 25;

    /// For bytes that are about to be overwritten. A page is asked for once half of the one before
    /// has been filled, which bounds the waste.
    pub(crate) fn prepare(&mut self, written: &mut [u8]) {
        // Headers, and what is read with them, go to the runtime's own buffer.
        if written.len() <= Self::SHORT {
            return;
        }
        let end = written.as_ptr_range().end.addr();
        let page = end.saturating_sub(1) / Self::SIZE;
        if page == self.page + 1 && self.bytes >= Self::SIZE / 2 {
            // The kernel wants one small page to be there.
            written[written.len() - 1] = 0;
            let start = std::ptr::without_provenance_mut(page * Self::SIZE);
            // SAFETY: this changes no byte, and fails if the range is not all in one private mapping.
            unsafe { libc::madvise(start, Self::SIZE, Self::COLLAPSE) };
        }
        let earlier = if page == self.page { self.bytes } else { 0 };
        (self.page, self.bytes) = (page, earlier.saturating_add(written.len()));
    }
}

/// A non-blocking connection to `name` in the abstract namespace. `WouldBlock` is a full backlog.
pub(crate) fn connect_abstract(name: &str) -> io::Result<UnixStream> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    Ok(socket.into())
}

/// Sends a few `bytes` with a copy of `file`.
pub(crate) fn send_descriptor(
    socket: impl AsFd,
    bytes: &[u8],
    file: BorrowedFd<'_>,
) -> io::Result<()> {
    let (mut space, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// The other half of [`send_descriptor`].
pub(crate) fn receive_descriptor(socket: impl AsFd, bytes: &mut [u8]) -> io::Result<OwnedFd> {
    let _reservation = StdioReservation::new();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let into = &mut [IoSliceMut::new(bytes)];
    rustix::net::recvmsg(socket, into, &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    file.ok_or_else(|| io::Error::new(ErrorKind::UnexpectedEof, "no descriptor came"))
}

/// Fills `into` from `address` in another process of this machine, if the kernel allows that.
pub(crate) fn read_process(
    process: usize,
    mut address: usize,
    mut into: &mut [u8],
) -> io::Result<()> {
    // One call moves at most 2 GiB.
    while !into.is_empty() {
        let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let remote = libc::iovec { iov_base: std::ptr::without_provenance_mut(address), ..local };
        // SAFETY: it writes only to `into`.
        let read =
            unsafe { libc::process_vm_readv(process as libc::pid_t, &local, 1, &remote, 1, 0) };
        let Ok(read @ 1..) = usize::try_from(read) else { return Err(io::Error::last_os_error()) };
        address += read;
        into = &mut into[read..];
    }
    Ok(())
}
