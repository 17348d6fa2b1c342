//! One call of a collective: its number and its private tag space.

use std::ops::Deref;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::comm::Comm;
use crate::common::Site;
use crate::protocol::calls::CallRecord;
use crate::protocol::matching::Channel;
use crate::{Result, Signature};

/// A collective in progress, from [`Comm::begin`]. It is a [`Comm`] whose tags are its own.
///
/// Dropped before [`finish`](Call::finish), it poisons its team.
#[must_use = "a call that is not finished poisons its team"]
pub struct Call {
    comm: Comm,
}

impl Comm {
    /// Begins a collective of your own. All ranks of the team must begin their collectives and
    /// syncs in the same order; after that, any number may be in progress.
    #[track_caller]
    pub fn begin(&self, signature: Signature) -> Call {
        if self.call.is_some() || self.is_subset {
            return self.duplicate().begin(signature);
        }
        self.begin_at(signature, self.team.rank.site(Location::caller()))
    }

    /// For a team that is neither a call nor a part of one.
    #[inline(always)]
    pub(crate) fn begin_at(&self, signature: Signature, site: Option<Site>) -> Call {
        let team = &self.team;
        let origin = team.origin.clone().filter(|origin| !origin.is_over.load(Relaxed));
        let superstep = team.supersteps.load(Relaxed);
        let hash = signature.hash(origin.as_ref().map_or(0, |origin| origin.hash));
        let make = || {
            let (serial, history) = team.add_call(hash);
            CallRecord {
                channel: Channel { team: team.id, call: serial as u32 },
                serial,
                history,
                signature,
                hash,
                site,
                superstep,
                superstep_after: superstep.into(),
                origin,
                is_over: false.into(),
                has_published_ahead: false.into(),
                has_diverted: false.into(),
                has_short_lead: false.into(),
                has_lasting_loans: false.into(),
                child_teams: Default::default(),
            }
        };
        let record = team.rank.with_engine(|engine| engine.begin_call(make));
        // A call that serves another is part of that one.
        if let Some(observer) = team.rank.observer().filter(|_| record.origin.is_none()) {
            observer.begin_call(&record, self.size);
        }
        let call = Some(record);
        Call { comm: Comm { team: team.clone(), members: self.members.clone(), call, ..*self } }
    }

    /// The call that this handle serves.
    #[inline]
    pub(super) fn record(&self) -> &Arc<CallRecord> {
        self.call.as_ref().expect("this must be done within a call")
    }
}

/// Lets the later sends of `call` stay pending until their receivers have pulled them, so that this
/// rank can do other work meanwhile. No receive of the call may wait for such a send to end.
///
/// If such a send is leaked and its bytes change, its receiver may get the new ones.
///
/// # Panics
/// If `call` is not a [`Call`].
#[inline]
pub fn allow_lasting_loans(call: &Comm) {
    call.record().has_lasting_loans.store(true, Relaxed);
}

impl Call {
    /// Ends the call and passes `result` on. An error poisons the team, whose other ranks may be
    /// anywhere in the call.
    #[inline]
    pub fn finish<T>(self, result: Result<T>) -> Result<T> {
        let record = self.record();
        if let Err(error) = &result {
            self.give_up(|| format!("{record} failed: {}", error.report().cause));
        }
        record.superstep_after.store(self.team.supersteps.load(Relaxed), Relaxed);
        record.is_over.store(true, Relaxed);
        result
    }

    #[cold]
    fn give_up(&self, why: impl FnOnce() -> String) {
        self.team.poison(why);
        self.abandon_publications();
    }
}

impl Deref for Call {
    type Target = Comm;

    #[inline]
    fn deref(&self) -> &Comm {
        &self.comm
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        let record = self.record();
        if let Some(observer) = self.team.rank.observer().filter(|_| record.origin.is_none()) {
            observer.end_call(record);
        }
        if !record.is_over.load(Relaxed) {
            record.is_over.store(true, Relaxed);
            self.give_up(|| format!("{record} was dropped before it ended"));
        }
    }
}
