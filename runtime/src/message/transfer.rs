//! Sends and receives, as futures over the engine.

use std::future::poll_fn;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use bytemuck::Pod;

use super::comm::Comm;
use super::engine::{Effort, Engine};
use super::matching::{Address, Pattern};
use super::operation::Purpose;
use super::receiving::Received;
use super::sending::Outgoing;
use crate::{Error, Result};

/// A message that has been received.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    source: usize,
    tag: u32,
    bytes: Vec<u8>,
}

impl Message {
    /// The rank that sent it.
    pub fn source(&self) -> usize {
        self.source
    }

    /// The tag that it was sent with.
    pub fn tag(&self) -> u32 {
        self.tag
    }

    /// Its payload.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its payload, without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// A copy of its payload as elements, or [`Error::Mismatch`] if it is no whole number of them.
    #[track_caller]
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        if self.bytes.len().checked_rem(size_of::<T>()) == Some(0) {
            return Ok(bytemuck::pod_collect_to_vec(&self.bytes));
        }
        let (length, source, element) = (self.bytes.len(), self.source, std::any::type_name::<T>());
        let mut report = crate::Report::new(format_args!(
            "the {length} bytes from rank {source} are no whole number of {element}"
        ));
        report.site = Some(Location::caller().to_string());
        Err(Error::Mismatch(report))
    }
}

/// What [`Comm::probe`] tells of a message that waits to be received.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Envelope {
    /// The rank that sent it.
    pub source: usize,
    /// The tag that it was sent with.
    pub tag: u32,
    /// Its length in bytes.
    pub length: usize,
}

/// A call as the program wrote it.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) name: &'static str,
    pub(crate) site: &'static Location<'static>,
}

impl Origin {
    #[track_caller]
    #[inline]
    pub(crate) fn here(name: &'static str) -> Origin {
        Origin { name, site: Location::caller() }
    }
}

impl Comm {
    /// Sends `data` to rank `to`, and returns when the network has all of it.
    ///
    /// It waits for the receiver only beyond the credit for data that has not been asked for: 2 MiB
    /// for each receiver in a job of up to 16 ranks, falling to 256 KiB at 128 ranks.
    ///
    /// # Cancel safety
    /// Dropping it part-way poisons the team.
    #[track_caller]
    pub fn send<'a, T: Pod>(
        &'a self,
        to: usize,
        tag: u32,
        data: &'a [T],
    ) -> impl Future<Output = Result<()>> + Send + use<'a, T> {
        self.send_bytes(Origin::here("send"), to, tag, bytemuck::cast_slice(data), false)
    }

    /// As [`send`](Comm::send), but nothing moves until `to` has asked for the message.
    ///
    /// # Cancel safety
    /// Dropping it part-way poisons the team.
    #[track_caller]
    pub fn send_rendezvous<'a, T: Pod>(
        &'a self,
        to: usize,
        tag: u32,
        data: &'a [T],
    ) -> impl Future<Output = Result<()>> + Send + use<'a, T> {
        self.send_bytes(Origin::here("send_rendezvous"), to, tag, bytemuck::cast_slice(data), true)
    }

    /// Receives the next message from `from` with `tag` straight into `buffer`. A message of any
    /// other length fails the job with [`Error::Mismatch`].
    ///
    /// # Cancel safety
    /// Dropping it part-way poisons the team.
    #[track_caller]
    pub fn recv_into<'a, T: Pod>(
        &'a self,
        from: usize,
        tag: u32,
        buffer: &'a mut [T],
    ) -> impl Future<Output = Result<()>> + Send + use<'a, T> {
        let received = self.receive(
            Origin::here("recv_into"),
            Some(from),
            Some(tag),
            Some(bytemuck::cast_slice_mut(buffer)),
        );
        async move { received.await.map(drop) }
    }

    /// Receives the next message from `from` with `tag`. `None` for either means any.
    ///
    /// # Cancel safety
    /// It can be dropped at any time, as by `select!` or `timeout`, and loses nothing.
    #[track_caller]
    pub fn recv<F: Into<Option<usize>>, T: Into<Option<u32>>>(
        &self,
        from: F,
        tag: T,
    ) -> impl Future<Output = Result<Message>> + Send + use<'_, F, T> {
        self.receive(Origin::here("recv"), from.into(), tag.into(), None)
    }

    /// Tells what [`recv`](Comm::recv) would get now, without waiting for a message. When there is
    /// none, it lets other ranks and tasks run, so it can be called in a loop.
    ///
    /// # Cancel safety
    /// It can be dropped at any time.
    #[track_caller]
    pub fn probe<F: Into<Option<usize>>, T: Into<Option<u32>>>(
        &self,
        from: F,
        tag: T,
    ) -> impl Future<Output = Result<Option<Envelope>>> + Send + use<'_, F, T> {
        let (origin, from, tag) = (Origin::here("probe"), from.into(), tag.into());
        async move {
            let found = self.peek(origin, from, tag)?;
            if found.is_some() {
                return Ok(found);
            }
            let rank = &self.team.rank;
            if !rank.pass(Effort::Thorough) {
                rank.clock.give_way().await;
            }
            self.peek(origin, from, tag)
        }
    }

    /// What has arrived already, without a look at the links.
    pub(crate) fn peek(
        &self,
        origin: Origin,
        from: Option<usize>,
        tag: Option<u32>,
    ) -> Result<Option<Envelope>> {
        let pattern = self.purpose(origin, from, tag)?.pattern;
        let found = {
            let engine = self.team.rank.engine();
            engine.failure.clone().map_or_else(|| Ok(engine.peek(pattern)), Err)?
        };
        let envelope = |(address, length): (Address, usize)| {
            Ok(Envelope { source: self.sender(origin, address)?, tag: address.tag, length })
        };
        found.map(envelope).transpose()
    }

    pub(super) async fn send_bytes(
        &self,
        origin: Origin,
        to: usize,
        tag: u32,
        bytes: &[u8],
        rendezvous: bool,
    ) -> Result<()> {
        let mut purpose = Some(self.purpose(origin, Some(to), Some(tag))?);
        let (peer, clock) = (self.job_rank(to), &*self.team.rank.clock);
        let _wait = self.profile_wait(origin.name);
        self.profile_message(peer, bytes.len(), 0);
        let mut sending = Sending { comm: self, origin, outgoing: None };
        poll_fn(|cx| {
            self.poll_engine(cx, |engine, cx| {
                if let Some(purpose) = purpose.take() {
                    sending.outgoing = engine.start_send(peer, purpose, bytes, rendezvous, clock);
                }
                if let Some(outgoing) = &mut sending.outgoing {
                    std::task::ready!(engine.poll_send(outgoing, bytes, cx.waker()));
                }
                sending.outgoing = None;
                Poll::Ready(())
            })
        })
        .await
    }

    pub(crate) async fn receive(
        &self,
        origin: Origin,
        from: Option<usize>,
        tag: Option<u32>,
        mut into: Option<&mut [u8]>,
    ) -> Result<Message> {
        let mut purpose = Some(self.purpose(origin, from, tag)?);
        let rank = &self.team.rank;
        let _wait = self.profile_wait(origin.name);
        let mut receiving =
            Receiving { comm: self, origin, borrowed: into.is_some(), operation: None };
        let received = poll_fn(|cx| {
            self.poll_engine(cx, |engine, cx| {
                if let Some(purpose) = purpose.take() {
                    receiving.operation =
                        Some(engine.start_receive(purpose, into.is_some(), rank.clock.now()));
                }
                let operation =
                    receiving.operation.expect("a receive is not polled after it has ended");
                let received = std::task::ready!(engine.poll_receive(
                    operation,
                    into.as_deref_mut(),
                    cx.waker()
                ));
                receiving.operation = None;
                Poll::Ready(received)
            })
        });
        match received.await? {
            Received::Whole(address, bytes) => {
                self.profile_message(
                    address.source,
                    0,
                    into.map_or(bytes.len(), |into| into.len()),
                );
                Ok(Message { source: self.sender(origin, address)?, tag: address.tag, bytes })
            }
            Received::WrongLength { source, length } => {
                let room = into.map_or(0, |into| into.len());
                let cause = format!("rank {source} sent {length} bytes where {room} were expected");
                Err(rank.raise(Error::Mismatch(self.report(origin.name, origin.site, cause))))
            }
            Received::Cancelled { source } => {
                let cause = format!("rank {source} dropped its send before it ended");
                self.team.poison(|| cause.clone());
                Err(Error::Poisoned(self.report(origin.name, origin.site, cause)))
            }
        }
    }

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

    pub(super) fn purpose(
        &self,
        origin: Origin,
        peer: Option<usize>,
        tag: Option<u32>,
    ) -> Result<Purpose> {
        let Origin { name, site } = origin;
        self.check_poison(name, site)?;
        let source = match peer {
            Some(peer) if peer >= self.size => {
                return Err(Error::Invalid(self.report(name, site, self.no_such_rank(peer))));
            }
            None if self.is_subset => {
                return Err(Error::Invalid(self.report(
                    name,
                    site,
                    "a part of a team cannot receive from anyone",
                )));
            }
            peer => peer.map(|peer| self.job_rank(peer)),
        };
        Ok(Purpose {
            name,
            pattern: Pattern { channel: self.channel(), source, tag },
            call: self.call.clone(),
            site: self.team.rank.site(site),
            superstep: self.team.supersteps.load(Relaxed),
        })
    }

    fn sender(&self, origin: Origin, address: Address) -> Result<usize> {
        let stranger = || {
            Error::Mismatch(self.report(
                origin.name,
                origin.site,
                format_args!("rank {} is not in this team", address.source),
            ))
        };
        self.team_rank(address.source).ok_or_else(stranger)
    }

    fn poison_by_drop(&self, origin: Origin) {
        self.team.poison(|| match &self.call {
            Some(call) => format!("{call} was dropped before it ended"),
            None => format!("{} at {} was dropped before it ended", origin.name, origin.site),
        });
    }
}

/// Takes an unfinished send out of the engine when its future is dropped.
struct Sending<'a> {
    comm: &'a Comm,
    origin: Origin,
    outgoing: Option<Outgoing>,
}

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        if let Some(outgoing) = &self.outgoing {
            self.comm.team.rank.engine().abandon_send(outgoing);
            self.comm.poison_by_drop(self.origin);
        }
    }
}

/// Takes an unfinished receive out of the engine when its future is dropped.
struct Receiving<'a> {
    comm: &'a Comm,
    origin: Origin,
    borrowed: bool,
    operation: Option<usize>,
}

impl Drop for Receiving<'_> {
    fn drop(&mut self) {
        if let Some(operation) = self.operation {
            self.comm.team.rank.engine().abandon_receive(operation);
            if self.borrowed {
                self.comm.poison_by_drop(self.origin);
            }
        }
    }
}
