//! Keeping the runtime's descriptors off 0, 1 and 2.
//!
//! A new descriptor takes the lowest free number. If the program has closed a standard stream, a
//! socket would take its place, and what the program prints would go to a peer.

use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};

use crate::common::lock;

static PLACEHOLDERS: Mutex<Placeholders> =
    Mutex::new(Placeholders { reservations: 0, descriptors: Vec::new() });
static SHORTAGE: Mutex<Option<Errno>> = Mutex::new(None);

/// Shared by all threads, so that one does not free a number that another relies on being taken.
struct Placeholders {
    reservations: usize,
    descriptors: Vec<OwnedFd>,
}

/// Runs `open` so that no descriptor that it makes is below 3.
///
/// If the program closes a standard stream just then, the result may have its number, and may have
/// been written to. That result is dropped unused, and `open` runs again.
pub(crate) fn above_stdio<T>(mut open: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        let _reservation = StdioReservation::new();
        let before = stdio_files();
        let opened = open().inspect_err(note_shortage)?;
        let is_undisturbed = !before.contains(&Err(Errno::BADF)) && stdio_files() == before;
        if is_undisturbed || !can_reserve() {
            return Ok(opened);
        }
    }
}

fn note_shortage(error: &io::Error) {
    if let errno @ Some(Errno::MFILE | Errno::NFILE) = Errno::from_io_error(error) {
        *lock(&SHORTAGE) = errno;
    }
}

/// `MFILE` or `NFILE`, if [`above_stdio`] has lacked a descriptor since the last call.
pub(crate) fn take_descriptor_shortage() -> Option<Errno> {
    lock(&SHORTAGE).take()
}

/// A tokio runtime of one thread, whose own descriptors are above 2.
pub(crate) fn tokio_runtime() -> io::Result<tokio::runtime::Runtime> {
    above_stdio(|| tokio::runtime::Builder::new_current_thread().enable_all().build())
}

/// The device and inode behind each of 0, 1 and 2.
fn stdio_files() -> [Result<(u64, u64), Errno>; 3] {
    [stdin(), stdout(), stderr()]
        .map(|stream| rustix::fs::fstat(stream).map(|file| (file.st_dev, file.st_ino)))
}

/// Reading or writing this fails with `EBADF`, as it does on a closed descriptor.
fn open_placeholder() -> Result<OwnedFd, Errno> {
    rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// False only in a sandbox that forbids placeholders, where trying again would never end.
fn can_reserve() -> bool {
    matches!(open_placeholder(), Ok(_) | Err(Errno::MFILE))
}

/// While it lives, placeholders fill those of 0, 1 and 2 that were closed when it was made. They
/// are closed again afterwards, since the program may count on its next `open` getting one.
pub(crate) struct StdioReservation(());

impl StdioReservation {
    pub(crate) fn new() -> StdioReservation {
        let mut placeholders = lock(&PLACEHOLDERS);
        placeholders.reservations += 1;
        while let Ok(placeholder) = open_placeholder()
            && placeholder.as_raw_fd() < 3
        {
            placeholders.descriptors.push(placeholder);
        }
        StdioReservation(())
    }
}

impl Drop for StdioReservation {
    fn drop(&mut self) {
        let mut placeholders = lock(&PLACEHOLDERS);
        placeholders.reservations -= 1;
        if placeholders.reservations > 0 {
            return;
        }
        for descriptor in placeholders.descriptors.drain(..) {
            let flags = rustix::fs::fcntl_getfl(&descriptor);
            if !flags.is_ok_and(|flags| flags.contains(OFlags::PATH)) {
                // The program has closed or replaced it, so the number is no longer ours to close.
                let _ = descriptor.into_raw_fd();
            }
        }
    }
}

/// Takes over a descriptor that the parent has passed on, if it is open and has that `inode`.
#[allow(unsafe_code)]
pub(crate) fn inherited(descriptor: i32, inode: Option<u64>) -> Option<OwnedFd> {
    // SAFETY: zeros are a `stat`, which the call only writes. Nothing else in the process knows of
    // the descriptor, and each is taken once.
    unsafe {
        let mut stat: libc::stat = std::mem::zeroed();
        let is_it =
            libc::fstat(descriptor, &mut stat) == 0 && inode.is_none_or(|it| it == stat.st_ino);
        is_it.then(|| std::os::fd::FromRawFd::from_raw_fd(descriptor))
    }
}
