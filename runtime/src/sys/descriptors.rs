//! Making descriptors.

use std::io;

/// Runs `open`, which makes descriptors that the runtime keeps.
pub(crate) fn above_stdio<T>(open: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    open()
}
