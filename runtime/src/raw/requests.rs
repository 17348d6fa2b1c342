//! Sends and receives over spans. Each is an entry in the rank's table of requests, which costs no
//! task and no allocation, and moves whenever any thread of the rank waits or tests.
#![allow(unsafe_code)]

use std::future::poll_fn;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::rank::block_on;
use super::tickets::{Ticket, begin_receive, begin_send};
use crate::common::span::Span;
use crate::executor::observer::ObservedWait;
use crate::protocol::matching::Address;
use crate::protocol::request::{Memory, Outcome, RequestId};
use crate::protocol::scattered::Scattered;
use crate::team::transfer::Origin;
use crate::{Comm, Envelope, Result};

/// When a send's bytes may leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    /// At once if the receiver has room for them, as in [`Comm::send`].
    Eager,
    /// Only when a receive has matched the message, as in [`Comm::send_rendezvous`].
    Rendezvous,
}

/// How a request has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// The span may be used again.
    Sent,
    /// The message is at the start of the span. The source is a rank of the team.
    Received(Envelope),
    /// The message was longer than the span, which has its first bytes. The rest is lost.
    Truncated(Envelope),
    /// [`RawRequest::cancel`] came in time: nothing was sent, or nothing received.
    Cancelled,
}

/// Starts to send the bytes of `span` to rank `to`. Reports give the call as `name`.
///
/// # Safety
/// The span must be valid for reads, and nothing may write to it, until the request has given a
/// completion or an error, or has been dropped.
#[track_caller]
#[inline]
pub unsafe fn post_send(
    team: &Comm,
    name: &'static str,
    to: usize,
    tag: u32,
    span: Span,
    mode: SendMode,
) -> Result<RawRequest> {
    // SAFETY: the caller has promised it, and a `RawRequest` abandons the request when it is dropped.
    let ticket = unsafe { begin_send(team, name, to, tag, span, mode) }?;
    Ok(RawRequest::of_send(team, Origin::here(name), ticket.map(|ticket| ticket.0)))
}

/// A [`post_send`] of bytes that are packed as the link takes them.
#[track_caller]
pub fn post_scattered_send(
    team: &Comm,
    name: &'static str,
    to: usize,
    tag: u32,
    source: impl Scattered + 'static,
    mode: SendMode,
) -> Result<RawRequest> {
    let origin = Origin::here(name);
    let pattern = team.pattern(origin, Some(to), Some(tag))?;
    let to = Address { channel: pattern.channel, peer: team.job_rank(to), tag };
    team.profile_message(to.peer, source.length(), 0);
    let request = team.with_engine(|engine| {
        let purpose = || team.purpose(origin, pattern);
        let call = team.call.as_deref();
        engine.start_scattered_send(to, call, source, mode == SendMode::Rendezvous, purpose)
    })?;
    Ok(RawRequest::of_send(team, origin, request))
}

/// A [`post_receive`] of bytes that are unpacked as they arrive.
#[track_caller]
pub fn post_scattered_receive(
    team: &Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
    target: Box<dyn Scattered>,
) -> Result<RawRequest> {
    let (origin, room) = (Origin::here(name), target.length());
    let pattern = team.pattern(origin, from, tag)?;
    let request = team.with_engine(|engine| {
        let request = engine.start_receive(team.purpose(origin, pattern), Memory::Lent);
        engine.attach_scattered(request, target);
        request
    })?;
    Ok(RawRequest::pending(team.clone(), origin, request, room))
}

/// Starts to receive a message into `span`. `None` for `from` or `tag` means any, and the message
/// may have any length. Reports give the call as `name`.
///
/// # Safety
/// The span must be valid for writes, and nothing else may use it, until the request has given a
/// completion or an error, or has been dropped.
#[track_caller]
#[inline]
pub unsafe fn post_receive(
    team: &Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
    span: Span,
) -> Result<RawRequest> {
    // SAFETY: the caller has promised it, and a `RawRequest` abandons the request when it is dropped.
    Ok(match unsafe { begin_receive(team, name, from, tag, span) }? {
        ControlFlow::Break(length) => {
            let (source, tag) = from.zip(tag).expect("only such a receive ends at once");
            let envelope = Envelope { source, tag, length, element: Default::default() };
            RawRequest(RawState::Ended(Ok(Completion::Received(envelope))))
        }
        ControlFlow::Continue(Ticket(request)) => {
            RawRequest::pending(team.clone(), Origin::here(name), request, span.len())
        }
    })
}

/// `room` is the length of a receive's span.
#[inline(always)]
pub(super) fn completion(
    team: &Comm,
    origin: Origin,
    room: usize,
    outcome: Outcome,
) -> Result<Completion> {
    match outcome {
        Outcome::Sent => Ok(Completion::Sent),
        Outcome::Cancelled => Ok(Completion::Cancelled),
        Outcome::Abandoned { culprit } => Err(team.abandoned_by(origin, culprit)),
        Outcome::Received(envelope, _) => {
            team.profile_message(envelope.source, 0, envelope.length);
            let envelope = team.in_team(origin, envelope)?;
            let fits = envelope.length <= room;
            Ok(if fits { Completion::Received(envelope) } else { Completion::Truncated(envelope) })
        }
    }
}

/// A send or a receive that has been posted. [`test`](Self::test) it, [`wait`](Self::wait) for it,
/// or await it. Once it has ended, each of those gives the same result again.
///
/// Dropping it before that ends all use of its span at once. That poisons the team, unless it is a
/// receive that no message has matched.
#[must_use = "a request that is dropped is abandoned"]
pub struct RawRequest(RawState);

enum RawState {
    Pending(Pending),
    Ended(Result<Completion>),
}

struct Pending {
    team: Comm,
    origin: Origin,
    request: RequestId,
    /// The length of a receive's span.
    room: usize,
    wait: Option<ObservedWait>,
}

impl RawRequest {
    #[inline]
    pub(super) fn pending(
        team: Comm,
        origin: Origin,
        request: RequestId,
        room: usize,
    ) -> RawRequest {
        RawRequest(RawState::Pending(Pending { team, origin, request, room, wait: None }))
    }

    #[inline]
    fn of_send(team: &Comm, origin: Origin, request: Option<RequestId>) -> RawRequest {
        match request {
            Some(request) => RawRequest::pending(team.clone(), origin, request, 0),
            None => RawRequest(RawState::Ended(Ok(Completion::Sent))),
        }
    }

    /// Whether it has ended as far as it has been told, which takes no lock.
    #[inline]
    pub fn has_ended(&self) -> bool {
        matches!(self.0, RawState::Ended(_))
    }

    /// The completion, if the request has ended, without serving the links. If it has not, `waker`
    /// is woken when it does; it must be that of a [`block_on`]. With none, nobody waits for it.
    #[inline]
    pub fn check(&mut self, waker: Option<&Waker>) -> Option<Result<Completion>> {
        if let RawState::Pending(Pending { team, origin, request, room, .. }) = &self.0 {
            self.0 = RawState::Ended(Ticket(*request).check_as(team, *origin, *room, waker)?);
        }
        self.result()
    }

    /// The completion, if the request has ended. If not, this serves the links once and looks again.
    pub fn test(&mut self) -> Result<Option<Completion>> {
        if let Some(completion) = self.check(None) {
            return completion.map(Some);
        }
        if let RawState::Pending(pending) = &self.0 {
            pending.team.team.rank.poll_links();
        }
        self.check(None).transpose()
    }

    /// Blocks this thread until the request has ended.
    #[inline]
    pub fn wait(self) -> Result<Completion> {
        match &self.0 {
            RawState::Pending(pending) => block_on(&pending.team.clone(), self),
            RawState::Ended(result) => result.clone(),
        }
    }

    /// Cancels the request unless it has been matched. It must still be tested or waited for, and
    /// then says which came first. That takes a send an answer from its receiver, and a send whose
    /// bytes are on their way is never cancelled. The team stays sound either way.
    pub fn cancel(&mut self) {
        if let RawState::Pending(Pending { team, request, .. }) = &self.0 {
            team.team.rank.engine().cancel(*request);
        }
    }

    /// Lets the request go on with nobody to learn how it ends.
    ///
    /// # Safety
    /// The promise about its span holds until the request has ended, which the caller must know by
    /// other means, or until the rank has left its job.
    pub unsafe fn detach(mut self) {
        let ended = RawState::Ended(Ok(Completion::Cancelled));
        if let RawState::Pending(Pending { team, request, .. }) =
            std::mem::replace(&mut self.0, ended)
        {
            team.team.rank.engine().detach(request);
        }
    }

    #[inline]
    fn result(&self) -> Option<Result<Completion>> {
        match &self.0 {
            RawState::Ended(result) => Some(result.clone()),
            RawState::Pending(_) => None,
        }
    }

    #[inline(never)]
    fn poll_completion(&mut self, cx: &Context<'_>) -> Poll<Result<Completion>> {
        if let RawState::Pending(Pending { team, origin, request, room, .. }) = &self.0 {
            let outcome = ready!(team.poll_engine(cx, |engine| engine.poll(*request, cx.waker())))?;
            self.0 = RawState::Ended(completion(team, *origin, *room, outcome));
        }
        self.result().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Future for RawRequest {
    type Output = Result<Completion>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<Completion>> {
        let this = self.get_mut();
        if let RawState::Ended(Ok(completion)) = this.0 {
            return Poll::Ready(Ok(completion));
        }
        let polled = this.poll_completion(cx);
        if let RawState::Pending(Pending { team, origin, wait: wait @ None, .. }) = &mut this.0
            && polled.is_pending()
        {
            *wait = team.profile_wait(origin.name);
        }
        polled
    }
}

impl Drop for RawRequest {
    #[inline]
    fn drop(&mut self) {
        if let RawState::Pending(Pending { team, origin, request, .. }) = &self.0
            && team.abandon(*request)
        {
            team.poison_by_drop(*origin);
        }
    }
}

/// Waits until one of `requests` has ended, and gives the index of the first that has. They must
/// be of one rank, and may be of several teams. With none, this never ends.
pub async fn wait_for_any(requests: &mut [RawRequest]) -> (usize, Result<Completion>) {
    let _wait = requests.first().and_then(|first| match &first.0 {
        RawState::Pending(first) => first.team.profile_wait(first.origin.name),
        RawState::Ended(_) => None,
    });
    let ended = poll_fn(|cx| {
        for (index, request) in requests.iter_mut().enumerate() {
            if let Poll::Ready(result) = request.poll_completion(cx) {
                return Poll::Ready((index, result));
            }
        }
        Poll::Pending
    });
    let ended = ended.await;
    // Otherwise the others would count as waited for while the program computes.
    for other in requests {
        if let RawState::Pending(Pending { team, request, .. }) = &other.0 {
            team.team.rank.engine().stop_waiting(*request);
        }
    }
    ended
}
