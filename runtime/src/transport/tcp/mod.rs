//! The TCP transport. Another thread opens and authenticates the connections, and hands them over.

pub(crate) mod connector;
pub(crate) mod dial;
pub(crate) mod handshake;
pub(crate) mod listener;
pub(crate) mod network;
pub(crate) mod running_clock;
pub(crate) mod secret;

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use super::waiter::Doorbell;
use super::{Event, Transport};
use crate::common::lock;
use crate::sys::{Poller, TcpInfo, above_stdio};

/// Where connections are handed to a rank.
pub(crate) struct Handoff {
    poller: Arc<Poller>,
    connections: Mutex<Vec<(usize, TcpStream)>>,
}

impl Handoff {
    /// Hands over the one authenticated connection to `peer`, whichever of the two dialled it.
    pub(crate) fn deliver(&self, peer: usize, stream: TcpStream) {
        lock(&self.connections).push((peer, stream));
        self.poller.ring();
    }
}

enum Connection {
    Unopened,
    Dialled,
    Open(TcpStream),
    Closed(ErrorKind),
}

pub(crate) struct TcpTransport {
    connections: Vec<Connection>,
    dial: Box<dyn Fn(usize) + Send>,
    handoff: Arc<Handoff>,
}

impl TcpTransport {
    /// `dial` asks for a connection to a peer, which then comes through the handoff.
    pub(crate) fn new(
        size: usize,
        dial: Box<dyn Fn(usize) + Send>,
    ) -> io::Result<(TcpTransport, Arc<Handoff>)> {
        let poller = Arc::new(above_stdio(Poller::new)?);
        let handoff = Arc::new(Handoff { poller, connections: Mutex::default() });
        let transport = TcpTransport {
            connections: (0..size).map(|_| Connection::Unopened).collect(),
            dial,
            handoff: handoff.clone(),
        };
        Ok((transport, handoff))
    }

    fn adopt_connections(&mut self, events: &mut Vec<Event>) {
        for (peer, stream) in std::mem::take(&mut *lock(&self.handoff.connections)) {
            let prepared = stream
                .set_nonblocking(true)
                .and_then(|()| stream.set_nodelay(true))
                .and_then(|()| self.handoff.poller.add(&stream, peer));
            if matches!(self.connections[peer], Connection::Dialled) {
                events.push(Event::Writable(peer));
            }
            self.connections[peer] = match prepared {
                Ok(()) => Connection::Open(stream),
                Err(error) => {
                    events.push(Event::Readable(peer));
                    Connection::Closed(error.kind())
                }
            };
        }
    }
}

impl Transport for TcpTransport {
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        let stream = match &self.connections[peer] {
            Connection::Open(stream) => stream,
            Connection::Closed(kind) => return Err((*kind).into()),
            Connection::Dialled => return Err(ErrorKind::WouldBlock.into()),
            Connection::Unopened => {
                self.connections[peer] = Connection::Dialled;
                (self.dial)(peer);
                return Err(ErrorKind::WouldBlock.into());
            }
        };
        let result = match bytes {
            [only] => crate::sys::send(stream, only),
            _ => crate::sys::send_vectored(stream, bytes),
        };
        let written = match result {
            Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
            other => other?,
        };
        if written < bytes.iter().map(|slice| slice.len()).sum() {
            self.handoff.poller.watch_writes(stream, peer, true)?;
        }
        Ok(written)
    }

    fn round_trip_bytes(&self, peer: usize) -> usize {
        let Connection::Open(stream) = &self.connections[peer] else { return 0 };
        TcpInfo::of(stream).map_or(0, |info| info.round_trip_bytes)
    }

    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        match (&mut self.connections[peer], into) {
            (Connection::Open(stream), [only]) => crate::sys::receive(stream, only),
            (Connection::Open(stream), into) => stream.read_vectored(into),
            (Connection::Closed(kind), _) => Err((*kind).into()),
            _ => Err(ErrorKind::WouldBlock.into()),
        }
    }

    fn events(&mut self, into: &mut Vec<Event>) {
        let poller = &self.handoff.poller;
        let has_rung = poller.collect(|peer, readable, writable| {
            if readable {
                into.push(Event::Readable(peer));
            }
            if writable && let Connection::Open(stream) = &self.connections[peer] {
                // If this fails, the socket is only reported writable again.
                let _ = poller.watch_writes(stream, peer, false);
                into.push(Event::Writable(peer));
            }
        });
        if has_rung {
            self.adopt_connections(into);
        }
    }

    fn has_unread(&self) -> bool {
        !self.handoff.poller.is_quiet()
    }

    /// The kernel keeps it readable while any socket has an event, whether or not the rank sleeps.
    fn doorbell(&self) -> Option<Doorbell> {
        Some(self.handoff.poller.clone())
    }

    fn close(&mut self, peer: usize) {
        let old = std::mem::replace(
            &mut self.connections[peer],
            Connection::Closed(ErrorKind::NotConnected),
        );
        if let Connection::Open(stream) = old {
            // The job layer may hold a duplicate, which would keep the socket in the poller.
            self.handoff.poller.remove(&stream);
        }
    }
}
