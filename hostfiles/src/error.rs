//! What is wrong with an input, and where.

use std::fmt;

/// The result of reading or placing.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A mistake in an input. It displays as `ORIGIN:LINE: cause`, or `ORIGIN: cause` when no one line is
/// to blame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{origin}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    origin: String,
    pub(crate) line: Option<usize>,
    cause: String,
}

impl Error {
    pub(crate) fn new(origin: &str, line: Option<usize>, cause: impl fmt::Display) -> Error {
        Error { origin: origin.to_owned(), line, cause: cause.to_string() }
    }
}

/// The user's text as a message shows it: quoted, escaped, and cut if it is long.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
