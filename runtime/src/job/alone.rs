//! The job of one rank that a program is when nobody launched it. It opens no socket.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::{environment, process, setup, system};
use crate::profile::writer::ProfileWriter;
use crate::rank::Rank;
use crate::roster::Roster;
use crate::seam::{BoxFuture, Supervisor};
use crate::{Error, Result, lock};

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
        lock(&self.0).accept(topic, &data).unwrap_or_else(|warning| process::complain(&warning));
    }

    fn leave(&self) -> BoxFuture<Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

pub(super) fn start() -> Result<Arc<Rank>> {
    let settings = process::preferences().defaults.into_iter().chain(environment::settings());
    let roster = Roster {
        host_of: vec![0],
        hosts: vec![system::this_host()],
        settings: settings.collect(),
        simulated: false,
    };
    let alone = Alone::new(&roster.settings)?;
    Ok(Rank::over_tcp(0, Arc::new(roster), Box::new(|_| {}), alone)?.0)
}
