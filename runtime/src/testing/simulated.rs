//! A test's job on a simulated network, within the test's own thread.

use std::collections::BTreeMap;
use std::time::Duration;

use superstep_routing::Link;

use crate::common::setup;
use crate::executor::own_runtime::run_on_own_runtime;
use crate::job::Alone;
use crate::job::simulation::Simulation;
use crate::raw::control;
use crate::transport::sim::Description;
use crate::{Bsp, Result};

const SEED: &str = "BSP_SEED";

/// No transfer slows another, which keeps the cost of a message constant at any number of ranks.
const JITTERED: Link = Link { bandwidth: 1.25e9, latency: 2.5e-6, shared: false };

/// Runs `program` as `ranks` simulated ranks, and returns their values by rank or the job's error.
///
/// Messages are delayed at random, so that those on different connections overtake one another. The
/// delays follow from a seed: 0, or the variable `BSP_SEED`, which is a number or `random`. A run
/// that fails prints its seed, and the same seed gives the same run. [`Simulated`] has the options.
///
/// ```
/// # use superstep_runtime::testing;
/// let received = testing::simulated(100, async |bsp| {
///     let inbox = bsp.register(vec![0usize]);
///     bsp.put(bsp.next(), inbox, 0, &[bsp.rank()]);
///     bsp.sync().await?;
///     Ok(bsp[inbox][0])
/// });
/// assert_eq!(received.unwrap()[..3], [99, 0, 1]);
/// ```
pub fn simulated<T>(ranks: usize, program: impl AsyncFn(&mut Bsp) -> Result<T>) -> Result<Vec<T>> {
    Simulated::new(ranks).run(program)
}

/// [`simulated`] with options.
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulated {
    ranks: usize,
    timeout: Duration,
    settings: BTreeMap<String, String>,
    hosts: Option<Vec<usize>>,
    seed: Option<u64>,
    switch: Option<Link>,
}

impl Simulated {
    /// A job of `ranks` ranks, each on a host of its own.
    pub fn new(ranks: usize) -> Simulated {
        let (timeout, settings) = (Duration::from_secs(300), BTreeMap::new());
        Simulated { ranks, timeout, settings, hosts: None, seed: None, switch: None }
    }

    /// Ends the job with [`Error::Timeout`](crate::Error::Timeout) after `limit` of real time, instead of five minutes.
    pub fn timeout(mut self, limit: Duration) -> Simulated {
        self.timeout = limit;
        self
    }

    /// Gives the job a `BSP_*` setting, as that variable would to `bsprun`.
    pub fn setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Simulated {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Puts rank `r` on the host `host{hosts[r]}`.
    pub fn hosts(mut self, hosts: &[usize]) -> Simulated {
        self.hosts = Some(hosts.to_vec());
        self
    }

    /// Draws the delays from `seed`, whatever `BSP_SEED` says.
    pub fn seed(mut self, seed: u64) -> Simulated {
        self.seed = Some(seed);
        self
    }

    /// Gives each host a full-duplex link to one switch, as `-platform switch:…` does. A message
    /// crosses two links. Times are then exact, unless there is a [`seed`](Simulated::seed) too.
    pub fn switch(mut self, bytes_per_second: f64, latency: Duration) -> Simulated {
        let latency = latency.as_secs_f64();
        self.switch = Some(Link { bandwidth: bytes_per_second, latency, shared: true });
        self
    }

    /// Runs the job, as [`simulated`] does.
    pub fn run<T>(&self, program: impl AsyncFn(&mut Bsp) -> Result<T>) -> Result<Vec<T>> {
        let seed = match (self.seed, self.switch) {
            (None, None) => Some(seed_from_environment()?),
            (seed, _) => seed,
        };
        let mut settings = control::settings();
        settings.extend(self.settings.clone());
        let alone = Alone::new(&settings)?;
        let simulation = Simulation::new(self.describe()?, settings, seed, Some(alone));
        let outcome =
            run_on_own_runtime(simulation.run(&program, Some(self.timeout))).map_err(setup)?;
        // The test may yet fail on the values, and then needs the seed unless it is the default.
        match (seed, self.seed) {
            (Some(seed), None) if seed != 0 || outcome.is_err() => {
                eprintln!("{} simulated ranks: replay with {SEED}={seed}", self.ranks);
            }
            (_, Some(seed)) if outcome.is_err() => {
                eprintln!("{} simulated ranks: replay with .seed({seed})", self.ranks);
            }
            _ => {}
        }
        outcome
    }

    fn describe(&self) -> Result<Description> {
        let labels = self.hosts.clone().unwrap_or_else(|| (0..self.ranks).collect());
        let link = self.switch.unwrap_or(JITTERED);
        if self.ranks == 0 {
            return Err(setup("a job needs at least one rank"));
        }
        if labels.len() != self.ranks {
            let (given, ranks) = (labels.len(), self.ranks);
            return Err(setup(format!("hosts are given for {given} ranks, but there are {ranks}")));
        }
        if !(link.bandwidth.is_finite() && link.bandwidth > 0.0) {
            return Err(setup(format!("a link cannot carry {} bytes a second", link.bandwidth)));
        }
        Ok(Description::switch(&labels, link))
    }
}

fn seed_from_environment() -> Result<u64> {
    match std::env::var(SEED).unwrap_or_default().trim() {
        "" => Ok(0),
        "random" => getrandom::u64().map_err(setup),
        text => {
            text.parse().map_err(|_| setup(format!("{SEED} is {text:?}, not a number or `random`")))
        }
    }
}
