//! The runtime's own threads.

use std::io;
use std::thread::{Builder, JoinHandle};

/// Starts a thread of the runtime's own.
pub(crate) fn spawn_thread<T: Send + 'static>(
    builder: Builder,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    builder.spawn(body)
}
