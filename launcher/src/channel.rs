//! Frames in both directions over a pair of byte streams, with heartbeats.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use superstep_runtime::raw::control::Codec;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, FramedWrite};

/// Why nothing more can be read.
#[derive(Debug)]
pub(crate) enum Break {
    Closed,
    Silent,
    Garbled(io::Error),
}

/// The time between heartbeats, for a peer that gives up after `patience`.
fn beat(patience: Duration) -> Duration {
    (patience / 10).min(Duration::from_millis(500))
}

/// The reading half. On the wire, `None` is a heartbeat.
pub(crate) struct Incoming<R, T> {
    frames: FramedRead<R, Codec<Option<T>, ()>>,
    patience: Duration,
}

impl<R: AsyncRead + Unpin, T: DeserializeOwned> Incoming<R, T> {
    pub fn new(reader: R, patience: Duration) -> Self {
        Incoming { frames: FramedRead::new(reader, Codec::default()), patience }
    }

    /// The next message. After [`Break::Silent`] it may be called again.
    pub async fn next(&mut self) -> Result<T, Break> {
        // Silence is counted in beats, not read off the clock: time during which this process was
        // itself stopped or starved says nothing about the peer.
        let (beat, mut silence) = (beat(self.patience), Duration::ZERO);
        while silence < self.patience {
            let buffered = self.frames.read_buffer().len();
            match timeout(beat, self.frames.next()).await {
                Ok(Some(Ok(Some(message)))) => return Ok(message),
                Ok(Some(Err(error))) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(Break::Garbled(error));
                }
                Ok(None | Some(Err(_))) => return Err(Break::Closed),
                Err(_) if self.frames.read_buffer().len() == buffered => silence += beat,
                Ok(Some(Ok(None))) | Err(_) => silence = Duration::ZERO,
            }
        }
        Err(Break::Silent)
    }
}

/// Writes what comes through `messages` until all its senders are gone, and heartbeats between.
pub(crate) async fn transmit<T: Serialize>(
    writer: impl AsyncWrite + Unpin,
    mut messages: UnboundedReceiver<T>,
    patience: Duration,
) -> io::Result<()> {
    let mut frames = FramedWrite::new(writer, Codec::<Infallible, Option<T>>::default());
    loop {
        match timeout(beat(patience), messages.recv()).await {
            Ok(None) => return Ok(()),
            Ok(message) => frames.feed(message).await?,
            Err(_) => frames.feed(None).await?,
        }
        if messages.is_empty() {
            frames.flush().await?;
        }
    }
}
