//! Superstep's launcher: agents, output and supervision.
//!
//! This crate is the body of the `bsprun` command and has no stable interface of its own.
//!
//! ```text
//! bsprun ──one login per host──▶ watchdog ──▶ agent ──▶ ranks
//! ```
//!
//! The watchdog and the agent are `bsprun` itself. Everything between the launcher and an agent
//! travels as frames over the login's stdin and stdout.

mod agent;
mod agent_pool;
mod channel;
mod check;
mod console;
mod detach;
mod exit_reason;
mod hosts;
mod launch;
mod linux;
mod login;
mod options;
mod program;
mod signals;
mod simulation;
mod single_dash;
mod staging;
mod startup;
mod supervisor;
mod wire;

pub use agent::serve_if_asked;
pub use launch::launch;
pub use options::Options;
pub use single_dash::expand_single_dash;
