//! The state of this process, which C's interface makes global, and the way in for every primitive.

use std::cell::UnsafeCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{
    AtomicU8,
    Ordering::{Acquire, Release},
};

use superstep_runtime::raw::control::launched;
use superstep_runtime::{Comm, Result};

use crate::failure::{PrimitiveError, end_job};
use crate::section::Section;

const BEFORE_BEGIN: u8 = 0;
const OPEN: u8 = 1;
const IN_A_PRIMITIVE: u8 = 2;
const AFTER_END: u8 = 3;

/// No lock, which would double the cost of a put: C promises one thread at a time. The stage still
/// catches a call from a fold's operation or a signal handler, and most clashes of threads.
static STAGE: AtomicU8 = AtomicU8::new(BEFORE_BEGIN);
static SECTION: SectionCell = SectionCell(UnsafeCell::new(None));
/// For the primitives that any thread may call.
static TEAM: OnceLock<Comm> = OnceLock::new();

struct SectionCell(UnsafeCell<Option<Section>>);

// SAFETY: it is used only by the one caller that has found the stage `OPEN`, or has yet to move it
// there.
unsafe impl Sync for SectionCell {}

/// Runs a primitive. An error or a panic ends the job, and never returns to C.
#[inline(always)]
pub fn guarded<T>(primitive: &'static str, body: impl FnOnce() -> Result<T, PrimitiveError>) -> T {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => end_job(primitive, error),
        Err(_) => end_job(primitive, "Superstep has panicked".into()),
    }
}

/// Runs a primitive that is legal between `bsp_begin` and `bsp_end` only.
#[inline(always)]
pub fn in_section<T>(
    primitive: &'static str,
    body: impl FnOnce(&mut Section) -> Result<T, PrimitiveError>,
) -> T {
    guarded(primitive, || {
        enter()?;
        // SAFETY: see `SectionCell`. An open section is there.
        let value = body(unsafe { (*SECTION.0.get()).as_mut().unwrap_unchecked() })?;
        STAGE.store(OPEN, Release);
        Ok(value)
    })
}

/// Runs `attempt`, which cannot fail or panic, in place of a primitive if the section is open.
/// It says whether it has done the primitive's work.
#[inline(always)]
pub fn try_fast_path(attempt: impl FnOnce(&mut Section) -> bool) -> bool {
    // SAFETY: see `SectionCell`; nothing that `attempt` does can come back into this library.
    STAGE.load(Acquire) == OPEN
        && attempt(unsafe { (*SECTION.0.get()).as_mut().unwrap_unchecked() })
}

#[inline(always)]
fn enter() -> Result<(), &'static str> {
    match STAGE.load(Acquire) {
        OPEN => {
            STAGE.store(IN_A_PRIMITIVE, Release);
            Ok(())
        }
        BEFORE_BEGIN => Err("it was called before bsp_begin"),
        IN_A_PRIMITIVE => Err("it was called while this process is in another primitive"),
        _ => Err("it was called after bsp_end"),
    }
}

pub fn open(section: Section) {
    assert!(TEAM.set(section.team.clone()).is_ok(), "a process begins once");
    // SAFETY: see `SectionCell`.
    unsafe { *SECTION.0.get() = Some(section) };
    STAGE.store(OPEN, Release);
}

pub fn close() -> Result<Section, PrimitiveError> {
    enter()?;
    // SAFETY: see `SectionCell`.
    let section = unsafe { (*SECTION.0.get()).take() };
    STAGE.store(AFTER_END, Release);
    Ok(section.expect("an open section is there"))
}

pub fn is_in_section() -> bool {
    matches!(STAGE.load(Acquire), OPEN | IN_A_PRIMITIVE)
}

/// The processes that began, from `bsp_begin` on.
#[inline]
pub fn team() -> Option<&'static Comm> {
    TEAM.get()
}

/// This process's pid, and the number of processes.
#[inline]
pub fn place() -> Result<(usize, usize)> {
    team().map_or_else(launched, |team| Ok((team.rank(), team.size())))
}
