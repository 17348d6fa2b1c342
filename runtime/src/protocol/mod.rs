//! The message protocol: frames, matching, credit and requests, between the ranks of a job.
//!
//! It has no socket, no clock and no team. It reads and writes through `Links`, and never blocks.
//!
//! A sender pays with credit for each message that no receive has matched, and for its bytes. The
//! receiver gives the credit back on the match. Without credit for the bytes, a message is
//! *announced*, and its bytes follow once it is matched or the credit has returned. Without credit
//! for the message, it is *deferred*: the sender keeps it, and the receiver asks for what it needs.
//! So a rank can always read every link to its end, in bounded memory.

mod admission;
mod buffers;
pub(crate) mod calls;
mod closing;
pub(crate) mod credit;
mod deferring;
mod diverting;
pub(crate) mod element;
pub(crate) mod engine;
mod fast_path;
pub(crate) mod frame;
mod inbound;
mod incoming;
pub(crate) mod matching;
mod outbox;
pub(crate) mod peer;
mod probing;
pub(crate) mod publishing;
mod pulling;
mod querying;
mod queues;
mod receiving;
pub(crate) mod request;
pub(crate) mod scattered;
pub(crate) mod sending;
pub(crate) mod signature;
#[cfg(test)]
mod tests;
pub(crate) mod unreceived;
mod widening;
