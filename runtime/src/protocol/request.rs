//! The table of requests: the sends, receives and probes that have had to wait.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::calls::CallRecord;
use super::element::Element;
use super::engine::Engine;
use super::matching::Pattern;
use super::sending::Outgoing;
use crate::common::Site;
use crate::common::span::Span;

/// An index into the table.
pub(crate) type RequestId = usize;

/// Where a message is from, with its tag and its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Envelope {
    /// The rank that sent it.
    pub source: usize,
    /// The tag that it was sent with.
    pub tag: u32,
    /// Its length in bytes.
    pub length: usize,
    pub(crate) element: Element,
}

/// What a request is for. All but `pattern` and `call` is only for reports.
pub(crate) struct Purpose {
    pub(crate) pattern: Pattern,
    /// The collective that the request is part of.
    pub(crate) call: Option<Arc<CallRecord>>,
    pub(crate) name: &'static str,
    pub(crate) site: Option<Site>,
    pub(crate) superstep: u64,
    pub(crate) since: Duration,
    /// It was made by a non-blocking call.
    pub(crate) is_background: bool,
}

/// Where a request's bytes are.
#[derive(Clone, Copy)]
pub(crate) enum Memory {
    /// In a vector of the engine's, which the receive takes when it ends.
    Owned,
    /// With the request's owner, who lends them for each poll. At any other time the engine buffers
    /// what arrives, so a future that is leaked cannot make it use freed memory. Only a lasting
    /// loan lets another rank read a send's bytes between polls.
    Lent,
    /// In a span that the engine may use at any time. See [`Engine::attach`].
    Attached(Span),
    /// In pieces that the engine may use at any time, through this entry of `Engine::scattered`.
    Scattered(usize),
}

impl Memory {
    /// Whether the engine moves the bytes by itself.
    #[inline]
    pub(super) fn is_attached(self) -> bool {
        matches!(self, Memory::Attached(_) | Memory::Scattered(_))
    }
}

pub(crate) struct RequestEntry {
    pub(crate) purpose: Purpose,
    pub(crate) waker: Option<Waker>,
    pub(super) state: State,
    pub(super) memory: Memory,
    /// Nobody will take its outcome.
    is_detached: bool,
}

pub(super) enum State {
    Send(Outgoing),
    /// A receive that no message fits yet.
    Posted(Spin),
    /// `is_woken_to_read` lasts until the next poll, which reads from the link into lent memory.
    Matched {
        message: usize,
        is_woken_to_read: bool,
    },
    /// A probe that waits for a message.
    Probing,
    /// A message that a probe has taken out of matching, until it is given memory.
    Claimed {
        message: usize,
    },
    /// A publication that waits for a reader to release an earlier one.
    AwaitingReader,
    Done(Outcome),
}

/// Whether a posted receive has been woken to spin on its link, which it does only once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spin {
    NotYet,
    Due,
    Over,
}

/// How a request has ended. Ranks are the job's.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Sent,
    /// The vector is empty unless the memory was [`Owned`](Memory::Owned). Other memory has as much
    /// of the message as fits.
    Received(Envelope, Vec<u8>),
    /// It was cancelled before it had any effect.
    Cancelled,
    /// The sender abandoned the message part-way, which is the fault of rank `culprit`.
    Abandoned {
        culprit: usize,
    },
}

impl RequestEntry {
    pub(crate) fn is_send(&self) -> bool {
        matches!(self.state, State::Send(_) | State::AwaitingReader)
    }

    /// Whether the program may be computing while it is pending.
    pub(crate) fn is_background(&self) -> bool {
        let is_unattended = self.memory.is_attached() && self.waker.is_none();
        self.purpose.is_background || is_unattended
    }

    /// The length of a send that would have returned, had its receiver had room for it.
    pub(crate) fn length_beyond_credit(&self) -> Option<usize> {
        let State::Send(send) = &self.state else { return None };
        (send.awaits_receiver() && !send.is_rendezvous).then_some(send.length)
    }

    /// Whether it waits for another rank.
    pub(crate) fn is_pending(&self) -> bool {
        !matches!(self.state, State::Claimed { .. } | State::Done(_))
    }
}

impl Engine {
    /// The requests that wait for another rank.
    pub(crate) fn pending(&self) -> impl Iterator<Item = (RequestId, &RequestEntry)> {
        self.requests.iter().filter(|(_, entry)| entry.is_pending())
    }

    pub(crate) fn request(&self, request: RequestId) -> &RequestEntry {
        &self.requests[request]
    }

    #[inline]
    pub(crate) fn pending_count(&self) -> usize {
        self.pending_count
    }

    #[inline(always)]
    pub(super) fn add_request(
        &mut self,
        purpose: Purpose,
        state: State,
        memory: Memory,
    ) -> RequestId {
        self.may_lack_driver &= self.pending_count > 0;
        self.count_pending(purpose.pattern, 1);
        self.requests.insert(RequestEntry {
            purpose,
            waker: None,
            state,
            memory,
            is_detached: false,
        })
    }

    #[inline]
    pub(super) fn remove_request(&mut self, request: RequestId) -> State {
        let entry = self.requests.remove(request);
        if entry.is_pending() {
            self.count_pending(entry.purpose.pattern, -1);
        }
        if let Memory::Scattered(key) = entry.memory {
            self.scattered.remove(key);
        }
        entry.state
    }

    #[inline]
    pub(super) fn count_pending(&mut self, pattern: Pattern, change: isize) {
        self.pending_count = self.pending_count.wrapping_add_signed(change);
        if let Some(peer) = pattern.peer {
            let count = &mut self.peer(peer).pending_count;
            *count = count.wrapping_add_signed(change);
        }
    }

    /// Ends a request. The engine does not use its memory again.
    #[inline]
    pub(super) fn complete(&mut self, request: RequestId, outcome: Outcome) {
        let entry = &mut self.requests[request];
        if entry.is_detached {
            if let State::Send(Outgoing { peer, .. }) = entry.state {
                self.peer(peer).copies.release(request);
            }
            self.remove_request(request);
            return;
        }
        let (was_pending, pattern) = (entry.is_pending(), entry.purpose.pattern);
        entry.state = State::Done(outcome);
        if was_pending {
            self.count_pending(pattern, -1);
        }
        self.wake(request);
    }

    /// Takes the outcome of a request that has ended, which frees its entry.
    #[inline]
    pub(crate) fn test(&mut self, request: RequestId) -> Option<Outcome> {
        if !matches!(self.requests[request].state, State::Done(_)) {
            return None;
        }
        let State::Done(outcome) = self.remove_request(request) else { return None };
        Some(outcome)
    }

    /// The same, but a request that has not ended wakes `waker` when it should be polled again.
    #[inline]
    pub(crate) fn poll(&mut self, request: RequestId, waker: &Waker) -> Poll<Outcome> {
        match self.test(request) {
            Some(outcome) => Poll::Ready(outcome),
            None => self.suspend(request, waker),
        }
    }

    /// Has `waker` woken when the request should be polled again.
    #[inline]
    pub(crate) fn suspend<T>(&mut self, request: RequestId, waker: &Waker) -> Poll<T> {
        let entry = &mut self.requests[request];
        match &mut entry.waker {
            Some(old) => old.clone_from(waker),
            none => *none = Some(waker.clone()),
        }
        let awaits_frame = match &entry.state {
            State::Send(outgoing) => outgoing.awaits_receiver(),
            _ => true,
        };
        let peer = entry.purpose.pattern.peer.filter(|_| awaits_frame);
        self.last_awaited = peer.map(|peer| (request, peer));
        Poll::Pending
    }

    pub(crate) fn stop_waiting(&mut self, request: RequestId) {
        self.requests[request].waker = None;
    }

    /// Lets the engine move the bytes of a send or a receive by itself, whenever the links allow.
    ///
    /// # Safety
    /// Until the request has ended or been abandoned, or the engine has failed, `span` must stay
    /// valid. Nothing else may write to it, nor read that of a receive. That of a send must hold the
    /// bytes with which the send was started.
    #[inline]
    #[allow(unsafe_code)]
    pub(crate) unsafe fn attach(&mut self, request: RequestId, span: Span) {
        self.set_memory(request, Memory::Attached(span), span.len());
    }

    #[inline]
    pub(super) fn set_memory(&mut self, request: RequestId, memory: Memory, expected: usize) {
        self.requests[request].memory = memory;
        match self.requests[request].state {
            State::Send(_) => self.resume_send(request),
            State::Posted(_) => self.expect_length(request, expected),
            State::Matched { message, .. } => self.resume_receive(request, message),
            State::Claimed { message } => {
                self.count_pending(self.requests[request].purpose.pattern, 1);
                self.pair(request, message);
            }
            State::Probing | State::AwaitingReader | State::Done(_) => {}
        }
    }

    /// Lets a request with attached memory end by itself.
    pub(crate) fn detach(&mut self, request: RequestId) {
        if self.test(request).is_none() {
            let entry = &mut self.requests[request];
            entry.is_detached = true;
            entry.waker = None;
        }
    }

    /// Cancels a send or a receive that has not been matched. It still has to be polled, and its
    /// outcome says whether it was cancelled or has ended as usual.
    pub(crate) fn cancel(&mut self, request: RequestId) {
        let entry = &self.requests[request];
        match entry.state {
            State::Send(_) => self.cancel_send(request),
            State::Posted(_) => {
                self.posted.remove(entry.purpose.pattern, request);
                self.complete(request, Outcome::Cancelled);
            }
            _ => {}
        }
    }

    /// Removes a request in any state, at once. The receiver of a message that is cut short by this
    /// learns that rank `culprit` is to blame. Says whether a message may have been lost.
    pub(crate) fn abandon(&mut self, request: RequestId, culprit: usize) -> bool {
        let entry = &self.requests[request];
        let (pattern, memory) = (entry.purpose.pattern, entry.memory);
        if let State::Send(_) = entry.state {
            self.abandon_send(request, culprit);
            return true;
        }
        match (self.remove_request(request), memory) {
            (State::Posted(_), _) => self.posted.remove(pattern, request),
            (State::Probing, _) => self.probes.retain(|&probe| probe != request),
            (State::AwaitingReader, _) => self.publications.waiting.retain(|&one| one != request),
            (State::Claimed { message }, _) | (State::Matched { message, .. }, Memory::Owned) => {
                self.put_back(message);
            }
            (State::Matched { message, .. }, _) => {
                self.discard(message);
                return true;
            }
            (State::Done(Outcome::Received(..)), _) => return true,
            (State::Send(_) | State::Done(_), _) => {}
        }
        false
    }
}
