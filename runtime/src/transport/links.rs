//! A rank's links, with the one to itself, which is a queue in memory.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};

use super::Links;

/// Unlike in [`Links`], having to wait is 0 bytes here, and the end of a stream is an error.
pub(crate) struct Wires {
    pub(crate) links: Box<dyn Links>,
    own_rank: usize,
    to_self: VecDeque<u8>,
}

impl Wires {
    pub(crate) fn new(own_rank: usize, links: Box<dyn Links>) -> Wires {
        Wires { links, own_rank, to_self: VecDeque::new() }
    }

    pub(crate) fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        if peer == self.own_rank {
            return self.to_self.write_vectored(bytes);
        }
        zero_if_blocked(self.links.write(peer, bytes))
    }

    pub(crate) fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        if peer == self.own_rank {
            return self.to_self.read(&mut into[0]);
        }
        match self.links.read(peer, into) {
            Ok(0) => Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")),
            other => zero_if_blocked(other),
        }
    }

    pub(crate) fn unsent(&self, peer: usize) -> u64 {
        if peer == self.own_rank { 0 } else { self.links.unsent(peer) }
    }

    pub(crate) fn has_own_bytes(&self) -> bool {
        !self.to_self.is_empty()
    }
}

fn zero_if_blocked(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        other => other,
    }
}
