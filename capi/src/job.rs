//! This process's place in its job, which BSPlib and MPI share: the first to begin joins, and the
//! last to end leaves. The public items are for the crate `superstep-mpi` alone.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use superstep_collectives::raw::START_HOOK;
use superstep_runtime::raw::{self, Face, Preferences, Site, Supersteps, block_on};
use superstep_runtime::{Comm, Error, Report, Signature};

pub use crate::failure::exit_with;
pub use crate::linux::at_exit;
use crate::process;

/// A Rust line would tell a C programmer nothing.
const FACE: Face = Face {
    locate: |_| CALL_SITE.get(),
    has_one_caller: || !has_many_callers(),
    warns_of_unreceived: false,
    profiles_sites: false,
};

thread_local! {
    /// Where the program has made the MPI call that this thread is in.
    pub static CALL_SITE: Cell<Option<Site>> = const { Cell::new(None) };
}

static HAS_MANY_CALLERS: AtomicBool = AtomicBool::new(false);
static IS_MPI_OPEN: AtomicBool = AtomicBool::new(false);
/// The ranks of `MPI_COMM_WORLD`, from `MPI_Init` on.
static MPI_TEAM: OnceLock<Comm> = OnceLock::new();
/// Supersteps that end when both interfaces have, last first, and the call in whose name they do.
static UNFINISHED: Mutex<Vec<(Supersteps, &str)>> = Mutex::new(Vec::new());
static DEFAULTS: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

/// What `MPI_Init` does to the job. It gives a team of all ranks that MPI has to itself.
pub fn open_mpi(has_many_callers: bool) -> Result<Comm, Error> {
    let team = match process::team() {
        Some(team) if process::is_in_section() => team.duplicate(),
        Some(_) => return Err(Error::Invalid(Report::new("MPI_Init was called after bsp_end"))),
        None => {
            let job = join(false)?.expect("only a rank that follows rank 0 finds no job");
            let team = Comm::clone(&job);
            finish_later(job, "MPI_Finalize");
            block_on(&team, raw::start(&team, Some(START_HOOK)))?;
            team
        }
    };
    HAS_MANY_CALLERS.store(has_many_callers, Relaxed);
    IS_MPI_OPEN.store(true, Relaxed);
    Ok(MPI_TEAM.get_or_init(|| team).clone())
}

/// What `MPI_Finalize` does to the job.
pub fn close_mpi() -> Result<(), Error> {
    IS_MPI_OPEN.store(false, Relaxed);
    if process::is_in_section() { Ok(()) } else { finish_all() }
}

/// Whether the program has asked for `MPI_THREAD_MULTIPLE`.
#[inline]
pub fn has_many_callers() -> bool {
    HAS_MANY_CALLERS.load(Relaxed)
}

/// Whether the program is between `MPI_Init` and `MPI_Finalize`.
pub fn is_mpi_open() -> bool {
    IS_MPI_OPEN.load(Relaxed)
}

/// The team that `MPI_Init` was given, even after `MPI_Finalize`.
pub(crate) fn mpi_team() -> Option<&'static Comm> {
    MPI_TEAM.get()
}

/// A team of this process, if it has joined.
pub(crate) fn any_team() -> Option<&'static Comm> {
    process::team().or(mpi_team())
}

/// `None` if this process follows rank 0, which has exited without joining.
pub(crate) fn join(follows_rank_zero: bool) -> Result<Option<Supersteps>, Error> {
    let defaults = lock(&DEFAULTS).clone().into_iter().collect();
    raw::join(FACE, Preferences { follows_rank_zero, defaults })
}

pub(crate) fn finish_later(steps: Supersteps, call: &'static str) {
    lock(&UNFINISHED).push((steps, call));
}

/// Leaves the job.
pub(crate) fn finish_all() -> Result<(), Error> {
    let unfinished = std::mem::take(&mut *lock(&UNFINISHED));
    unfinished.into_iter().rev().try_for_each(|(steps, call)| {
        block_on(&Comm::clone(&steps), steps.finish_as(Signature::new(call)))
    })
}

/// Takes `NAME=VALUE` words from the constructors that `bspcc` adds. The first of a name counts.
#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_defaults(settings: *const c_char) {
    // SAFETY: it is a string literal.
    let settings = unsafe { CStr::from_ptr(settings) }.to_string_lossy();
    let mut defaults = lock(&DEFAULTS);
    for (name, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
        defaults.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }
}

/// Takes a lock even after a panic, which has ended the job already.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
