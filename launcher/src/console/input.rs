//! Reading stdin for rank 0, no further ahead than it takes.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const PIECES_AHEAD: usize = 8;

pub(crate) struct Input {
    pieces: UnboundedReceiver<io::Result<Bytes>>,
    room: mpsc::Sender<()>,
}

impl Input {
    pub fn read() -> io::Result<Input> {
        let (deliver, pieces) = unbounded_channel();
        let (room, places) = mpsc::channel();
        std::thread::Builder::new().name("input".into()).spawn(move || {
            for () in std::iter::repeat_n((), PIECES_AHEAD).chain(places) {
                let piece = read_piece();
                let is_last = piece.as_ref().map_or(true, Bytes::is_empty);
                if deliver.send(piece).is_err() || is_last {
                    break;
                }
            }
        })?;
        Ok(Input { pieces, room })
    }

    /// The next piece: empty at the end, and `None` after it. Cancel safe.
    pub async fn next(&mut self) -> Option<io::Result<Bytes>> {
        self.pieces.recv().await
    }

    /// Rank 0 has taken a piece.
    pub fn taken(&self) {
        let _ = self.room.send(());
    }
}

fn read_piece() -> io::Result<Bytes> {
    let stdin = io::stdin();
    let mut piece = vec![0; 32 << 10];
    loop {
        let is_readable = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], None).is_ok();
        // Reading the terminal from the background would stop the launcher with SIGTTIN.
        if rustix::termios::tcgetpgrp(&stdin).is_ok_and(|group| group != rustix::process::getpgrp())
        {
            std::thread::sleep(Duration::from_millis(200));
        } else if is_readable {
            match rustix::io::read(&stdin, &mut piece[..]) {
                Ok(length) => return Ok(Bytes::copy_from_slice(&piece[..length])),
                Err(Errno::AGAIN | Errno::INTR) => {}
                // `nohup` leaves a stdin that cannot be read.
                Err(Errno::BADF) => return Ok(Bytes::new()),
                Err(error) => return Err(error.into()),
            }
        }
    }
}
