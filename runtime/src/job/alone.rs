//! The job of one rank that a program is when nobody launched it. It opens no socket.

use std::sync::Arc;

use super::{environment, process, system};
use crate::rank::Rank;
use crate::roster::Roster;
use crate::seam::{BoxFuture, Supervisor};
use crate::{Error, Result};

struct Alone;

impl Supervisor for Alone {
    /// The rank returns its own error, and there is nobody else to tell.
    fn report(&self, _: &Error) {}

    fn link_lost(&self, _: usize, _: &str) {}

    fn emit(&self, _: &str, _: Vec<u8>) {}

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
    Ok(Rank::over_tcp(0, Arc::new(roster), Box::new(|_| {}), Arc::new(Alone))?.0)
}
