//! One call of a collective: its number, its signature and its private tag space.

use std::fmt;
use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::comm::Comm;
use crate::Result;
use crate::common::digest::Digest;
use crate::protocol::ledger::CallRecord;
use crate::protocol::matching::Channel;

/// What all ranks must pass alike to a collective. Every frame is checked against it, and a
/// difference ends the job with [`Error::Mismatch`](crate::Error::Mismatch).
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    pub(crate) operation: &'static str,
    root: Option<usize>,
    length: Option<usize>,
    element: Option<&'static str>,
    detail: u64,
}

impl Signature {
    /// The signature of the collective named `operation`.
    pub fn new(operation: &'static str) -> Signature {
        Signature { operation, root: None, length: None, element: None, detail: 0 }
    }

    /// Adds the root.
    #[must_use]
    pub fn root(self, root: usize) -> Signature {
        Signature { root: Some(root), ..self }
    }

    /// Adds the type and the number of the elements.
    #[must_use]
    pub fn elements<T>(self, length: usize) -> Signature {
        Signature { length: Some(length), ..self.element_type::<T>() }
    }

    /// Adds the type of the elements alone, for a call whose lengths may differ.
    #[must_use]
    pub fn element_type<T: ?Sized>(self) -> Signature {
        Signature { element: Some(std::any::type_name::<T>()), ..self }
    }

    /// Adds any other value on which the ranks must agree. It may be called more than once.
    #[must_use]
    pub fn detail(self, detail: u64) -> Signature {
        Signature { detail: Digest::of(self.detail).number(detail).value(), ..self }
    }

    fn hash(&self, outer: u64) -> u64 {
        let number = |value: Option<usize>| value.map_or(u64::MAX, |value| value as u64);
        let digest = Digest::of(outer).text(self.operation).text(self.element.unwrap_or(""));
        digest.number(number(self.root)).number(number(self.length)).number(self.detail).value()
    }

    pub(crate) fn fmt_arguments(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.length, self.element) {
            (Some(length), Some(element)) => write!(f, " of {length} × {element}")?,
            (None, Some(element)) => write!(f, " of {element}")?,
            _ => {}
        }
        self.root.map_or(Ok(()), |root| write!(f, " with root {root}"))
    }
}

/// A collective in progress, from [`Comm::begin`]. It is a [`Comm`] whose tags are its own.
///
/// Dropped before [`finish`](Call::finish), it poisons its team.
#[must_use = "a call that is not finished poisons its team"]
pub struct Call {
    comm: Comm,
    record: Arc<CallRecord>,
}

impl Comm {
    /// Begins a collective of your own. All ranks of the team must begin their collectives and
    /// syncs in the same order; after that, any number may be in progress.
    #[track_caller]
    pub fn begin(&self, signature: Signature) -> Call {
        if self.call.is_some() || self.is_subset {
            return self.duplicate().begin(signature);
        }
        let team = &self.team;
        let origin = team.origin.clone().filter(|origin| !origin.is_over.load(Relaxed));
        let record = Arc::new(CallRecord {
            channel: Channel { team: team.id, call: team.next_call() },
            signature,
            hash: signature.hash(origin.as_ref().map_or(0, |origin| origin.hash)),
            site: team.rank.site(Location::caller()),
            superstep: team.supersteps.load(Relaxed),
            origin,
            is_over: false.into(),
            offspring: Default::default(),
        });
        team.rank.profile.begin_call(&record, self.size);
        team.rank.engine().begin_call(record.clone());
        Call { comm: Comm { call: Some(record.clone()), ..self.clone() }, record }
    }
}

impl Call {
    /// Ends the call and passes `result` on. An error poisons the team, whose other ranks may be
    /// anywhere in the call.
    pub fn finish<T>(self, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            self.comm.team.poison(|| format!("{} failed: {}", self.record, error.report().cause));
        }
        self.record.is_over.store(true, Relaxed);
        result
    }
}

impl Deref for Call {
    type Target = Comm;

    fn deref(&self) -> &Comm {
        &self.comm
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.comm.team.rank.profile.end_call(&self.record);
        if !self.record.is_over.swap(true, Relaxed) {
            self.comm.team.poison(|| format!("{} was dropped before it ended", self.record));
        }
    }
}
