//! A send and a receive, as futures over the engine. They are written out, and kept small, because
//! every future that contains them is moved whole.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::comm::Comm;
use super::transfer::{Message, Origin};
use crate::Error;
use crate::Result;
use crate::diagnose::profile::Wait;
use crate::protocol::engine::Engine;
use crate::protocol::matching::Pattern;
use crate::protocol::operation::Purpose;
use crate::protocol::receiving::Received;
use crate::protocol::sending::{Letter, Outgoing};

pub(crate) struct Sending<'a> {
    comm: &'a Comm,
    origin: Origin,
    to: usize,
    tag: u32,
    bytes: &'a [u8],
    is_rendezvous: bool,
    /// While the engine has an operation for it.
    outgoing: Option<Outgoing>,
    wait: Option<Wait>,
}

pub(crate) struct Receiving<'a> {
    comm: &'a Comm,
    origin: Origin,
    from: Option<usize>,
    tag: Option<u32>,
    into: Option<&'a mut [u8]>,
    operation: Option<usize>,
    wait: Option<Wait>,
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
        Sending { comm: self, origin, to, tag, bytes, is_rendezvous, outgoing: None, wait: None }
    }

    #[inline]
    pub(crate) fn receive<'a>(
        &'a self,
        origin: Origin,
        from: Option<usize>,
        tag: Option<u32>,
        into: Option<&'a mut [u8]>,
    ) -> Receiving<'a> {
        Receiving { comm: self, origin, from, tag, into, operation: None, wait: None }
    }

    #[inline]
    fn poll_engine<T>(
        &self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut Engine, &mut Context<'_>) -> Poll<T>,
    ) -> Poll<Result<T>> {
        let rank = &self.team.rank;
        let mut engine = rank.engine();
        if let Some(failure) = &engine.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        let polled = poll(&mut engine, cx);
        drop(engine);
        if polled.is_pending() {
            rank.ensure_driver(cx.waker());
        }
        polled.map(Ok)
    }

    fn purpose(&self, origin: Origin, pattern: Pattern) -> Purpose {
        let rank = &self.team.rank;
        Purpose {
            name: origin.name,
            pattern,
            call: self.call.clone(),
            site: rank.site(origin.site),
            superstep: self.team.supersteps.load(std::sync::atomic::Ordering::Relaxed),
            since: rank.clock.now(),
        }
    }

    #[cold]
    fn poison_by_drop(&self, origin: Origin) {
        self.team.poison(|| match &self.call {
            Some(call) => format!("{call} was dropped before it ended"),
            None => format!("{} at {} was dropped before it ended", origin.name, origin.site),
        });
    }
}

impl Future for Sending<'_> {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let &mut Sending {
            comm,
            origin,
            to,
            tag,
            bytes,
            is_rendezvous,
            ref mut outgoing,
            ref mut wait,
        } = self.get_mut();
        let mut fresh = None;
        if outgoing.is_none() {
            fresh = Some(comm.pattern(origin, Some(to), Some(tag))?);
            *wait = comm.profile_wait(origin.name);
            comm.profile_message(comm.job_rank(to), bytes.len(), 0);
        }
        let sent = ready!(comm.poll_engine(cx, |engine, cx| {
            if let Some(pattern) = fresh {
                let (peer, call) = (comm.job_rank(to), comm.call.as_deref());
                let letter =
                    Letter { peer, channel: pattern.channel, tag, call, bytes, is_rendezvous };
                *outgoing = engine.start_send(letter, || comm.purpose(origin, pattern));
            }
            if let Some(pending) = outgoing {
                ready!(engine.poll_send(pending, bytes, cx.waker()));
                *outgoing = None;
            }
            Poll::Ready(())
        }));
        *wait = None;
        Poll::Ready(sent)
    }
}

impl Drop for Sending<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(outgoing) = &self.outgoing {
            let team = &self.comm.team;
            let culprit = team.first_to_cancel.get().copied().unwrap_or(team.rank.number);
            team.rank.engine().abandon_send(outgoing, culprit);
            self.comm.poison_by_drop(self.origin);
        }
    }
}

impl Future for Receiving<'_> {
    type Output = Result<Message>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<Message>> {
        let this = self.get_mut();
        let &mut Receiving {
            comm,
            origin,
            from,
            tag,
            ref mut into,
            ref mut operation,
            ref mut wait,
        } = this;
        let mut fresh = None;
        if operation.is_none() {
            fresh = Some(comm.pattern(origin, from, tag)?);
            *wait = comm.profile_wait(origin.name);
        }
        let received = ready!(comm.poll_engine(cx, |engine, cx| {
            if let Some(pattern) = fresh {
                if let Some(whole) =
                    engine.intercept(pattern, comm.call.as_deref(), into.as_deref_mut())
                {
                    return Poll::Ready(whole);
                }
                *operation =
                    Some(engine.start_receive(comm.purpose(origin, pattern), into.is_some()));
            }
            let pending = operation.expect("it has been started");
            let received = ready!(engine.poll_receive(pending, into.as_deref_mut(), cx.waker()));
            *operation = None;
            Poll::Ready(received)
        }));
        let message = received.and_then(|received| this.conclude(received));
        this.wait = None;
        Poll::Ready(message)
    }
}

impl Receiving<'_> {
    #[inline]
    fn conclude(&self, received: Received) -> Result<Message> {
        let (comm, room) = (self.comm, self.into.as_ref().map(|into| into.len()));
        let report = |cause: &str| comm.report(self.origin.name, self.origin.site, cause);
        match received {
            Received::Whole { source, tag, bytes } => {
                comm.profile_message(source, 0, room.unwrap_or(bytes.len()));
                let source = self.from.map_or_else(|| comm.sender(self.origin, source), Ok)?;
                Ok(Message { source, tag, bytes })
            }
            Received::WrongLength { source, length } => {
                let room = room.unwrap_or(0);
                let cause = format!("rank {source} sent {length} bytes where {room} were expected");
                Err(comm.team.rank.raise(Error::Mismatch(report(&cause))))
            }
            Received::Cancelled { source } => {
                comm.team.first_to_cancel.get_or_init(|| source);
                let cause = format!("rank {source} dropped its send before it ended");
                comm.team.poison(|| cause.clone());
                Err(Error::Poisoned(report(&cause)))
            }
        }
    }
}

impl Drop for Receiving<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(operation) = self.operation {
            self.comm.team.rank.engine().abandon_receive(operation);
            if self.into.is_some() {
                self.comm.poison_by_drop(self.origin);
            }
        }
    }
}
