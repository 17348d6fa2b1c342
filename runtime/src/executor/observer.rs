//! The events that a rank reports to a profiler. Without one, each costs a load.

use std::sync::Arc;

use super::rank::Rank;
use crate::Error;
use crate::protocol::calls::CallRecord;

/// Ranks are the job's, and a call is always one that the program made, never one nested in it.
pub(crate) trait Observer: Send + Sync {
    fn begin_call(&self, call: &CallRecord, team_size: usize);

    fn end_call(&self, call: &CallRecord);

    /// The program waits outside any collective. The number is for `end_wait`.
    fn begin_wait(&self, name: &'static str) -> u64;

    fn end_wait(&self, number: u64);

    /// Bytes have been sent to `peer`, or received from it.
    fn message(&self, call: Option<&CallRecord>, peer: usize, sent: u64, received: u64);

    /// `call` is a superstep. Its bytes are not those of its messages, but those of `payloads`: a
    /// rank, the bytes to it and the bytes from it. This may come more than once for a call.
    fn superstep(&self, call: &CallRecord, payloads: &mut dyn Iterator<Item = (usize, u64, u64)>);

    fn label(&self, label: &str);

    /// The rank has finished or failed.
    fn stop(&self, failure: Option<&Error>);
}

/// A wait of the program's outside any collective. It lasts until this is dropped.
pub(crate) struct ObservedWait(Arc<Rank>, u64);

impl ObservedWait {
    /// A task's waits are not the program's.
    #[inline]
    pub(crate) fn begin(rank: &Arc<Rank>, name: &'static str) -> Option<ObservedWait> {
        let observer = rank.observer().filter(|_| !super::tasks::is_in_task())?;
        Some(ObservedWait(rank.clone(), observer.begin_wait(name)))
    }
}

impl Drop for ObservedWait {
    fn drop(&mut self) {
        if let Some(observer) = self.0.observer() {
            observer.end_wait(self.1);
        }
    }
}
