//! Who polls, spins and sleeps: a rank's lock, its drivers, its tasks and the progress thread.

pub(crate) mod backlog;
pub(crate) mod blocking;
pub(crate) mod clock;
mod driver;
pub(crate) mod face;
pub(crate) mod foreign_waits;
pub(crate) mod in_tokio;
pub(crate) mod observer;
pub(crate) mod own_runtime;
pub(crate) mod panics;
mod progress;
pub(crate) mod rank;
pub(crate) mod reactor;
mod spinning;
pub(crate) mod stacks;
pub(crate) mod supervisor;
pub(crate) mod tasks;
pub(crate) mod turns;
pub(crate) mod warnings;
