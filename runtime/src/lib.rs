//! Superstep's links, messages, teams and supersteps. Programs use it through the `superstep` crate.
//!
//! It has four layers, each written on the one below: links, messages, supersteps and the job.

mod deadlock;
mod digest;
mod driver;
mod error;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
#[doc(hidden)]
pub mod internal;
mod job;
mod link;
mod linux;
mod message;
mod profile;
mod progress;
mod rank;
mod roster;
mod run;
mod seam;
mod sim;
mod status;
mod superstep;
mod tasks;
pub mod testing;
mod wall_clock;
mod window;

pub use bytemuck::Pod;
pub use error::{Error, Report, Result};
pub use link::pacing::Pacing;
pub use message::call::{Call, Signature};
pub use message::comm::Comm;
pub use message::nonblocking::Request;
pub use message::transfer::{Envelope, Message};
pub use run::run;
pub use superstep::bsp::{Bsp, Puts};
pub use superstep::handles::{Area, AreaSet, Queue, Ticket};
pub use window::join_window;

/// Takes a lock even after a panic, which has failed the job already: the state is still needed
/// to report that and to unwind.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
