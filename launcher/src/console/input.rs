//! Reading stdin for one rank, at most a few chunks ahead of what it has read.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::terminal::RawTerminal;

const CHUNKS_AHEAD: usize = 8;

pub(crate) struct Input {
    /// The rank that it is for.
    pub reader: usize,
    terminal: Option<RawTerminal>,
    chunks: UnboundedReceiver<io::Result<Bytes>>,
    /// Each message lets the reading thread read one more chunk.
    permits: mpsc::Sender<()>,
}

impl Input {
    /// A reader that `is_debugged` gets a terminal's keys one by one.
    pub fn read(reader: usize, is_debugged: bool) -> io::Result<Input> {
        let terminal = if is_debugged { RawTerminal::enter()? } else { None };
        let (deliver, chunks) = unbounded_channel();
        let (permits, granted) = mpsc::channel();
        for _ in 0..CHUNKS_AHEAD {
            let _ = permits.send(());
        }
        std::thread::Builder::new().name("input".into()).spawn(move || {
            while granted.recv().is_ok() {
                let chunk = read_chunk();
                let is_last = chunk.as_ref().map_or(true, Bytes::is_empty);
                if deliver.send(chunk).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Input { reader, terminal, chunks, permits })
    }

    /// The rows and columns of the terminal, if it has been lent to the reader.
    pub fn terminal_size(&self) -> Option<(u16, u16)> {
        self.terminal.as_ref().map(|terminal| terminal.size)
    }

    /// The next chunk: empty at the end, and `None` after it. Cancel safe.
    pub async fn next(&mut self) -> Option<io::Result<Bytes>> {
        self.chunks.recv().await
    }

    /// Records that a chunk has been written to the reader's stdin.
    pub fn taken(&self) {
        let _ = self.permits.send(());
    }
}

fn read_chunk() -> io::Result<Bytes> {
    let stdin = io::stdin();
    let mut chunk = vec![0; 32 << 10];
    loop {
        let is_readable = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None).is_ok();
        // Reading the terminal from the background would stop the launcher with SIGTTIN.
        if rustix::termios::tcgetpgrp(&stdin).is_ok_and(|group| group != rustix::process::getpgrp())
        {
            std::thread::sleep(Duration::from_millis(200));
        } else if is_readable {
            match rustix::io::read(&stdin, &mut chunk[..]) {
                Ok(length) => return Ok(Bytes::copy_from_slice(&chunk[..length])),
                Err(Errno::AGAIN | Errno::INTR) => {}
                // `nohup` leaves a stdin that cannot be read.
                Err(Errno::BADF) => return Ok(Bytes::new()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
