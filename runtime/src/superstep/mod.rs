//! Supersteps: areas, puts, gets, queues and `sync`, written on messages.
//!
//! During a superstep, what is meant for each rank gathers in a send buffer. A sync has three phases:
//!
//! 1. `routing` delivers each send buffer to its rank, as a block. This is also the barrier, and
//!    checks that the ranks agree. Within one host, `shared` does it through memory.
//! 2. Only if the ranks differ in the lengths of their new areas or in what they announce,
//!    `allgather` tells all of them.
//! 3. `remote_memory` answers gets, moves long puts and gets between the pairs involved, and writes
//!    everything in the order that the semantics give.
//!
//! The modules that may use `unsafe` are those that read or write through a `Span`, or view
//! a publication.

mod agreement;
mod allgather;
pub(crate) mod areas;
#[allow(unsafe_code)]
pub(crate) mod bsp;
#[allow(unsafe_code)]
pub(crate) mod engine;
mod fast_path;
#[allow(unsafe_code)]
pub(crate) mod handles;
#[allow(unsafe_code)]
mod memory;
pub(crate) mod messages;
pub(crate) mod plan;
mod queues;
mod records;
#[allow(unsafe_code)]
mod remote_memory;
mod routing;
mod send_buffers;
#[allow(unsafe_code)]
mod shared;
#[allow(unsafe_code)]
mod sync;
mod volume;
