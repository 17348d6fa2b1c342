//! Brings a copy of a test to the call that it was started for.
//!
//! The parent appends the outcome of each call to a file in memory, which is its ranks' stdin. A
//! rank returns those outcomes in turn, and the first call beyond them is its own.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::panic::Location;
use std::rc::Rc;

use bytes::Bytes;

use crate::common::setup;
use crate::{Result, sys};

/// Set in a rank, to the site of the call that it is for.
pub(super) const CALL_SITE: &str = "SUPERSTEP_TEST_CALL";

/// Each rank's encoded value, or the job's error.
pub(super) type JobOutcome = Result<Vec<Bytes>>;

/// What this process does for one call.
pub(super) enum CallRole {
    Parent(History),
    Replay(JobOutcome),
    Rank,
}

/// Records of a native-endian 64-bit length, then a site and an outcome in postcard.
#[derive(Clone)]
pub(super) struct History(Rc<File>);

thread_local! {
    // The test harness gives every test a thread of its own.
    static HISTORY: RefCell<Option<History>> = const { RefCell::new(None) };
    static REPLAYED: RefCell<u64> = const { RefCell::new(0) };
}

pub(super) fn next_call(site: &Location<'_>) -> Result<CallRole> {
    let Ok(own_site) = std::env::var(CALL_SITE) else {
        return HISTORY.with_borrow_mut(|history| match history {
            Some(history) => Ok(CallRole::Parent(history.clone())),
            None => {
                let file = sys::memory_file("superstep-test").map_err(setup)?;
                Ok(CallRole::Parent(history.insert(History(Rc::new(file))).clone()))
            }
        });
    };
    let record =
        REPLAYED.with_borrow_mut(read_record).expect("a rank's stdin is its test's history");
    let (expected, part) = match record {
        Some((site, outcome)) => (site, CallRole::Replay(outcome)),
        None => (own_site, CallRole::Rank),
    };
    assert!(
        expected == site.to_string(),
        "the test called for processes at {expected}, but this copy of it does at {site}: \
         the code before such a call must do the same each time"
    );
    Ok(part)
}

fn read_record(offset: &mut u64) -> io::Result<Option<(String, JobOutcome)>> {
    let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let rest = file.metadata()?.len().saturating_sub(*offset);
    if rest == 0 {
        return Ok(None);
    }
    let mut length = [0; 8];
    file.read_exact_at(&mut length, *offset)?;
    let mut record = vec![0; u64::from_ne_bytes(length).min(rest) as usize];
    file.read_exact_at(&mut record, *offset + 8)?;
    *offset += 8 + record.len() as u64;
    postcard::from_bytes(&record).map(Some).map_err(io::Error::other)
}

impl History {
    /// Runs the call at `site`, and keeps its outcome for the ranks of later calls.
    pub(super) fn record(
        &self,
        site: &Location<'_>,
        call: impl FnOnce(ReplayInput<'_>) -> JobOutcome,
    ) -> JobOutcome {
        let site = site.to_string();
        let outcome = call(ReplayInput { history: &self.0, site: &site });
        let record = postcard::to_allocvec(&(site, &outcome)).map_err(setup)?;
        let mut file = &*self.0;
        file.write_all(&(record.len() as u64).to_ne_bytes()).map_err(setup)?;
        file.write_all(&record).map_err(setup)?;
        outcome
    }
}

/// What a rank is started with. The file's position is at its end, so a rank that reads its stdin
/// finds nothing.
#[derive(Clone, Copy)]
pub(super) struct ReplayInput<'a> {
    pub(super) history: &'a File,
    pub(super) site: &'a str,
}
