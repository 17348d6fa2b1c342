//! Profiles: where each rank's time and bytes went.
//!
//! A rank's `recorder` turns the rank's events into compact `record`s, and emits them in small
//! pieces. Whoever launched the job hands the pieces to a `writer`.

mod machine;
mod open_calls;
mod record;
mod recorder;
pub(crate) mod writer;

use std::sync::Mutex;

use self::record::SliceKind;
use self::recorder::{Key, Opening, Recorder};
use crate::common::lock;
use crate::executor::observer::Observer;
use crate::protocol::calls::CallRecord;
use crate::{Comm, Error, Result};

/// The setting that names the file. Ranks record if it is not empty.
pub const PROFILE_SETTING: &str = "BSP_PROFILE";
/// Where a program that records by its own default has its profile written.
pub const DEFAULT_PROFILE: &str = "bsp-profile.json";
const TOPIC: &str = "profile";

/// Measures the machine and starts recording, if the job wants a profile. All of `team` call it.
pub(crate) async fn start_profile(team: &Comm) -> Result<()> {
    let rank = &team.team.rank;
    if rank.roster.settings.get(PROFILE_SETTING).is_none_or(String::is_empty) {
        return Ok(());
    }
    let machine = Box::pin(machine::measure(team)).await?;
    rank.observer.get_or_init(|| Box::new(Mutex::new(Recorder::new(team, machine))));
    Ok(())
}

fn key(call: &CallRecord) -> Key {
    Key::Call(call.channel.team, call.channel.call)
}

impl Observer for Mutex<Recorder> {
    fn begin_call(&self, call: &CallRecord, team_size: usize) {
        let (name, superstep) = (call.signature.operation, call.superstep);
        lock(self)
            .open(key(call), Opening { kind: SliceKind::Collective, name, team_size, superstep });
    }

    fn end_call(&self, call: &CallRecord) {
        lock(self).close(key(call));
    }

    fn begin_wait(&self, name: &'static str) -> u64 {
        lock(self).open_wait(name)
    }

    fn end_wait(&self, number: u64) {
        lock(self).close(Key::Wait(number));
    }

    fn message(&self, call: Option<&CallRecord>, peer: usize, sent: u64, received: u64) {
        lock(self).count_message(call.map(key), peer, sent, received);
    }

    fn superstep(&self, call: &CallRecord, payloads: &mut dyn Iterator<Item = (usize, u64, u64)>) {
        lock(self).count_superstep(key(call), payloads);
    }

    fn label(&self, label: &str) {
        lock(self).set_label(label);
    }

    fn stop(&self, failure: Option<&Error>) {
        lock(self).stop(failure);
    }
}
