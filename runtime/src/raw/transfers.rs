//! Sends and receives for a caller that waits at once. They borrow their memory, and so are safe.

use std::panic::Location;

use super::{Element, SendMode};
use crate::team::transfer::Origin;
use crate::{Comm, Envelope, Result};

/// Sends `bytes`, which hold `element`s. Reports give the call as `name`.
#[track_caller]
#[inline]
pub fn send<'a>(
    team: &'a Comm,
    name: &'static str,
    to: usize,
    tag: u32,
    bytes: &'a [u8],
    element: Element,
    mode: SendMode,
) -> impl Future<Output = Result<()>> + Send + use<'a> {
    team.send_bytes(Origin::here(name), to, tag, bytes, mode == SendMode::Rendezvous).of(element)
}

/// What the sender has said that a message holds.
#[inline]
pub fn element_of(envelope: &Envelope) -> Element {
    envelope.element
}

/// Receives a message of any length into a new vector.
#[track_caller]
pub fn receive_owned<'a>(
    team: &'a Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
) -> impl Future<Output = Result<(Envelope, Vec<u8>)>> + Send + use<'a> {
    team.receive(Origin::here(name), from, tag, None)
}

/// Receives a message of any length into `buffer`, which gets as much of it as fits. For a caller
/// that waits at once, this is quicker than a [`post_receive`](super::post_receive).
#[track_caller]
#[inline]
pub fn receive<'a>(
    team: &'a Comm,
    name: &'static str,
    from: Option<usize>,
    tag: Option<u32>,
    buffer: &'a mut [u8],
) -> impl Future<Output = Result<Envelope>> + Send + use<'a> {
    team.receive(Origin::here(name), from, tag, Some(buffer))
}

/// A [`receive`] for a caller that has kept the program's `site`.
#[inline]
pub fn receive_at<'a>(
    team: &'a Comm,
    (name, site): (&'static str, &'static Location<'static>),
    from: usize,
    tag: u32,
    buffer: &'a mut [u8],
) -> impl Future<Output = Result<Envelope>> + Send + use<'a> {
    team.receive(Origin { name, site }, Some(from), Some(tag), Some(buffer))
}

/// As [`Comm::recv_into`], but the message may be shorter than `buffer`. It gives the length.
#[track_caller]
pub fn receive_at_most<'a>(
    team: &'a Comm,
    from: usize,
    tag: u32,
    buffer: &'a mut [u8],
) -> impl Future<Output = Result<usize>> + Send + use<'a> {
    team.receive(Origin::here("recv_into"), Some(from), Some(tag), Some(buffer))
}
