//! Probes: learning of a message before it is received.

use std::future::poll_fn;
use std::task::Poll;

use super::requests::RawRequest;
use crate::common::span::Span;
use crate::protocol::engine::Engine;
use crate::protocol::matching::Pattern;
use crate::protocol::request::RequestId;
use crate::protocol::scattered::Scattered;
use crate::team::transfer::Origin;
use crate::{Comm, Envelope, Result};

/// The message that a receive from `from` with `tag` would get now; `None` for either means any.
/// If none has arrived, this serves the links once and looks again. Reports give the call as `name`.
#[track_caller]
pub fn probe(
    team: &Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
) -> Result<Option<Envelope>> {
    let origin = Origin::here(name);
    look_twice(team, || team.peek(origin, from, tag))
}

/// A [`probe`] that waits for a message.
#[track_caller]
pub fn wait_for_message<'a>(
    team: &'a Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
) -> impl Future<Output = Result<Envelope>> + Send + use<'a> {
    let origin = Origin::here(name);
    async move {
        let pattern = team.pattern(origin, from, tag)?;
        team.in_team(origin, wait(team, origin, pattern, |engine| engine.probe(pattern)).await?)
    }
}

/// A [`probe`] that takes the message out of matching, so that no other thread's receive or probe
/// can have it.
#[track_caller]
pub fn claim(
    team: &Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
) -> Result<Option<ClaimedMessage>> {
    let origin = Origin::here(name);
    let pattern = team.pattern(origin, from, tag)?;
    let found = look_twice(team, || {
        team.with_engine(|engine| engine.claim(team.purpose(origin, pattern)))
    })?;
    found.map(|found| ClaimedMessage::new(team, origin, found)).transpose()
}

/// A [`claim`] that waits for a message.
#[track_caller]
pub fn wait_and_claim<'a>(
    team: &'a Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
) -> impl Future<Output = Result<ClaimedMessage>> + Send + use<'a> {
    let origin = Origin::here(name);
    async move {
        let pattern = team.pattern(origin, from, tag)?;
        let claim = |engine: &mut Engine| engine.claim(team.purpose(origin, pattern));
        ClaimedMessage::new(team, origin, wait(team, origin, pattern, claim).await?)
    }
}

/// A message that only its holder can receive. Dropping it puts the message back.
pub struct ClaimedMessage {
    team: Comm,
    origin: Origin,
    envelope: Envelope,
    /// `None` once it has become a receive.
    request: Option<RequestId>,
}

impl ClaimedMessage {
    fn new(team: &Comm, origin: Origin, found: (Envelope, RequestId)) -> Result<ClaimedMessage> {
        let (envelope, request) = (found.0, Some(found.1));
        let mut message = ClaimedMessage { team: team.clone(), origin, envelope, request };
        message.envelope = team.in_team(origin, envelope)?;
        Ok(message)
    }

    /// Its source in the team, its tag and its length.
    pub fn envelope(&self) -> Envelope {
        self.envelope
    }

    /// Starts to receive it into `span`.
    ///
    /// # Safety
    /// As for [`post_receive`](super::post_receive).
    #[allow(unsafe_code)]
    pub unsafe fn receive(mut self, span: Span) -> Result<RawRequest> {
        let request = self.request.expect("only this call takes the request");
        // SAFETY: the caller has promised it, and a `RawRequest` abandons it when it is dropped.
        self.team.with_engine(|engine| unsafe { engine.attach(request, span) })?;
        self.request = None;
        Ok(RawRequest::pending(self.team.clone(), self.origin, request, span.len()))
    }

    /// Starts to receive it, and to unpack it as it arrives.
    pub fn receive_scattered(mut self, target: Box<dyn Scattered>) -> Result<RawRequest> {
        let request = self.request.expect("only this call takes the request");
        let room = target.length();
        self.team.with_engine(|engine| engine.attach_scattered(request, target))?;
        self.request = None;
        Ok(RawRequest::pending(self.team.clone(), self.origin, request, room))
    }
}

impl Drop for ClaimedMessage {
    fn drop(&mut self) {
        if let Some(request) = self.request {
            self.team.abandon(request);
        }
    }
}

fn look_twice<T>(team: &Comm, look: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    if let Some(found) = look()? {
        return Ok(Some(found));
    }
    team.team.rank.poll_links();
    look()
}

/// Tries `find` whenever a message of `pattern` may have come. Meanwhile the engine has a request
/// for the wait, which deadlock reports show.
async fn wait<T>(
    team: &Comm,
    origin: Origin,
    pattern: Pattern,
    find: impl Fn(&mut Engine) -> Option<T> + Sync,
) -> Result<T> {
    let _wait = team.profile_wait(origin.name);
    let mut probe = WaitingProbe { team, request: None };
    let found = poll_fn(|cx| {
        team.poll_engine(cx, |engine| {
            if let Some(found) = find(engine) {
                return Poll::Ready(found);
            }
            let start = || engine.start_probe(team.purpose(origin, pattern));
            let request = *probe.request.get_or_insert_with(start);
            engine.suspend(request, cx.waker())
        })
    });
    found.await
}

struct WaitingProbe<'a> {
    team: &'a Comm,
    request: Option<RequestId>,
}

impl Drop for WaitingProbe<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.request {
            self.team.abandon(request);
        }
    }
}
