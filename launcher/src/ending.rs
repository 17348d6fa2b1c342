//! Why `bsprun` ends with a status other than 0.

use std::fmt::Display;

/// An exit status, and what to tell the user.
#[derive(Debug)]
pub(crate) struct Ending {
    pub status: u8,
    /// Empty when there is nothing to say.
    pub message: String,
}

impl Ending {
    /// The command line or a host file cannot be right.
    pub fn usage(message: impl Display) -> Ending {
        Ending { status: 2, message: message.to_string() }
    }

    /// `--timeout` ran out.
    pub fn late(message: impl Display) -> Ending {
        Ending { status: 124, message: message.to_string() }
    }

    /// A host cannot be started, or is lost.
    pub fn host(message: impl Display) -> Ending {
        Ending { status: 125, message: message.to_string() }
    }

    /// The job's output cannot be written. A reader that has seen enough needs no explanation.
    pub fn unwritable(place: impl Display, error: &std::io::Error) -> Ending {
        match error.kind() {
            std::io::ErrorKind::BrokenPipe => Ending { status: 141, message: String::new() },
            _ => Ending { status: 1, message: format!("cannot write to {place}: {error}") },
        }
    }
}
