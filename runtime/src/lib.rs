//! Superstep's transports, messages, teams and supersteps. Programs use it through the `superstep`
//! crate.

// The layers, from the bottom up. Each imports only those before it, which a test checks.
mod common;

mod sys;

mod value;

mod transport;

mod protocol;

mod executor;

mod team;

mod superstep;

mod diagnose;

mod job;

pub mod raw;

pub mod testing;

pub use bytemuck::Pod;
pub use common::error::{Error, Report, Result};
pub use common::pacing::Pacing;
pub use job::start::{run, try_run};
pub use protocol::request::Envelope;
pub use protocol::signature::Signature;
pub use superstep::bsp::{Bsp, Puts};
pub use superstep::handles::{Area, AreaSet, Queue, Ticket};
pub use team::call::Call;
pub use team::comm::Comm;
pub use team::nonblocking::Request;
pub use team::transfer::Message;
pub use team::window::join_window;
pub use value::Readable;
