//! A thread that writes, so that a paused terminal or a slow disk does not block the launcher.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::mpsc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc::UnboundedSender;

use crate::exit_reason::ExitReason;

pub(super) enum Destination {
    Stdout,
    Stderr,
    File(PathBuf),
}

/// A host, and how much of its output window a write frees.
pub(crate) type Credit = (usize, usize);

pub(super) struct WriteRequest {
    pub destination: Destination,
    pub bytes: Vec<u8>,
    pub credit: Option<Credit>,
}

/// The outcome of one write request.
pub(super) type WriteResult = (Option<Credit>, Result<(), ExitReason>);

pub(super) fn spawn(
    results: UnboundedSender<WriteResult>,
) -> io::Result<mpsc::Sender<WriteRequest>> {
    let (sender, requests) = mpsc::channel::<WriteRequest>();
    std::thread::Builder::new().name("output".into()).spawn(move || {
        for WriteRequest { destination, bytes, credit } in requests {
            let _ = results.send((credit, write(&destination, &bytes)));
        }
    })?;
    Ok(sender)
}

fn write(destination: &Destination, bytes: &[u8]) -> Result<(), ExitReason> {
    match destination {
        Destination::Stdout => write_all(io::stdout().as_fd(), bytes)
            .map_err(|error| ExitReason::unwritable("stdout", &error)),
        Destination::Stderr => write_all(io::stderr().as_fd(), bytes)
            .map_err(|error| ExitReason::unwritable("stderr", &error)),
        // Opened each time, since a job may have more ranks than this process has descriptors.
        Destination::File(path) => (OpenOptions::new().append(true).open(path))
            .and_then(|mut file| file.write_all(bytes))
            .map_err(|error| ExitReason::unwritable(path.display(), &error)),
    }
}

/// Also copes with a stream that another process has made non-blocking.
fn write_all(stream: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(stream, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::AGAIN | Errno::INTR) => {
                let _ = poll(&mut [PollFd::new(&stream, PollFlags::OUT)], None);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
