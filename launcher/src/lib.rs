//! Superstep's launcher: agents, output and supervision.
//!
//! This crate is the body of the `bsprun` command and has no stable interface of its own.
//!
//! ```text
//! bsprun ──one login a host──▶ keeper ──▶ agent ──▶ ranks
//! ```
//!
//! The keeper and the agent are `bsprun` itself. Everything between the launcher and an agent
//! travels as frames over the login's stdin and stdout.

mod agent;
mod channel;
mod check;
mod console;
mod detach;
mod ending;
mod fleet;
mod hosts;
mod launch;
mod linux;
mod login;
mod luggage;
mod options;
mod program;
mod signals;
mod simulation;
mod spelling;
mod startup;
mod supervisor;
mod wire;

#[doc(hidden)]
pub mod internal {
    pub use crate::agent::serve_if_asked;
    pub use crate::launch::launch;
    pub use crate::options::Options;
    pub use crate::spelling::spell_out;
}
