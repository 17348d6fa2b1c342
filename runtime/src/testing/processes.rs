//! A test's job on real processes, which are copies of the test itself.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::parent::{self, RESULT_TOPIC};
use super::replay::{self, CallRole};
use crate::common::roster::{Host, Roster};
use crate::common::setup;
use crate::raw::control;
use crate::value::{self, ValueError};
use crate::{Bsp, Error, Result, job};

/// Runs `program` on `ranks` real processes, and returns their values by rank or the job's error.
///
/// Each process runs the calling test from its start, so the code before this call runs in every
/// rank and must do the same each time. Earlier calls in the test return their results again at
/// once, which lets a test call this in a loop. [`Processes`] has the options.
///
/// ```
/// # use superstep_runtime::testing;
/// let received = testing::processes(3, async |bsp| {
///     let inbox = bsp.register(vec![0usize]);
///     bsp.put(bsp.next(), inbox, 0, &[bsp.rank()]);
///     bsp.sync().await?;
///     Ok(bsp[inbox][0])
/// });
/// assert_eq!(received, Ok(vec![2, 0, 1]));
/// ```
#[track_caller]
pub fn processes<T: Serialize + DeserializeOwned>(
    ranks: usize,
    program: impl AsyncFn(&mut Bsp) -> Result<T>,
) -> Result<Vec<T>> {
    Processes::new(ranks).run(program)
}

/// [`processes`] with options.
#[derive(Clone, Debug)]
#[must_use]
pub struct Processes {
    pub(super) ranks: usize,
    pub(super) timeout: Duration,
    pub(super) variables: Vec<(OsString, OsString)>,
    settings: BTreeMap<String, String>,
    hosts: Option<Vec<usize>>,
}

impl Processes {
    /// A job of `ranks` processes on this machine.
    pub fn new(ranks: usize) -> Processes {
        Processes {
            ranks,
            timeout: Duration::from_secs(60),
            variables: Vec::new(),
            settings: BTreeMap::new(),
            hosts: None,
        }
    }

    /// Ends the job with [`Error::Timeout`] after `limit`, instead of after a minute.
    pub fn timeout(mut self, limit: Duration) -> Processes {
        self.timeout = limit;
        self
    }

    /// Gives the job a `BSP_*` setting, as that variable would to `bsprun`.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Processes {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Sets an environment variable in every rank.
    pub fn variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Processes {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Has rank `r` believe that it is on the host `host{hosts[r]}`. Traffic stays on loopback.
    pub fn hosts(mut self, hosts: &[usize]) -> Processes {
        self.hosts = Some(hosts.to_vec());
        self
    }

    /// Runs the job, as [`processes`] does.
    #[track_caller]
    pub fn run<T: Serialize + DeserializeOwned>(
        &self,
        program: impl AsyncFn(&mut Bsp) -> Result<T>,
    ) -> Result<Vec<T>> {
        let site = Location::caller();
        let values = match replay::next_call(site)? {
            CallRole::Parent(history) => history.record(site, |history| parent::run(self, history)),
            CallRole::Replay(outcome) => outcome,
            CallRole::Rank => run_as_rank(program),
        };
        let decode = |bytes: &bytes::Bytes| value::decode(bytes).map_err(bad_result);
        values?.iter().map(decode).collect()
    }

    pub(super) fn roster(&self) -> Result<Roster> {
        let mut roster = Roster { settings: control::settings(), ..Roster::default() };
        roster.settings.extend(self.settings.clone());
        if self.ranks == 0 {
            return Err(setup("a job needs at least one rank"));
        }
        let names: Vec<String> = match &self.hosts {
            None => vec!["localhost".to_owned(); self.ranks],
            Some(hosts) if hosts.len() == self.ranks => {
                hosts.iter().map(|host| format!("host{host}")).collect()
            }
            Some(hosts) => {
                let (given, ranks) = (hosts.len(), self.ranks);
                return Err(setup(format!(
                    "hosts are given for {given} ranks, but there are {ranks}"
                )));
            }
        };
        for name in names {
            let known = roster.hosts.iter().position(|host| host.name == name);
            roster.host_of.push(known.unwrap_or(roster.hosts.len()));
            if known.is_none() {
                roster.hosts.push(Host { name, ..Host::default() });
            }
        }
        Ok(roster)
    }
}

fn run_as_rank<T: Serialize>(program: impl AsyncFn(&mut Bsp) -> Result<T>) -> ! {
    // The harness's main thread only waits for this one.
    if std::thread::current().name() != Some("main") {
        job::note_idle_thread();
    }
    let rank = job::join().unwrap_or_else(|error| {
        eprintln!("{error}");
        std::process::exit(1)
    });
    let supervisor = std::sync::Arc::downgrade(&rank.supervisor);
    let life = || {
        crate::job::start::run_as(rank, async |bsp| {
            let value = value::encode(&program(bsp).await?).map_err(bad_result)?;
            if let Some(supervisor) = supervisor.upgrade() {
                supervisor.emit(RESULT_TOPIC, value);
            }
            Ok(())
        })
    };
    // The harness must not see a panic, which `#[should_panic]` would take for success.
    let status =
        catch_unwind(AssertUnwindSafe(life)).map_or(job::PANIC_STATUS, |it| it.is_err().into());
    std::process::exit(status.into())
}

fn bad_result(error: ValueError) -> Error {
    setup(format!("in a rank's result, {error}"))
}
