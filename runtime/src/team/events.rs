//! What a team tells its rank's profiler.

use super::comm::Comm;
use crate::executor::observer::ObservedWait;

impl Comm {
    /// Names this rank's supersteps and collectives in a profile, from the next one on, each with
    /// the computation that leads up to it. An empty label removes the name, and a long one is cut
    /// to 200 bytes. Without a profile this does nothing.
    pub fn label(&self, label: &str) {
        if let Some(observer) = self.team.rank.observer() {
            observer.label(&label[..label.floor_char_boundary(200)]);
        }
    }

    /// A send or a receive is a wait of its own, unless it is part of a call.
    #[inline]
    pub(crate) fn profile_wait(&self, name: &'static str) -> Option<ObservedWait> {
        if self.call.is_some() { None } else { ObservedWait::begin(&self.team.rank, name) }
    }

    /// Counts a message that has been sent to, or received from, a rank of the job.
    #[inline]
    pub(crate) fn profile_message(&self, peer: usize, sent: usize, received: usize) {
        if let Some(observer) = self.team.rank.observer() {
            let call = self.call.as_ref().map(|call| call.outermost());
            observer.message(call, peer, sent as u64, received as u64);
        }
    }

    /// Makes this call a superstep, whose bytes are not those of its messages, and adds those that
    /// `payloads` lists: a rank of the team, the bytes to it and the bytes from it.
    #[inline]
    pub(crate) fn profile_superstep<I: Iterator<Item = (usize, u64, u64)>>(
        &self,
        payloads: impl FnOnce() -> I,
    ) {
        if let Some(observer) = self.team.rank.observer()
            && let Some(call) = self.call.as_ref().filter(|call| call.origin.is_none())
        {
            let mut payloads = payloads().map(|(rank, to, from)| (self.job_rank(rank), to, from));
            observer.superstep(call, &mut payloads);
        }
    }
}
