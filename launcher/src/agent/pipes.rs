//! The ranks' stdout and stderr, read in the order in which they were written.
//!
//! Each stream has a pipe of its own, so that lines can be kept whole. Where several ranks share a
//! host, a pipe holds one write at a time, so a rank's next write blocks until its last has been
//! read. The order in which the pipes become readable is then the order of the writes.

use std::io;
use std::os::fd::OwnedFd;

use bytes::Bytes;
use rustix::io::Errno;

use crate::linux::{ReadyPipes, one_write_pipe};
use crate::wire::{Output, Stream};

pub(super) struct Pipes {
    ready: ReadyPipes,
    pipes: Vec<Pipe>,
    /// Whether each pipe holds one write at a time.
    ordered: bool,
    buffer: Vec<u8>,
}

struct Pipe {
    rank: usize,
    stream: Stream,
    /// `None` after the end of the stream.
    reader: Option<OwnedFd>,
    /// Whether it may hold more than one read takes, as a terminal does.
    is_terminal: bool,
}

impl Pipes {
    pub fn new(ranks: usize) -> io::Result<Pipes> {
        // One read must empty a pipe, and 1 MiB is the most that a rank can make one hold.
        let buffer = vec![0; 1 << 20];
        Ok(Pipes { ready: ReadyPipes::new()?, pipes: Vec::new(), ordered: ranks > 1, buffer })
    }

    /// Makes the pipe for one stream, and returns the end that the rank writes to.
    pub fn open(&mut self, rank: usize, stream: Stream) -> io::Result<OwnedFd> {
        // Some kernels, such as gVisor's, have no such pipes. Lines then keep whole, but not in order.
        let (reader, writer) = match self.ordered.then(one_write_pipe) {
            Some(Ok(ends)) => ends,
            _ => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        };
        rustix::io::ioctl_fionbio(&reader, true)?;
        self.add(Pipe { rank, stream, reader: None, is_terminal: false }, reader)?;
        Ok(writer)
    }

    /// Takes what is written to a terminal as a rank's stdout.
    pub fn add_terminal(&mut self, rank: usize, master: OwnedFd) -> io::Result<()> {
        self.add(Pipe { rank, stream: Stream::Out, reader: None, is_terminal: true }, master)
    }

    fn add(&mut self, pipe: Pipe, reader: OwnedFd) -> io::Result<()> {
        self.ready.watch(&reader, self.pipes.len())?;
        self.pipes.push(Pipe { reader: Some(reader), ..pipe });
        Ok(())
    }

    /// Whether any process can still write.
    pub fn any_open(&self) -> bool {
        self.pipes.iter().any(|pipe| pipe.reader.is_some())
    }

    /// Waits for output. Cancel safe.
    pub async fn next(&mut self) -> io::Result<Vec<Output>> {
        let ready = self.ready.next().await?;
        self.read(ready)
    }

    /// Some of the output that is there already, or `None` if there is none.
    pub fn take(&mut self) -> io::Result<Option<Vec<Output>>> {
        let ready = self.ready.take()?;
        if ready.is_empty() {
            return Ok(None);
        }
        self.read(ready).map(Some)
    }

    fn read(&mut self, ready: Vec<(usize, bool)>) -> io::Result<Vec<Output>> {
        let mut outputs = Vec::new();
        for (key, hung_up) in ready {
            let pipe = &mut self.pipes[key];
            while let Some(reader) = &pipe.reader {
                let length = match rustix::io::read(reader, &mut self.buffer[..]) {
                    Err(Errno::AGAIN) => break,
                    Err(Errno::IO) if pipe.is_terminal => 0,
                    length => length?,
                };
                let bytes = Bytes::copy_from_slice(&self.buffer[..length]);
                outputs.push(Output { rank: pipe.rank, stream: pipe.stream, bytes });
                if length == 0 {
                    pipe.reader = None;
                } else if !hung_up && !pipe.is_terminal && !has_grown(reader, self.ordered) {
                    // A second read could return a write that is newer than those in the other pipes.
                    break;
                }
            }
        }
        Ok(outputs)
    }
}

/// Whether a rank has enlarged its pipe, as `pv` does, so that several writes may wait in it.
fn has_grown(reader: &OwnedFd, ordered: bool) -> bool {
    ordered && !crate::linux::holds_one_write(reader)
}
