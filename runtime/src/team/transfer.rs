//! Sends, receives and probes, as programs call them.

use std::panic::Location;

use bytemuck::Pod;
use futures_util::TryFutureExt;

use super::comm::Comm;
use crate::executor::warnings::{Warning, warn_for_process};
use crate::protocol::element::Element;
use crate::{Envelope, Error, Result};

/// A message that has been received.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub(crate) source: usize,
    pub(crate) tag: u32,
    pub(crate) element: Element,
    pub(crate) bytes: Vec<u8>,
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
            if self.element.contradicts(Element::of::<T>()) {
                let (source, sent, taken) = (self.source, self.element, Element::of::<T>());
                let site = Location::caller();
                let text = format_args!(
                    "to_vec at {site}: rank {source} sent {sent}, which is received as {taken}"
                );
                warn_for_process(Warning::OtherType, text);
            }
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
    /// for each receiver in a job of up to 16 ranks, falling to 256 KiB at 128 ranks. That is good
    /// for at least one message for each 256 bytes.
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
            .of(Element::of::<T>())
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
            .of(Element::of::<T>())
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
        let received = self.receive::<Message>(
            Origin::here("recv_into"),
            Some(from),
            Some(tag),
            Some(bytemuck::cast_slice_mut(buffer)),
        );
        received.of::<T>().map_ok(drop)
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
            if !rank.turn() {
                rank.clock.give_way().await;
            }
            self.peek(origin, from, tag)
        }
    }
}
