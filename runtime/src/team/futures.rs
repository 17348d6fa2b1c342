//! A send and a receive, as futures that lend their memory to the engine for each poll. They are
//! written out, and kept small, because every future that contains them is moved whole.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::comm::Comm;
use super::transfer::{Message, Origin};
use crate::executor::observer::ObservedWait;
use crate::executor::tasks::is_in_task;
use crate::executor::warnings::Warning;
use crate::protocol::element::Element;
use crate::protocol::matching::Pattern;
use crate::protocol::request::{Memory, Outcome, RequestId};
use crate::{Envelope, Error, Result};

pub(crate) struct Sending<'a> {
    comm: &'a Comm,
    origin: Origin,
    to: usize,
    tag: u32,
    bytes: &'a [u8],
    is_rendezvous: bool,
    element: Element,
    request: Option<RequestId>,
    wait: Option<ObservedWait>,
}

pub(crate) struct Receiving<'a, R = Message> {
    comm: &'a Comm,
    origin: Origin,
    from: Option<usize>,
    tag: Option<u32>,
    into: Option<&'a mut [u8]>,
    /// What the program takes the bytes for.
    element: Element,
    element_size: u32,
    request: Option<RequestId>,
    wait: Option<ObservedWait>,
    receipt: PhantomData<fn() -> R>,
}

/// What a receive gives.
pub(crate) trait Receipt {
    /// Whether a message of `length` bytes may come for a buffer of `room`. Any other fails the job.
    fn fits(length: usize, room: usize) -> bool;

    fn new(envelope: Envelope, bytes: Vec<u8>) -> Self;
}

impl Receipt for Message {
    #[inline(always)]
    fn fits(length: usize, room: usize) -> bool {
        length == room
    }

    #[inline(always)]
    fn new(Envelope { source, tag, element, .. }: Envelope, bytes: Vec<u8>) -> Message {
        Message { source, tag, element, bytes }
    }
}

impl Receipt for Envelope {
    #[inline(always)]
    fn fits(_: usize, _: usize) -> bool {
        true
    }

    #[inline(always)]
    fn new(envelope: Envelope, _: Vec<u8>) -> Envelope {
        envelope
    }
}

impl Receipt for (Envelope, Vec<u8>) {
    fn fits(_: usize, _: usize) -> bool {
        true
    }

    fn new(envelope: Envelope, bytes: Vec<u8>) -> Self {
        (envelope, bytes)
    }
}

/// The length of a message that need not fill its buffer.
impl Receipt for usize {
    fn fits(length: usize, room: usize) -> bool {
        length <= room
    }

    fn new(envelope: Envelope, _: Vec<u8>) -> usize {
        envelope.length
    }
}

impl Comm {
    #[inline]
    pub(crate) fn send_bytes<'a>(
        &'a self,
        origin: Origin,
        to: usize,
        tag: u32,
        bytes: &'a [u8],
        is_rendezvous: bool,
    ) -> Sending<'a> {
        let (element, request, wait) = (Element::UNKNOWN, None, None);
        Sending { comm: self, origin, to, tag, bytes, is_rendezvous, element, request, wait }
    }

    #[inline]
    pub(crate) fn receive<'a, R>(
        &'a self,
        origin: Origin,
        from: Option<usize>,
        tag: Option<u32>,
        into: Option<&'a mut [u8]>,
    ) -> Receiving<'a, R> {
        Receiving {
            comm: self,
            origin,
            from,
            tag,
            into,
            element: Element::UNKNOWN,
            element_size: 1,
            request: None,
            wait: None,
            receipt: PhantomData,
        }
    }
}

impl Sending<'_> {
    #[inline(always)]
    pub(crate) fn of(mut self, element: Element) -> Self {
        self.element = element;
        self
    }
}

impl<R> Receiving<'_, R> {
    #[inline(always)]
    pub(super) fn of<T: 'static>(mut self) -> Self {
        (self.element, self.element_size) = (Element::of::<T>(), size_of::<T>() as u32);
        self
    }
}

impl Future for Sending<'_> {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let this = self.get_mut();
        let Sending { comm, origin, to, tag, bytes, is_rendezvous, element, .. } = *this;
        if this.request.is_none() {
            comm.pattern(origin, Some(to), Some(tag))?;
            this.wait = comm.profile_wait(origin.name);
            comm.profile_message(comm.job_rank(to), bytes.len(), 0);
        }
        let sent = ready!(comm.poll_engine(cx, |engine| {
            if this.request.is_none() {
                this.request =
                    comm.start_send_in(engine, origin, (to, tag), bytes, (is_rendezvous, element));
            }
            if let Some(request) = this.request {
                ready!(engine.poll_send(request, bytes, cx.waker()));
                this.request = None;
            }
            Poll::Ready(())
        }));
        this.wait = None;
        Poll::Ready(sent)
    }
}

impl Drop for Sending<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(request) = self.request {
            self.comm.abandon(request);
            self.comm.poison_by_drop(self.origin);
        }
    }
}

impl<R: Receipt> Future for Receiving<'_, R> {
    type Output = Result<R>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<R>> {
        let this = self.get_mut();
        let Receiving { comm, origin, from, tag, .. } = *this;
        let mut new_pattern = None;
        if this.request.is_none() {
            new_pattern = Some(comm.pattern(origin, from, tag)?);
            this.wait = comm.profile_wait(origin.name);
        }
        let mut has_tried = false;
        if let (Some(address), Some(into)) =
            (new_pattern.and_then(|new| new.exact()), &mut this.into)
            && comm.team.rank.segment.as_ref().is_some_and(|segment| segment.is_peer(address.peer))
        {
            let (call, may_wait) = (comm.call.as_deref(), !is_in_task());
            let taken = comm.with_engine(
                #[inline(always)]
                |engine| engine.try_take(address, call, into, may_wait),
            )?;
            if let (Some((length, element)), Some(source)) = (taken, from) {
                let (room, tag) = (into.len(), address.tag);
                this.wait = None;
                if !R::fits(length, room) {
                    let envelope = Envelope { source: address.peer, tag, length, element };
                    return Poll::Ready(Err(this.wrong_length(envelope, room)));
                }
                comm.profile_message(address.peer, 0, length);
                if this.element.contradicts(element) {
                    this.warn_of_type(address.peer, element);
                }
                let envelope = Envelope { source, tag, length, element };
                return Poll::Ready(Ok(R::new(envelope, Vec::new())));
            }
            has_tried = true;
        }
        this.poll_request(cx, new_pattern, has_tried)
    }
}

impl<R: Receipt> Receiving<'_, R> {
    /// Posts the receive if it has a `new_pattern`, and polls it.
    #[inline(never)]
    fn poll_request(
        &mut self,
        cx: &Context<'_>,
        new_pattern: Option<Pattern>,
        has_tried: bool,
    ) -> Poll<Result<R>> {
        let Receiving { comm, origin, .. } = *self;
        let outcome = ready!(comm.poll_engine(cx, |engine| {
            if let Some(pattern) = new_pattern {
                let (call, into) = (comm.call.as_deref(), self.into.as_deref_mut());
                if !has_tried
                    && let Some(outcome) = engine.try_receive(pattern, call, into, !is_in_task())
                {
                    return Poll::Ready(outcome);
                }
                let memory = if self.into.is_some() { Memory::Lent } else { Memory::Owned };
                self.request = Some(engine.start_receive(comm.purpose(origin, pattern), memory));
            }
            let request = self.request.expect("it has been started");
            let polled = engine.poll_receive(request, self.into.as_deref_mut(), cx.waker());
            if polled.is_ready() {
                self.request = None;
            } else if let (Some(into), Some(envelope)) = (&self.into, engine.matched(request))
                && !R::fits(envelope.length, into.len())
            {
                // The job fails, so the rest of the message is not waited for.
                return Poll::Ready(Outcome::Received(envelope, Vec::new()));
            }
            polled
        }));
        let message = outcome.and_then(|outcome| self.conclude(outcome));
        self.wait = None;
        Poll::Ready(message)
    }

    #[inline]
    fn conclude(&self, outcome: Outcome) -> Result<R> {
        let Receiving { comm, origin, .. } = *self;
        match outcome {
            Outcome::Received(envelope, bytes) => {
                if let Some(into) = &self.into
                    && !R::fits(envelope.length, into.len())
                {
                    return Err(self.wrong_length(envelope, into.len()));
                }
                comm.profile_message(envelope.source, 0, envelope.length);
                if self.element.contradicts(envelope.element) {
                    self.warn_of_type(envelope.source, envelope.element);
                }
                let source = match self.from {
                    Some(source) => source,
                    None => comm.in_team(origin, envelope)?.source,
                };
                Ok(R::new(Envelope { source, ..envelope }, bytes))
            }
            Outcome::Abandoned { culprit } => Err(comm.abandoned_by(origin, culprit)),
            Outcome::Sent | Outcome::Cancelled => unreachable!("this receive is never cancelled"),
        }
    }

    #[cold]
    fn warn_of_type(&self, source: usize, sent: Element) {
        let cause =
            format_args!("rank {source} sent {sent}, which is received as {}", self.element);
        let report = self.comm.report(self.origin.name, self.origin.site, cause);
        self.comm.team.rank.warn(Warning::OtherType, report);
    }

    #[cold]
    fn wrong_length(&self, envelope: Envelope, room: usize) -> Error {
        let (Envelope { source, length, element, .. }, size) =
            (envelope, self.element_size as usize);
        let expected = room / size.max(1);
        let cause = if size <= 1 {
            format!("rank {source} sent {length} bytes where {room} were expected")
        } else if element.contradicts(self.element) {
            let own = self.element;
            format!(
                "rank {source} sent {element} in {length} bytes where {expected} × {own} were expected"
            )
        } else if length.is_multiple_of(size) {
            format!("rank {source} sent {} elements where {expected} were expected", length / size)
        } else {
            format!(
                "rank {source} sent {length} bytes where {expected} elements of {size} were expected"
            )
        };
        let report = self.comm.report(self.origin.name, self.origin.site, cause);
        self.comm.team.rank.raise(Error::Mismatch(report))
    }
}

impl<R> Drop for Receiving<'_, R> {
    #[inline]
    fn drop(&mut self) {
        if let Some(request) = self.request {
            self.comm.abandon(request);
            if self.into.is_some() {
                self.comm.poison_by_drop(self.origin);
            }
        }
    }
}
