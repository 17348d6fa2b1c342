//! The job of one rank that a program is when nobody launched it. It opens no socket.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Instant;

use super::heartbeat::{HEARTBEAT, Sampler};
use super::links::connect_rank;
use super::{environment, helpers, process};
use crate::common::roster::Roster;
use crate::common::{BoxFuture, lock, setup};
use crate::diagnose::deadlock::{Finding, Watch};
use crate::diagnose::profile::PROFILE_SETTING;
use crate::diagnose::profile::writer::ProfileWriter;
use crate::diagnose::status::Detail;
use crate::executor::rank::Rank;
use crate::executor::supervisor::Supervisor;
use crate::executor::warnings::Warnings;
use crate::job::protocol::Preferences;
use crate::job::{PANIC_STATUS, system};
use crate::{Error, Result, sys};

/// The supervisor of ranks that have no launcher.
pub(crate) struct Alone {
    profile: Mutex<ProfileWriter>,
    warnings: Warnings,
    /// A panic in a non-blocking call and its time, until the rank leaves with that error.
    unnoticed_panic: Mutex<Option<(Error, Instant)>>,
}

impl Alone {
    pub(crate) fn new(settings: &BTreeMap<String, String>) -> Result<Arc<Alone>> {
        let profile = Mutex::new(ProfileWriter::new(settings).map_err(setup)?);
        Ok(Arc::new(Alone {
            profile,
            warnings: Warnings::default(),
            unnoticed_panic: Mutex::default(),
        }))
    }
}

impl Supervisor for Alone {
    /// The rank returns its own error, and there is nobody else to tell.
    fn report(&self, _: &Error) {}

    fn report_panic(&self, error: &Error) {
        *lock(&self.unnoticed_panic) = Some((error.clone(), Instant::now()));
    }

    fn link_lost(&self, _: usize, _: &str) {}

    fn emit(&self, topic: &str, data: Vec<u8>) {
        if let Some(warning) = self.warnings.accept(topic, &data) {
            process::print_error(&format_args!("warning: {warning}"));
        } else if let Err(warning) = lock(&self.profile).accept(topic, &data) {
            process::print_error(&warning);
        }
    }

    fn leave(&self) -> BoxFuture<Result<()>> {
        *lock(&self.unnoticed_panic) = None;
        Box::pin(async { Ok(()) })
    }
}

pub(crate) fn start(preferences: Preferences) -> Result<Arc<Rank>> {
    let mut inherited = environment::settings();
    if helpers::is_helper() {
        // That file is being written by the job that has started this one.
        inherited.remove(PROFILE_SETTING);
    }
    // `collect` would compile a sort of its own.
    let mut settings = BTreeMap::new();
    settings.extend(preferences.defaults.into_iter().chain(inherited));
    let roster =
        Roster { host_of: vec![0], hosts: vec![system::this_host()], settings, simulated: false };
    let alone = Alone::new(&roster.settings)?;
    let (rank, _) = connect_rank(0, Arc::new(roster), None, Box::new(|_| {}), alone.clone())?;
    let (watched, builder) =
        (Arc::downgrade(&rank), thread::Builder::new().name("bsp-control".into()));
    sys::spawn_thread(builder, move || watch(&watched, &alone))
        .map_err(|error| setup(format!("cannot start the control thread: {error}")))?;
    Ok(rank)
}

/// Does for one rank what a coordinator does for a job. This ends when the rank is gone.
fn watch(rank: &Weak<Rank>, alone: &Alone) -> Option<()> {
    let (mut watch, mut sampler, started) = (Watch::default(), Sampler::new(), Instant::now());
    loop {
        thread::sleep(HEARTBEAT);
        let rank = rank.upgrade()?;
        process::exit_if_program_has_ended();
        let panic = lock(&alone.unnoticed_panic).clone();
        if let Some((error, _)) = panic.filter(|(_, time)| time.elapsed() >= process::GRACE) {
            process::terminate(&error, PANIC_STATUS);
        }
        let Some(status) = sampler.status(&rank, Detail::Calls) else { continue };
        match watch.observe(started.elapsed(), &rank.roster, &[status]) {
            Some(Finding::Deadlock(error)) => rank.fail(error),
            Some(Finding::Warning(text)) => process::print_error(&text),
            Some(Finding::Suspicion) | None => {}
        }
    }
}
