//! Publications that go as messages. The engine owns their bytes, so a call can go on to read the
//! other ranks' while its own still wait for credit.

use std::ops::Range;
use std::task::{Poll, Waker, ready};

use super::engine::Engine;
use super::matching::Channel;
use super::request::RequestId;
use crate::common::quick_map::QuickMap;

/// By the channel of their call.
pub(super) type Diversions = QuickMap<Channel, Diversion>;

#[derive(Default)]
pub(super) struct Diversion {
    sends: Vec<RequestId>,
    /// What the sends have attached.
    buffers: Vec<Vec<u8>>,
}

impl Engine {
    /// Has `start_send` send each reader its part of `bytes`.
    #[allow(unsafe_code)]
    pub(crate) fn divert(
        &mut self,
        channel: Channel,
        bytes: Vec<u8>,
        parts: Vec<(usize, Range<usize>)>,
        start_send: impl Fn(&mut Engine, usize, &[u8]) -> Option<RequestId>,
    ) {
        assert!(parts.iter().all(|(_, part)| bytes.get(part.clone()).is_some()));
        let mut diversion = self.diversions.remove(&channel).unwrap_or_default();
        for (reader, part) in parts {
            if let Some(send) = start_send(self, reader, &bytes[part.clone()]) {
                // SAFETY: the diversion keeps the bytes until the send has ended or been abandoned.
                unsafe { self.attach(send, bytes[part].into()) };
                diversion.sends.push(send);
            }
        }
        if !diversion.sends.is_empty() {
            diversion.buffers.push(bytes);
            self.diversions.insert(channel, diversion);
        }
    }

    /// Ready once all that the call in `channel` has diverted has been sent.
    pub(crate) fn poll_diversion(&mut self, channel: Channel, waker: &Waker) -> Poll<()> {
        while let Some(&send) = self.diversions.get(&channel).and_then(|own| own.sends.last()) {
            ready!(self.poll(send, waker));
            self.diversions.entry(channel).or_default().sends.pop();
        }
        self.diversions.remove(&channel);
        Poll::Ready(())
    }

    pub(crate) fn abandon_diversion(&mut self, channel: Channel, culprit: usize) {
        let diversion = self.diversions.remove(&channel).unwrap_or_default();
        for &send in &diversion.sends {
            self.abandon(send, culprit);
        }
    }
}
