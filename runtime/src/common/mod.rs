//! Plain values that every layer uses: errors, the roster, pacing, hashes, sorts and copies.

pub(crate) mod adaptive;
pub(crate) mod copy;
pub(crate) mod digest;
pub(crate) mod error;
pub(crate) mod pacing;
pub(crate) mod quick_map;
pub(crate) mod rank_list;
pub(crate) mod roster;
pub mod sorting;
pub(crate) mod span;
pub(crate) mod typed_slots;

use std::fmt::Display;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use self::error::{Error, Report};

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// A place in a program's source, as reports show it.
pub type Site = &'static (dyn Display + Sync);

/// Takes a lock even after a panic, which has failed the job already: the state is still needed
/// to report that and to unwind.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An [`Error::Setup`] that knows only its cause.
pub(crate) fn setup(cause: impl Display) -> Error {
    Error::Setup(Report::new(cause))
}

/// The places of the bits that are set.
#[inline]
pub(crate) fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        place
    })
}
