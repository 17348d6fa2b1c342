//! Beginning and ending. A process joins the job in `bsp_begin`, and before that is on its own.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use superstep_collectives::raw::START_HOOK;
use superstep_runtime::raw::{self, Face, Preferences, Supersteps, block_on, control, has_failed};
use superstep_runtime::{Comm, Error, Signature};

use crate::arguments::null;
use crate::failure::{PrimitiveError, exit_with, report};
use crate::process::{self, guarded};
use crate::section::Section;
use crate::{linux, measures};

const CRASH_HINT: &str = "only process 0 runs main past bsp_init, so here the global variables that \
                          it sets keep their first values: send them with bsp_bcast or bsp_get";

/// A Rust line would tell a C programmer nothing, and BSPlib lets one thread call at a time.
const FACE: Face = Face { locate: |_| None, has_one_caller: true };

/// This process is running the `spmd` of `bsp_init`, and not `main`.
static SKIPS_MAIN: AtomicBool = AtomicBool::new(false);
/// The system's id of the process that began, which the children that it forks do not share.
static OWNER: AtomicU32 = AtomicU32::new(0);
static DEFAULTS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

#[unsafe(no_mangle)]
unsafe extern "C" fn bsp_init(spmd: Option<unsafe extern "C" fn()>, _: c_int, _: *mut *mut c_char) {
    guarded("bsp_init", || {
        let spmd = spmd.ok_or_else(|| null("spmd"))?;
        if process::team().is_some() {
            return Err("it must come before bsp_begin".into());
        }
        // Some programs call it once more from within `spmd`.
        if process::place()?.0 == 0 || SKIPS_MAIN.swap(true, Relaxed) {
            return Ok(());
        }
        // SAFETY: it is the program's own function.
        unsafe { spmd() };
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
        let processes = maxprocs_of_process_zero(&job, maxprocs)?.min(job.size());
        if job.rank() >= processes {
            linux::flush_all_streams();
            finish(job)?;
            std::process::exit(0);
        }
        let section = Section::new(job, processes);
        block_on(&section.team, raw::start(&section.team, Some(START_HOOK)))?;
        OWNER.store(std::process::id(), Relaxed);
        linux::at_exit(check_exit);
        measures::start_clocks();
        process::open(section);
        Ok(())
    });
}

/// Exits with status 0 if process 0 has exited without beginning.
fn join() -> Result<Supersteps, Error> {
    let defaults = DEFAULTS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let preferences =
        Preferences { follows_rank_zero: true, defaults: defaults.into_iter().collect() };
    let Some(job) = raw::join(FACE, preferences)? else { std::process::exit(0) };
    if SKIPS_MAIN.load(Relaxed) {
        control::set_crash_hint(CRASH_HINT);
    }
    Ok(job)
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

fn finish(steps: Supersteps) -> Result<(), Error> {
    block_on(&Comm::clone(&steps), steps.finish_as(Signature::new("bsp_end")))
}

/// Declared `void` in C. The 0 is for an old `void main` that ends with this call, and so returns
/// whatever is left in the register.
#[unsafe(no_mangle)]
extern "C" fn bsp_end() -> c_int {
    guarded("bsp_end", || {
        let Section { steps, team, job, .. } = process::close()?;
        if team.rank() != 0 {
            // Once the job has finished, a failure of process 0 may end this one at any moment.
            linux::flush_all_streams();
        }
        finish(steps)?;
        job.map_or(Ok(()), finish)?;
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
            exit_with(&Error::Lost(report(None, cause)), status.max(1));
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

/// Takes `NAME=VALUE` words from the constructors that `bspcc` adds. The first of a name counts.
#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_defaults(settings: *const c_char) {
    // SAFETY: it is a string literal.
    let settings = unsafe { CStr::from_ptr(settings) }.to_string_lossy();
    let mut defaults = DEFAULTS.lock().unwrap_or_else(PoisonError::into_inner);
    for (name, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
        defaults.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }
}
