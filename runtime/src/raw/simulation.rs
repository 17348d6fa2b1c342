//! What `bsprun -platform` hands to a program, and a face's calls on the simulated clock.

use std::time::Duration;

use crate::job::simulation::processes::member::process;
pub use crate::job::simulation::processes::simulator::serve;
pub use crate::job::simulation::request::{SimulationRequest, can_run_all_ranks};
pub use crate::transport::sim::{Description, SimHost};

/// Whether this process is a simulated rank.
pub fn is_on() -> bool {
    process().is_some()
}

/// The simulated time, if this process is a simulated rank. A loop that only reads it ends.
#[inline]
pub fn now() -> Option<Duration> {
    Some(process()?.time())
}

/// The simulated host of this process, once it has joined.
pub fn host_name() -> Option<String> {
    process()?.host_name()
}

/// Lets `duration` pass on the simulated clock. False if the caller should sleep in real time.
pub fn sleep(duration: Duration) -> bool {
    process().is_some_and(|process| process.wait(duration, false))
}

/// Declares computation, which takes a core of the simulated host. In a real job it does nothing.
pub fn compute(duration: Duration) {
    process().inspect(|process| _ = process.wait(duration, true));
}
