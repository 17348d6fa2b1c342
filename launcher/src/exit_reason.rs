//! Why `bsprun` ends with a status other than 0.

use std::fmt::Display;

/// An exit status, and what to tell the user.
#[derive(Debug)]
pub(crate) struct ExitReason {
    pub status: u8,
    /// Empty when there is nothing to say.
    pub message: String,
}

impl ExitReason {
    /// The command line or a host file cannot be right.
    pub fn usage(message: impl Display) -> ExitReason {
        ExitReason { status: 2, message: message.to_string() }
    }

    /// `--timeout` ran out.
    pub fn timed_out(message: impl Display) -> ExitReason {
        ExitReason { status: 124, message: message.to_string() }
    }

    /// A host cannot be started, or is lost.
    pub fn host(message: impl Display) -> ExitReason {
        ExitReason { status: 125, message: message.to_string() }
    }

    /// The job's output cannot be written. A closed pipe, as after `| head`, gets no message.
    pub fn unwritable(place: impl Display, error: &std::io::Error) -> ExitReason {
        match error.kind() {
            std::io::ErrorKind::BrokenPipe => ExitReason { status: 141, message: String::new() },
            _ => ExitReason { status: 1, message: format!("cannot write to {place}: {error}") },
        }
    }
}
