//! This process's place in its job.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;
use superstep_collectives::raw::START_HOOK;
use superstep_runtime::raw::{self, Face, Preferences, Supersteps, control};
use superstep_runtime::{Comm, Error, Report};

use crate::errors::{exception, invalid};
use crate::team::Bsp;
use crate::{sites, waiting};

const FACE: Face = Face {
    locate: |_| sites::CURRENT.get(),
    has_one_caller: waiting::do_all_threads_wait,
    warns_of_unreceived: true,
    profiles_sites: true,
};

/// It keeps the rank from being dropped, which in a forked child would hang up for the parent too.
static WORLD: OnceLock<Comm> = OnceLock::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);
/// Another rank has failed before this one could join, and the launcher has said so.
static IS_REPORTED: AtomicBool = AtomicBool::new(false);

/// Called in the child of a fork.
#[pyfunction]
pub fn leave_to_parent() {
    IS_FORKED.store(WORLD.get().is_some(), Relaxed);
}

/// What every call that communicates begins with.
#[inline]
pub fn enter(py: Python<'_>) -> PyResult<()> {
    if IS_FORKED.load(Relaxed) {
        return Err(invalid(
            "this process was forked from a rank, and only that rank can communicate",
        ));
    }
    sites::note_caller(py);
    Ok(())
}

#[pyfunction]
pub fn join(py: Python<'_>) -> PyResult<Bsp> {
    enter(py)?;
    let steps = join_on_a_thread(py)?;
    let team = WORLD.get_or_init(|| Comm::clone(&steps));
    waiting::wait(py, team, raw::start(team, Some(START_HOOK)))?;
    Ok(Bsp::on(steps))
}

/// The other ranks may take minutes to come, and meanwhile signals must be seen.
fn join_on_a_thread(py: Python<'_>) -> PyResult<Supersteps> {
    let has_launcher = control::has_launcher();
    let join = || raw::join(FACE, Preferences::default());
    let joined = if raw::simulation::is_on() {
        // The simulated clock belongs to the thread that joins.
        py.detach(join)
    } else {
        let (sender, mut receiver) = channel();
        std::thread::spawn(move || drop(sender.send(join())));
        loop {
            let receiver = &mut receiver;
            match py.detach(move || receiver.recv_timeout(Duration::from_millis(50))) {
                Ok(joined) => break joined,
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => return Err(invalid("joining has panicked")),
            }
        }
    };
    let is_elsewhere = |error: &Error| {
        let own = control::launched().ok().map(|(rank, _)| rank);
        error.report().rank.is_some_and(|rank| Some(rank) != own)
    };
    let is_reported = has_launcher && joined.as_ref().is_err_and(is_elsewhere);
    IS_REPORTED.store(is_reported, Relaxed);
    Ok(joined.map_err(exception)?.expect("only a rank that follows rank 0 finds no job"))
}

/// Fails the job, unless it has failed already. Says whether a launcher shows the job's error.
#[pyfunction]
pub fn fail(py: Python<'_>, cause: &str, status: u8) -> bool {
    py.detach(|| abandon(Error::Aborted(Report::new(cause)), status))
}

pub fn abandon(error: Error, status: u8) -> bool {
    if IS_FORKED.load(Relaxed) {
        return false;
    } else if IS_REPORTED.load(Relaxed) {
        return true;
    }
    let has_launcher = control::has_launcher();
    if has_launcher {
        control::report_fatal(&error, status);
    }
    WORLD.get().inspect(|world| raw::abandon_job(world, error));
    has_launcher
}
