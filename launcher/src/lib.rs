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
mod command_line;
mod console;
mod detach;
mod ending;
mod environment;
mod executable;
mod exit_reason;
mod fetching;
mod files;
mod hosts;
mod launch;
mod linux;
mod login;
mod mpi;
mod options;
mod program;
mod signals;
mod simulation;
mod staging;
mod startup;
mod supervisor;
mod wire;

pub use agent::serve_if_asked;
pub use command_line::parse;
pub use launch::launch;
pub use options::Options;
