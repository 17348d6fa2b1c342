//! The job of one rank that a program is when nobody launched it. It opens no socket.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Instant;

use super::environment;
use super::heartbeat::{HEARTBEAT, Sampler};
use super::process;
use crate::Error;
use crate::Result;
use crate::common::BoxFuture;
use crate::common::lock;
use crate::common::roster::Roster;
use crate::common::setup;
use crate::diagnose::deadlock::{Finding, Watch};
use crate::diagnose::profile::writer::ProfileWriter;
use crate::diagnose::status::Detail;
use crate::executor::rank::Rank;
use crate::executor::supervisor::Supervisor;
use crate::job::system;

/// The supervisor of ranks that have no launcher.
pub(crate) struct Alone(Mutex<ProfileWriter>);

impl Alone {
    pub(crate) fn new(settings: &BTreeMap<String, String>) -> Result<Arc<Alone>> {
        Ok(Arc::new(Alone(Mutex::new(ProfileWriter::new(settings).map_err(setup)?))))
    }
}

impl Supervisor for Alone {
    /// The rank returns its own error, and there is nobody else to tell.
    fn report(&self, _: &Error) {}

    fn link_lost(&self, _: usize, _: &str) {}

    fn emit(&self, topic: &str, data: Vec<u8>) {
        lock(&self.0).accept(topic, &data).unwrap_or_else(|warning| process::print_error(&warning));
    }

    fn leave(&self) -> BoxFuture<Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

pub(crate) fn start() -> Result<Arc<Rank>> {
    let settings = process::preferences().defaults.into_iter().chain(environment::settings());
    let roster = Roster {
        host_of: vec![0],
        hosts: vec![system::this_host()],
        settings: settings.collect(),
        simulated: false,
    };
    let alone = Alone::new(&roster.settings)?;
    let _reservation = crate::sys::StdioReservation::new();
    let (rank, _) = Rank::over_tcp(0, Arc::new(roster), Box::new(|_| {}), alone)?;
    let watched = Arc::downgrade(&rank);
    let started =
        crate::sys::spawn_thread(thread::Builder::new().name("bsp-control".into()), move || {
            watch(&watched)
        });
    started.map_err(|error| setup(format!("cannot start the control thread: {error}")))?;
    Ok(rank)
}

/// One rank can wait for itself. This ends when the rank is gone.
fn watch(rank: &Weak<Rank>) -> Option<()> {
    let (mut watch, mut sampler, started) = (Watch::default(), Sampler::new(), Instant::now());
    loop {
        thread::sleep(HEARTBEAT);
        let rank = rank.upgrade()?;
        process::exit_if_program_has_ended();
        match watch.observe(
            started.elapsed(),
            &rank.roster,
            &[sampler.status(&rank, Detail::Calls)],
        ) {
            Some(Finding::Deadlock(error)) => rank.fail(error),
            Some(Finding::Warning(text)) => process::print_error(&text),
            Some(Finding::Suspicion) | None => {}
        }
    }
}
