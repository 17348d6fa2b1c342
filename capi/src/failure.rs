//! Ending the job because a primitive cannot go on.

use std::ffi::{CStr, c_char};

use superstep_runtime::raw::{self, control};
use superstep_runtime::{Error, Report};

use crate::life_cycle::with_hint;
use crate::{job, linux, process};

/// Why a primitive cannot go on.
pub enum PrimitiveError {
    /// What this process has done wrong.
    Misuse(String),
    /// A failure that the runtime has found and placed, perhaps on another process.
    Job(Error),
}

impl From<String> for PrimitiveError {
    fn from(cause: String) -> PrimitiveError {
        PrimitiveError::Misuse(cause)
    }
}

impl From<&str> for PrimitiveError {
    #[cold]
    fn from(cause: &str) -> PrimitiveError {
        PrimitiveError::Misuse(cause.to_owned())
    }
}

impl From<Error> for PrimitiveError {
    fn from(error: Error) -> PrimitiveError {
        PrimitiveError::Job(error)
    }
}

#[cold]
pub fn end_job(primitive: &str, error: PrimitiveError) -> ! {
    let error = match error {
        PrimitiveError::Misuse(cause) => Error::Invalid(report(Some(primitive), cause)),
        PrimitiveError::Job(error) => error,
    };
    exit_with(&error, 1)
}

/// A report of `cause` on this process.
pub fn report(primitive: Option<&str>, cause: String) -> Box<Report> {
    let mut report = Report::new(cause);
    report.operation = primitive.map(str::to_owned);
    report.rank = process::place().ok().map(|(pid, _)| pid);
    report.host = job::any_team().map(|team| team.host_name().to_owned());
    report.superstep = process::team().map(raw::supersteps_ended);
    report
}

/// Fails the job, and exits. Exit handlers do not run: they might call the library, and this may be one of them.
pub fn exit_with(error: &Error, status: u8) -> ! {
    linux::flush_standard_output();
    control::report_fatal(error, status);
    if let Some(team) = job::any_team() {
        raw::fail_rank(team, error.clone());
    }
    linux::flush_all_streams();
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status.into()) }
}

/// `bsp_abort`, once `shims.c` has formatted its message.
#[unsafe(no_mangle)]
unsafe extern "C" fn superstep_abort(message: *const c_char) -> ! {
    process::guarded("bsp_abort", || {
        // SAFETY: unless it is NULL, it is a C string.
        let message = if message.is_null() { c"" } else { unsafe { CStr::from_ptr(message) } };
        let message = message.to_string_lossy();
        let cause = Some(message.trim()).filter(|text| !text.is_empty()).unwrap_or("no message");
        exit_with(&Error::Aborted(report(Some("bsp_abort"), with_hint(cause.to_owned()))), 1)
    })
}
