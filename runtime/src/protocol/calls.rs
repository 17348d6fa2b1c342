//! The collectives that this rank has called, against which other ranks' frames are checked.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Acquire, fence};
use std::sync::{Arc, Mutex, OnceLock};

use super::matching::Channel;
use super::signature::Signature;
use crate::common::copy::prepare_write_all;
use crate::common::digest::Digest;
use crate::common::quick_map::QuickMap;
use crate::common::{Site, lock};

/// How many calls are remembered. A stray frame for an older one is found when the job finishes.
const REMEMBERED: usize = 256;

/// One call of a collective on this rank.
pub(crate) struct CallRecord {
    pub(crate) channel: Channel,
    /// Its number in the team, which unlike the channel's never wraps round.
    pub(crate) serial: u64,
    /// A checksum of the hashes of the team's calls, up to this one.
    pub(crate) history: u32,
    pub(crate) signature: Signature,
    /// Of the signature, and of those of the calls that this one is nested in.
    pub(crate) hash: u64,
    pub(crate) site: Option<Site>,
    /// How many supersteps its team had ended when it began, and when it finished.
    pub(crate) superstep: u64,
    pub(crate) superstep_after: AtomicU64,
    /// The outermost call that this one serves.
    pub(crate) origin: Option<Arc<CallRecord>>,
    pub(crate) is_over: AtomicBool,
    /// Its publication with tag 0 has been made ahead of the algorithm that would make it.
    pub(crate) has_published_ahead: AtomicBool,
    /// One of its publications has gone as messages.
    pub(crate) has_diverted: AtomicBool,
    /// It has few long publications unread at a time.
    pub(crate) has_short_lead: AtomicBool,
    /// Its receivers may pull its messages while their sends are pending.
    pub(crate) has_lasting_loans: AtomicBool,
    pub(crate) child_teams: ChildTeams,
}

impl CallRecord {
    /// The call that the program made.
    pub(crate) fn outermost(&self) -> &CallRecord {
        self.origin.as_deref().unwrap_or(self)
    }

    /// Equal for calls with the same description; never 0.
    #[inline]
    pub(super) fn description_key(&self) -> u64 {
        let site = self.outermost().site.map_or(0, |site| std::ptr::from_ref(site).addr());
        Digest::of(self.hash).number(site as u64).value() | 1
    }
}

impl fmt::Display for CallRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outermost = self.outermost();
        f.write_str(outermost.signature.operation)?;
        outermost.signature.fmt_arguments(f)?;
        outermost.site.map_or(Ok(()), |site| write!(f, " at {site}"))
    }
}

/// The last barrier of a team. Where the program has not called it but has returned, it has no site.
pub(crate) const FINISH: &str = "finish";

/// Says that `rank` has made the call with this description.
pub(crate) fn called(rank: usize, call: &str) -> String {
    match call {
        FINISH => format!("rank {rank}'s program returned"),
        _ => format!("rank {rank} called {call}"),
    }
}

/// Counts the teams made from a team or a call. Each set of members has a count of its own, since
/// only those members know that a team was made.
#[derive(Default)]
pub(crate) struct ChildTeams(OnceLock<Box<Mutex<QuickMap<u64, u64>>>>);

impl ChildTeams {
    /// The number of the next team whose members have this digest.
    pub(crate) fn next(&self, members: u64) -> u64 {
        let mut counts = lock(self.0.get_or_init(Box::default));
        let count = counts.entry(members).or_default();
        *count += 1;
        *count
    }
}

/// Another rank's call, as its frames describe it.
pub(crate) struct RemoteCall {
    pub(crate) hash: u64,
    pub(crate) text: String,
}

/// The latest calls, in a circle.
pub(crate) struct CallHistory {
    records: Box<[Option<Arc<CallRecord>>; REMEMBERED]>,
    /// The place of the oldest.
    next: usize,
}

impl Default for CallHistory {
    fn default() -> CallHistory {
        CallHistory { records: Box::new([const { None }; REMEMBERED]), next: 0 }
    }
}

impl CallHistory {
    /// The oldest record gives its allocation to the new one, unless it is still in use.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(super) fn record(&mut self, make: impl FnOnce() -> CallRecord) -> Arc<CallRecord> {
        let index = self.next % REMEMBERED;
        self.next = self.next.wrapping_add(1);
        // The circle is larger than the first-level cache.
        if let Some(next) = &self.records[self.next % REMEMBERED] {
            prepare_write_all(&**next);
        }
        let place = &mut self.records[index];
        match place {
            Some(unused) if Arc::strong_count(unused) == 1 => {
                fence(Acquire);
                // SAFETY: this is the only reference, since records have no weak ones.
                // `Arc::get_mut` would rule those out with a slow atomic operation.
                unsafe { *Arc::as_ptr(unused).cast_mut() = make() };
            }
            _ => *place = Some(Arc::new(make())),
        }
        place.clone().expect("it has just been written")
    }

    pub(super) fn find(&self, channel: Channel) -> Option<&Arc<CallRecord>> {
        let mut of_team = self.recent().filter(|call| call.channel.team == channel.team);
        of_team
            .find(|call| call.channel.call <= channel.call)
            .filter(|call| call.channel == channel)
    }

    /// The remembered calls, newest first.
    pub(crate) fn recent(&self) -> impl Iterator<Item = &Arc<CallRecord>> {
        let (newer, older) = self.records.split_at(self.next % REMEMBERED);
        older.iter().chain(newer).rev().map_while(Option::as_ref)
    }
}
