//! Beginning and ending. A process joins the job in `bsp_begin`, and before that is on its own.

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use superstep_collectives::raw::START_HOOK;
use superstep_runtime::raw::{self, Supersteps, block_on, control, has_failed};
use superstep_runtime::{Comm, Error, Signature};

use crate::arguments::null;
use crate::failure::{PrimitiveError, exit_with, report};
use crate::process::{self, guarded};
use crate::section::Section;
use crate::{job, linux, measures};

const GLOBALS_HINT: &str = "only process 0 runs main past bsp_init, so on the others the global variables \
                            that it sets keep their first values: send them with bsp_bcast or bsp_get";

static HAS_CALLED_INIT: AtomicBool = AtomicBool::new(false);
/// This process is running the `spmd` of `bsp_init`, and not `main`.
static SKIPS_MAIN: AtomicBool = AtomicBool::new(false);
/// The system's id of the process that began, which the children that it forks do not share.
static OWNER: AtomicU32 = AtomicU32::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_init(spmd: Option<unsafe extern "C" fn()>, _: c_int, _: *mut *mut c_char) {
    guarded("bsp_init", || {
        let spmd = spmd.ok_or_else(|| null("spmd"))?;
        if process::team().is_some() {
            return Err("it must come before bsp_begin".into());
        }
        HAS_CALLED_INIT.store(true, Relaxed);
        // Some programs call it once more from within `spmd`.
        if process::place()?.0 == 0 || SKIPS_MAIN.swap(true, Relaxed) {
            return Ok(());
        }
        // SAFETY: it is the program's own function.
        unsafe { spmd() };
        if let (Some(_), false) = (process::team(), process::is_in_section()) {
            // `bsp_end` has returned here, so MPI was open, and the rest of `main` is not for this process.
            job::close_mpi()?;
            std::process::exit(0);
        }
        let missing = if process::team().is_some() { "bsp_end" } else { "bsp_begin" };
        Err(format!("spmd returned without calling {missing}").into())
    });
}

#[unsafe(no_mangle)]
extern "C" fn bsp_begin(maxprocs: c_int) {
    guarded("bsp_begin", || {
        if process::team().is_some() {
            return Err("a program may begin only once".into());
        }
        if process::place()?.0 == 0 && maxprocs <= 0 {
            return Err(format!("maxprocs is {maxprocs}, and must be at least 1").into());
        }
        let job = join()?;
        if HAS_CALLED_INIT.load(Relaxed) && job.size() > 1 {
            control::set_crash_hint(GLOBALS_HINT);
        }
        let processes = maxprocs_of_process_zero(&job, maxprocs)?.min(job.size());
        if processes < job.size() && job::is_mpi_open() {
            return Err(format!("after MPI_Init, maxprocs must be at least {}", job.size()).into());
        }
        if job.rank() >= processes {
            linux::flush_all_streams();
            job::finish_later(job, "bsp_end");
            job::finish_all()?;
            std::process::exit(0);
        }
        let section = Section::new(job, processes);
        match job::is_mpi_open() {
            true => block_on(&section.team, START_HOOK.0(&section.team))?,
            false => block_on(&section.team, raw::start(&section.team, Some(START_HOOK)))?,
        }
        OWNER.store(std::process::id(), Relaxed);
        linux::at_exit(check_exit);
        measures::start_clocks();
        process::open(section);
        Ok(())
    });
}

/// Exits with status 0 if process 0 has exited without beginning.
fn join() -> Result<Supersteps, PrimitiveError> {
    match job::mpi_team() {
        Some(team) if job::is_mpi_open() => Ok(Supersteps::new(team)),
        Some(_) => Err("it was called after MPI_Finalize".into()),
        None => Ok(job::join(true)?.unwrap_or_else(|| std::process::exit(0))),
    }
}

/// Adds the hint on global variables to why a process that skips `main` has given up.
pub fn with_hint(cause: String) -> String {
    if SKIPS_MAIN.load(Relaxed) { format!("{cause}; {GLOBALS_HINT}") } else { cause }
}

/// Takes a superstep of its own, which also opens the connections that the program's will use.
fn maxprocs_of_process_zero(job: &Comm, maxprocs: c_int) -> Result<usize, PrimitiveError> {
    let mut steps = Supersteps::new(job);
    if job.rank() == 0 {
        steps.announce(&maxprocs.to_le_bytes());
    }
    block_on(job, steps.sync_as(Signature::new("bsp_begin"), &[]))?;
    let count = steps.announced_by(0).first_chunk().ok_or("process 0 sent no count")?;
    Ok(c_int::from_le_bytes(*count) as usize)
}

/// Declared `void` in C. The 0 is for an old `void main` that ends with this call, and so returns
/// whatever is left in the register.
#[unsafe(no_mangle)]
extern "C" fn bsp_end() -> c_int {
    guarded("bsp_end", || {
        let Section { steps, team, job, .. } = process::close()?;
        for steps in job.into_iter().chain([steps]) {
            job::finish_later(steps, "bsp_end");
        }
        // All processes go on to MPI_Finalize.
        if job::is_mpi_open() {
            return Ok(0);
        }
        if team.rank() != 0 {
            // Once the job has finished, a failure of process 0 may end this one at any moment.
            linux::flush_all_streams();
        }
        job::finish_all()?;
        if team.rank() != 0 {
            std::process::exit(0);
        }
        Ok(0)
    })
}

extern "C" fn check_exit(status: c_int, _: *mut c_void) {
    guarded("exit", || {
        let is_early = process::is_in_section() && OWNER.load(Relaxed) == std::process::id();
        if is_early && !process::team().is_some_and(has_failed) {
            let status = status as u8;
            let cause = format!("exited with status {status} without calling bsp_end");
            exit_with(&Error::Lost(report(None, with_hint(cause))), status.max(1));
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn bsp_pid() -> c_int {
    guarded("bsp_pid", || Ok(process::place()?.0 as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn bsp_nprocs() -> c_int {
    guarded("bsp_nprocs", || Ok(process::place()?.1 as c_int))
}
