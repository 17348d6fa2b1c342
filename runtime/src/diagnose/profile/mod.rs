//! Profiles: where each rank's time and bytes went.
//!
//! A rank's `recorder` turns what the runtime tells it into compact `record`s, and emits them in
//! small pieces. Whoever launched the job hands the pieces to a `writer`. Without a profile, each
//! hook is one load.

mod machine;
mod record;
mod recorder;
pub(crate) mod writer;

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::Comm;
use crate::Error;
use crate::Result;
use crate::common::BoxFuture;
use crate::common::lock;
use crate::executor::rank::Rank;
use crate::protocol::ledger::CallRecord;
use record::Kind;
use recorder::{Key, Opening, Recorder};

/// The setting that names the file. Ranks record if it is not empty.
pub const PROFILE_SETTING: &str = "BSP_PROFILE";
/// Where a program that records by its own default has its profile written.
pub const DEFAULT_PROFILE: &str = "bsp-profile.json";
const TOPIC: &str = "profile";

/// A rank's recorder, once it records.
#[derive(Default)]
pub(crate) struct Profile(OnceLock<Mutex<Recorder>>);

/// Measures the machine and starts recording, if the job wants a profile. All of `team` call it.
pub async fn start_profile(team: &Comm) -> Result<()> {
    let rank = &team.team.rank;
    if rank.roster.settings.get(PROFILE_SETTING).is_none_or(String::is_empty) {
        return Ok(());
    }
    let machine = Box::pin(machine::measure(team)).await?;
    let recorder = Recorder::new(team, machine, rank.speaks_c.load(Relaxed));
    rank.profile.0.get_or_init(|| Mutex::new(recorder));
    Ok(())
}

impl Comm {
    /// Names this rank's supersteps and collectives in a profile, from the next one on, each with
    /// the computation that leads up to it. An empty label removes the name, and a long one is cut
    /// to 200 bytes. Without a profile this does nothing.
    pub fn label(&self, label: &str) {
        if let Some(mut recorder) = self.team.rank.profile.recorder() {
            recorder.set_label(&label[..label.floor_char_boundary(200)]);
        }
    }

    /// A send or a receive is a wait of its own, unless it is part of a call.
    #[inline]
    pub(crate) fn profile_wait(&self, name: &'static str) -> Option<Wait> {
        if self.call.is_some() { None } else { Wait::begin(&self.team.rank, name) }
    }

    /// Counts a message that has been sent to, or received from, a rank of the job.
    #[inline]
    pub(crate) fn profile_message(&self, peer: usize, sent: usize, received: usize) {
        if let Some(mut recorder) = self.team.rank.profile.recorder() {
            let call = self.call.as_ref().map(|call| key(call.outermost()));
            recorder.count_message(call, peer, sent as u64, received as u64);
        }
    }

    /// Makes this call a superstep, whose bytes are not those of its messages, and adds those that
    /// `payloads` lists: a rank of the team, the bytes to it and the bytes from it.
    #[inline]
    pub(crate) fn profile_superstep<I: Iterator<Item = (usize, u64, u64)>>(
        &self,
        payloads: impl FnOnce() -> I,
    ) {
        if let Some(mut recorder) = self.team.rank.profile.recorder()
            && let Some(call) = self.call.as_ref().filter(|call| call.origin.is_none())
        {
            let payloads = payloads().map(|(rank, to, from)| (self.job_rank(rank), to, from));
            recorder.count_superstep(key(call), payloads);
        }
    }
}

fn key(call: &CallRecord) -> Key {
    Key::Call(call.channel.team, call.channel.call)
}

impl Profile {
    #[inline]
    fn recorder(&self) -> Option<MutexGuard<'_, Recorder>> {
        self.0.get().map(lock)
    }

    /// Calls that serve another are part of that one.
    #[inline]
    pub(crate) fn begin_call(&self, call: &CallRecord, team_size: usize) {
        if let Some(mut recorder) = self.recorder().filter(|_| call.origin.is_none()) {
            let (name, superstep) = (call.signature.operation, call.superstep);
            recorder
                .open(key(call), Opening { kind: Kind::Collective, name, team_size, superstep });
        }
    }

    #[inline]
    pub(crate) fn end_call(&self, call: &CallRecord) {
        if let Some(mut recorder) = self.recorder().filter(|_| call.origin.is_none()) {
            recorder.close(key(call));
        }
    }

    /// Emits all that is left, and records no more.
    pub(crate) fn stop(&self, failure: Option<&Error>) {
        if let Some(mut recorder) = self.recorder() {
            recorder.stop(failure);
        }
    }
}

/// A wait of the program's outside any collective. It lasts until this is dropped.
pub(crate) struct Wait(Arc<Rank>, Key);

impl Wait {
    #[inline]
    pub(crate) fn begin(rank: &Arc<Rank>, name: &'static str) -> Option<Wait> {
        let key = rank.profile.recorder()?.open_wait(name)?;
        Some(Wait(rank.clone(), key))
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        if let Some(mut recorder) = self.0.profile.recorder() {
            recorder.close(self.1);
        }
    }
}

/// Makes known that what `task` does happens beside the program, and does not hold it up.
pub(crate) fn beside_the_program(rank: &Arc<Rank>, mut task: BoxFuture<()>) -> BoxFuture<()> {
    if rank.profile.0.get().is_none() {
        return task;
    }
    let rank = Arc::downgrade(rank);
    Box::pin(poll_fn(move |cx| {
        let rank = rank.upgrade();
        let recorder = || rank.as_ref().and_then(|rank| rank.profile.recorder());
        recorder().into_iter().for_each(|mut recorder| recorder.enter_task());
        let polled = task.as_mut().poll(cx);
        recorder().into_iter().for_each(|mut recorder| recorder.leave_task());
        polled
    }))
}
