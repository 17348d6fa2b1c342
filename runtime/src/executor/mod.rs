//! Who polls, spins and sleeps: a rank's lock, its drivers, its tasks and the progress thread.

pub(crate) mod clock;
pub(crate) mod driver;
pub(crate) mod progress;
pub(crate) mod rank;
pub(crate) mod supervisor;
pub(crate) mod tasks;
