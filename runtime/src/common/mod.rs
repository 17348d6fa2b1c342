//! Plain values that every layer uses: errors, the roster, pacing and hashes.

pub(crate) mod digest;
pub(crate) mod error;
pub(crate) mod pacing;
pub(crate) mod rank_list;
pub(crate) mod roster;

use std::fmt::Display;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::error::{Error, Report};

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Takes a lock even after a panic, which has failed the job already: the state is still needed
/// to report that and to unwind.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An [`Error::Setup`] that knows only its cause.
pub(crate) fn setup(cause: impl Display) -> Error {
    Error::Setup(Report::new(cause))
}
