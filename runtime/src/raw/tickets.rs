//! Requests as bare numbers. A [`RawRequest`](super::RawRequest) is a ticket with a share in its team,
//! and for a short message moving one about costs as much as the send.
#![allow(unsafe_code)]

use std::ops::ControlFlow;
use std::task::{Poll, Waker};

use super::requests::{Completion, SendMode, completion};
use crate::common::span::Span;
use crate::protocol::request::{Memory, RequestId};
use crate::team::transfer::Origin;
use crate::{Comm, Result};

/// A pending send or receive. Its holder keeps the team, and passes it to each method.
///
/// Dropping it leaks the request, which goes on using its span.
#[must_use = "a ticket that is dropped leaks its request"]
pub struct Ticket(pub(super) RequestId);

/// A [`post_send`](super::post_send) that gives `None` if the send has ended at once.
///
/// # Safety
/// The span must be valid for reads, and nothing may write to it, until the request has ended.
#[track_caller]
pub unsafe fn begin_send(
    team: &Comm,
    name: &'static str,
    to: usize,
    tag: u32,
    span: Span,
    mode: SendMode,
) -> Result<Option<Ticket>> {
    let origin = Origin::here(name);
    team.pattern(origin, Some(to), Some(tag))?;
    team.profile_message(team.job_rank(to), span.len(), 0);
    team.with_engine(
        #[inline(always)]
        |engine| {
            // SAFETY: the caller has promised that the bytes stay as they are.
            let bytes = unsafe { span.bytes() };
            let is_rendezvous = mode == SendMode::Rendezvous;
            let request = team.start_send_in(
                engine,
                origin,
                (to, tag),
                bytes,
                (is_rendezvous, Default::default()),
            )?;
            // SAFETY: as above.
            unsafe { engine.attach(request, span) };
            Some(Ticket(request))
        },
    )
}

/// A [`post_receive`](super::post_receive) that breaks with the length of the message if it has ended
/// at once. Only one that names both its source and its tag does.
///
/// # Safety
/// The span must be valid for writes, and nothing else may use it, until the request has ended.
#[track_caller]
pub unsafe fn begin_receive(
    team: &Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
    span: Span,
) -> Result<ControlFlow<usize, Ticket>> {
    let origin = Origin::here(name);
    let pattern = team.pattern(origin, from, tag)?;
    let begun = team.with_engine(
        #[inline(always)]
        |engine| {
            if let Some(address) = pattern.exact().filter(|to| engine.links.is_in_memory(to.peer))
            // SAFETY: the caller has promised it.
            && let into = unsafe { span.bytes_mut() }
            && let Some((length, _)) = engine.try_take(address, team.call.as_deref(), into, false)
            {
                return ControlFlow::Break(length);
            }
            let request = engine.start_receive(team.purpose(origin, pattern), Memory::Lent);
            // SAFETY: the caller has promised it.
            unsafe { engine.attach(request, span) };
            ControlFlow::Continue(Ticket(request))
        },
    )?;
    if let (&ControlFlow::Break(length), Some(peer)) = (&begun, pattern.peer) {
        team.profile_message(peer, 0, length);
    }
    Ok(begun)
}

impl Ticket {
    /// As [`RawRequest::check`](super::RawRequest::check), where `room` is the length of a receive's
    /// span. Once this has given something, the ticket is void.
    #[track_caller]
    #[inline(always)]
    pub fn check(
        &self,
        team: &Comm,
        room: usize,
        waker: Option<&Waker>,
    ) -> Option<Result<Completion>> {
        self.check_as(team, Origin::here("wait"), room, waker)
    }

    #[inline(always)]
    pub(super) fn check_as(
        &self,
        team: &Comm,
        origin: Origin,
        room: usize,
        waker: Option<&Waker>,
    ) -> Option<Result<Completion>> {
        let outcome = team.with_engine(
            #[inline(always)]
            |engine| match waker {
                Some(waker) => engine.poll(self.0, waker),
                None => {
                    engine.stop_waiting(self.0);
                    engine.test(self.0).map_or(Poll::Pending, Poll::Ready)
                }
            },
        );
        match outcome {
            Ok(Poll::Ready(outcome)) => Some(completion(team, origin, room, outcome)),
            Ok(Poll::Pending) => None,
            Err(failure) => Some(Err(failure)),
        }
    }

    /// As [`RawRequest::cancel`](super::RawRequest::cancel).
    pub fn cancel(&self, team: &Comm) {
        team.team.rank.engine().cancel(self.0);
    }

    /// Lets the request go on with nobody to learn how it ends.
    pub fn detach(self, team: &Comm) {
        team.team.rank.engine().detach(self.0);
    }
}
