//! Frames in both directions over a pair of byte streams, with heartbeats.

use std::cell::RefCell;
use std::convert::Infallible;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep_runtime::raw::control::{Codec, SilenceTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, FramedWrite};

/// Why nothing more can be read.
#[derive(Debug)]
pub(crate) enum ReadError {
    Closed,
    Silent,
    Malformed(io::Error),
}

/// The interval between heartbeats, for a peer that gives up after `host_timeout`.
fn heartbeat_interval(host_timeout: Duration) -> Duration {
    (host_timeout / 10).min(Duration::from_millis(500))
}

/// Times a channel's silence. It is shared with whoever learns how congested the network is.
pub(crate) type SharedTimer = Rc<RefCell<SilenceTimer>>;

pub(crate) fn shared_timer(host_timeout: Duration) -> SharedTimer {
    Rc::new(RefCell::new(SilenceTimer::new(host_timeout)))
}

/// The reading half. On the wire, `None` is a heartbeat.
pub(crate) struct ChannelReader<R, T> {
    frames: FramedRead<R, Codec<Option<T>, ()>>,
    interval: Duration,
    silence: SharedTimer,
}

impl<R: AsyncRead + Unpin, T: DeserializeOwned> ChannelReader<R, T> {
    pub fn new(reader: R, host_timeout: Duration, silence: SharedTimer) -> Self {
        ChannelReader {
            frames: FramedRead::new(reader, Codec::default()),
            interval: heartbeat_interval(host_timeout),
            silence,
        }
    }

    /// The next message. After [`ReadError::Silent`] it may be called again.
    pub async fn next(&mut self) -> Result<T, ReadError> {
        // Silence is counted in heartbeat intervals, not read off the clock: time during which this
        // process was itself stopped or starved says nothing about the peer.
        self.silence.borrow_mut().reset();
        loop {
            let buffered = self.frames.read_buffer().len();
            match timeout(self.interval, self.frames.next()).await {
                Ok(Some(Ok(Some(message)))) => return Ok(message),
                Ok(Some(Err(error))) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(ReadError::Malformed(error));
                }
                Ok(None | Some(Err(_))) => return Err(ReadError::Closed),
                Err(_) if self.frames.read_buffer().len() == buffered => {
                    if self.silence.borrow_mut().advance(self.interval) {
                        return Err(ReadError::Silent);
                    }
                }
                Ok(Some(Ok(None))) | Err(_) => self.silence.borrow_mut().reset(),
            }
        }
    }
}

/// Writes what comes through `messages` until all its senders are gone, and heartbeats when idle.
pub(crate) async fn transmit<T: Serialize>(
    writer: impl AsyncWrite + Unpin,
    mut messages: UnboundedReceiver<T>,
    host_timeout: Duration,
) -> io::Result<()> {
    let mut frames = FramedWrite::new(writer, Codec::<Infallible, Option<T>>::default());
    loop {
        match timeout(heartbeat_interval(host_timeout), messages.recv()).await {
            Ok(None) => return Ok(()),
            Ok(message) => frames.feed(message).await?,
            Err(_) => frames.feed(None).await?,
        }
        if messages.is_empty() {
            frames.flush().await?;
        }
    }
}
