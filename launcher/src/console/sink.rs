//! A thread that writes, so that a paused terminal or a slow disk stops nothing else.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::mpsc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc::UnboundedSender;

use crate::ending::Ending;

pub(super) enum Target {
    Stdout,
    Stderr,
    File(PathBuf),
}

/// A host, and the credit that it earns back.
pub(crate) type Credit = (usize, usize);

pub(super) struct Errand {
    pub target: Target,
    pub bytes: Vec<u8>,
    pub credit: Option<Credit>,
}

/// The answer to one errand.
pub(super) type Receipt = (Option<Credit>, Result<(), Ending>);

pub(super) fn spawn(receipts: UnboundedSender<Receipt>) -> io::Result<mpsc::Sender<Errand>> {
    let (sender, errands) = mpsc::channel::<Errand>();
    std::thread::Builder::new().name("output".into()).spawn(move || {
        for Errand { target, bytes, credit } in errands {
            let _ = receipts.send((credit, write(&target, &bytes)));
        }
    })?;
    Ok(sender)
}

fn write(target: &Target, bytes: &[u8]) -> Result<(), Ending> {
    match target {
        Target::Stdout => write_all(io::stdout().as_fd(), bytes)
            .map_err(|error| Ending::unwritable("stdout", &error)),
        Target::Stderr => write_all(io::stderr().as_fd(), bytes)
            .map_err(|error| Ending::unwritable("stderr", &error)),
        // Opened each time, since a job may have more ranks than this process has descriptors.
        Target::File(path) => (OpenOptions::new().append(true).open(path))
            .and_then(|mut file| file.write_all(bytes))
            .map_err(|error| Ending::unwritable(path.display(), &error)),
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
