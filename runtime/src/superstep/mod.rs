//! Supersteps: areas, puts, gets, queues and `sync`, written on messages.
//!
//! During a superstep, what is meant for each rank gathers in a draft. A sync then has three parts:
//!
//! 1. `routing` delivers the drafts as parcels. It is the barrier too, and checks that ranks agree.
//! 2. `landing` answers gets and moves long puts and gets, between the pairs involved only.
//! 3. It then writes everything else, in the order that the semantics give.

pub(crate) mod areas;
pub(crate) mod bsp;
mod drafts;
pub(crate) mod engine;
pub(crate) mod handles;
mod landing;
pub(crate) mod mail;
#[allow(unsafe_code)]
mod memory;
mod payloads;
pub(crate) mod plan;
mod quick;
mod records;
mod routing;
mod sync;
mod terms;
