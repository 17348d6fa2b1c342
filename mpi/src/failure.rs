//! Why a call fails, and ending the job for it.

use std::ffi::c_int;
use std::fmt::Display;

use superstep_c::job::{CALL_SITE, exit_with};
use superstep_runtime::raw::control::launched;
use superstep_runtime::{Error, Report};

use crate::abi;
use crate::communicators::{self, Communicator};
use crate::handles::Ref;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Boxed, so that a `Result` of nothing fits in a register.
#[derive(Clone)]
pub struct Failure(pub Box<Cause>);

#[derive(Clone)]
pub enum Cause {
    /// An error for a handler. That of `comm` gets it if the call has no communicator of its own.
    Call { code: c_int, text: String, comm: Option<Ref<Communicator>> },
    /// The ranks are out of step or the job has failed, which no handler could mend.
    Job(Error),
}

/// A [`Failure`] of a class such as `ERR_ARG`, with a formatted text.
macro_rules! fail {
    ($class:ident, $($text:tt)*) => {
        $crate::failure::Failure::new($crate::abi::$class, format_args!($($text)*))
    };
}

/// Returns a [`fail!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($failure:tt)*) => {
        if !$condition {
            return Err($crate::failure::fail!($($failure)*));
        }
    };
}
pub(crate) use {ensure, fail};

impl Failure {
    #[cold]
    pub fn new(code: c_int, text: impl Display) -> Failure {
        Failure(Box::new(Cause::Call { code, text: text.to_string(), comm: None }))
    }

    /// Fails with the `code` that one of the program's functions has returned, unless it is success.
    pub fn check_callback(code: c_int, function: &str) -> Result {
        let text = format_args!("the program's {function} returned {code}");
        if code == abi::SUCCESS { Ok(()) } else { Err(Failure::new(code, text)) }
    }

    #[cold]
    pub fn on(mut self, communicator: &Ref<Communicator>) -> Failure {
        if let Cause::Call { comm, .. } = &mut *self.0 {
            *comm = Some(communicator.clone());
        }
        self
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Failure {
        Failure(Box::new(Cause::Job(error)))
    }
}

/// A report of `cause` on this rank, at the place of the current call.
pub fn report(call: Option<&str>, cause: impl Display) -> Box<Report> {
    let mut report = Report::new(cause);
    report.operation = call.map(str::to_owned);
    report.site = call.and(CALL_SITE.get()).map(ToString::to_string);
    report.rank = launched().ok().map(|(rank, _)| rank);
    report.host = communicators::world_team().ok().map(|team| team.host_name().to_owned());
    report
}

pub fn end_job(call: &str, cause: impl Display) -> ! {
    exit_with(&Error::Invalid(report(Some(call), cause)), 1)
}
