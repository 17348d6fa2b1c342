//! A simulated job with a process for each rank, for programs that block or have globals.
//!
//! The simulator is one more process, which holds the network and stands for the job to the launcher.
//! It gives one rank at a time a turn. The rank runs until it waits, and then says what it has done.

mod arena;
mod child;
mod clock;
mod confinement;
mod endpoint;
pub(crate) mod member;
mod messages;
pub(crate) mod simulator;
