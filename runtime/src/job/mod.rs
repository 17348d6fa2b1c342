//! Joining a job. Without a launcher, that is a job of one rank.

use std::sync::Arc;

use crate::rank::Rank;
use crate::roster::{Host, Roster};
use crate::seam::{BoxFuture, Supervisor};
use crate::{Error, Result};

struct Alone;

impl Supervisor for Alone {
    fn report(&self, _: &Error) {}
    fn link_lost(&self, _: usize, _: &str) {}
    fn emit(&self, _: &str, _: Vec<u8>) {}
    fn leave(&self) -> BoxFuture<Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

pub(crate) fn join() -> Result<Arc<Rank>> {
    let roster = Roster {
        host_of: vec![0],
        hosts: vec![Host { name: "localhost".into(), kernel: 0, cores: 1 }],
        ..Roster::default()
    };
    Ok(Rank::over_tcp(0, Arc::new(roster), Box::new(|_| {}), Arc::new(Alone))?.0)
}
