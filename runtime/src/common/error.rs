//! The one error type, and what it says about where a failure happened.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of a Superstep call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a job failed. Every variant holds a [`Report`] of the cause and the place.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A call was given a rank, an area, a range, a length or a setting that cannot be right.
    #[error("{0}")]
    Invalid(Box<Report>),
    /// Ranks disagree: on the collective that they call, its arguments, or their registrations.
    #[error("{0}")]
    Mismatch(Box<Report>),
    /// An earlier call on this team was dropped part-way or failed, so its ranks are out of step.
    #[error("{0}")]
    Poisoned(Box<Report>),
    /// A rank aborted or panicked.
    #[error("{0}")]
    Aborted(Box<Report>),
    /// Every rank waits, and nothing is in flight.
    #[error("{0}")]
    Deadlock(Box<Report>),
    /// A rank, a host, a connection or the launcher is gone, or cannot be reached.
    #[error("{0}")]
    Lost(Box<Report>),
    /// The job ran past its time limit.
    #[error("{0}")]
    Timeout(Box<Report>),
    /// The job could not be started or joined.
    #[error("{0}")]
    Setup(Box<Report>),
    /// The program's own failure, from [`Error::other`] or an I/O error.
    #[error("{0}")]
    Other(Box<Report>),
}

/// A failure's cause, and as much of its place as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// What went wrong.
    pub cause: String,
    /// The rank, in the whole job, where it went wrong.
    pub rank: Option<usize>,
    /// That rank's host.
    pub host: Option<String>,
    /// How many supersteps that rank's team had ended.
    pub superstep: Option<u64>,
    /// The call that failed, such as `put`.
    pub operation: Option<String>,
    /// Where the program made that call, as `file:line:column`.
    pub site: Option<String>,
}

impl Report {
    /// A report that knows only its cause.
    #[doc(hidden)]
    pub fn new(cause: impl fmt::Display) -> Box<Report> {
        Box::new(Report { cause: cause.to_string(), ..Report::default() })
    }
}

/// The superstep that a report of `operation` shows. MPI does not speak of supersteps.
pub(crate) fn shown_superstep(operation: &str, superstep: u64) -> Option<u64> {
    (!operation.starts_with("MPI_")).then_some(superstep)
}

macro_rules! report_of {
    ($error:expr) => {
        match $error {
            Error::Invalid(report)
            | Error::Mismatch(report)
            | Error::Poisoned(report)
            | Error::Aborted(report)
            | Error::Deadlock(report)
            | Error::Lost(report)
            | Error::Timeout(report)
            | Error::Setup(report)
            | Error::Other(report) => report,
        }
    };
}

impl Error {
    /// A failure of the program's own. Returned from [`run`](crate::run)'s closure, it ends the job.
    #[track_caller]
    pub fn other(cause: impl fmt::Display) -> Error {
        let mut report = Report::new(cause);
        report.site = Some(std::panic::Location::caller().to_string());
        Error::Other(report)
    }

    /// The cause and the place.
    pub fn report(&self) -> &Report {
        report_of!(self)
    }

    pub(crate) fn report_mut(&mut self) -> &mut Report {
        report_of!(self)
    }
}

impl From<std::io::Error> for Error {
    #[track_caller]
    fn from(error: std::io::Error) -> Error {
        Error::other(error)
    }
}

/// The same as `Display`, since this is what a `main` that returns the error prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt_line(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_line(f)
    }
}

impl Report {
    fn fmt_line(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair =
            |first: Option<String>, joint: &str, second: &Option<String>| match (first, second) {
                (Some(first), Some(second)) => Some(format!("{first} {joint} {second}")),
                (first, second) => first.or_else(|| second.clone()),
            };
        let place = [
            pair(self.rank.map(|rank| format!("rank {rank}")), "on", &self.host),
            self.superstep.map(|superstep| format!("superstep {superstep}")),
            pair(self.operation.clone(), "at", &self.site),
        ];
        let place: Vec<String> = place.into_iter().flatten().collect();
        if !place.is_empty() {
            write!(f, "{}: ", place.join(", "))?;
        }
        f.write_str(&self.cause)
    }
}
