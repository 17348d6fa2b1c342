//! The class `Bsp`: who is in a team, and how teams are made.

use std::sync::Mutex;
use std::time::Duration;

use pyo3::prelude::*;
use superstep_collectives::Collectives;
use superstep_runtime::Comm;
use superstep_runtime::raw::{self, Supersteps};

use crate::errors::{exception, invalid};
use crate::job::enter;
use crate::supersteps::State;
use crate::waiting::wait;

/// A team of ranks, with its supersteps, messages and collectives.
#[pyclass(frozen, module = "superstep")]
pub struct Bsp {
    pub team: Comm,
    /// For the arrays that follow an object, so that no receive from anyone takes them.
    pub bulk: Comm,
    /// `None` once it has finished.
    pub state: Mutex<Option<State>>,
}

impl Bsp {
    pub fn on(steps: Supersteps) -> Bsp {
        let team = Comm::clone(&steps);
        Bsp { bulk: team.duplicate(), team, state: Mutex::new(Some(State::new(steps))) }
    }
}

#[pymethods]
impl Bsp {
    /// This rank's number in the team.
    #[getter]
    fn rank(&self) -> usize {
        self.team.rank()
    }

    /// The number of ranks in the team.
    #[getter]
    fn size(&self) -> usize {
        self.team.size()
    }

    /// The rank after this one, in a ring.
    #[getter]
    fn next(&self) -> usize {
        self.team.next()
    }

    /// The rank before this one, in a ring.
    #[getter]
    fn previous(&self) -> usize {
        self.team.previous()
    }

    /// This rank's number among those of the team on its host.
    #[getter]
    fn local_rank(&self) -> usize {
        self.team.local_rank()
    }

    /// How many ranks of the team are on this rank's host.
    #[getter]
    fn local_size(&self) -> usize {
        self.team.local_size()
    }

    /// The name of this rank's host.
    #[getter]
    fn host_name(&self) -> &str {
        self.team.host_name()
    }

    /// The number of supersteps that have ended.
    #[getter]
    fn superstep(&self) -> u64 {
        raw::supersteps_ended(&self.team)
    }

    /// The seconds since this rank joined. On a simulated network, simulated seconds.
    fn time(&self) -> f64 {
        self.team.time()
    }

    /// On a simulated network, computes for so long. In a real job it does nothing.
    fn compute(&self, py: Python<'_>, seconds: f64) -> PyResult<()> {
        enter(py)?;
        let duration =
            Duration::try_from_secs_f64(seconds).map_err(|it| invalid(it.to_string()))?;
        let work = self.team.compute(duration);
        crate::waiting::wait_until(py, &self.team, None, work)
    }

    /// Names the calls that follow in a profile.
    fn label(&self, py: Python<'_>, label: &str) -> PyResult<()> {
        enter(py).map(|()| self.team.label(label))
    }

    /// Ends the whole job with `message`, and raises `Error`.
    fn abort(&self, py: Python<'_>, message: &str) -> PyResult<()> {
        enter(py)?;
        Err(exception(self.team.abort(message)))
    }

    /// Gives a new team of the ranks that pass the same `colour`, numbered by `key` and then by rank.
    #[pyo3(signature = (colour, key = 0))]
    fn split(&self, py: Python<'_>, colour: i64, key: i64) -> PyResult<Bsp> {
        enter(py)?;
        let team = wait(py, &self.team, self.team.split(colour.cast_unsigned(), key))?;
        Ok(Bsp::on(raw::supersteps_of(team)))
    }

    /// Gives a new team of the same ranks. All ranks make their teams in the same order.
    fn duplicate(&self) -> Bsp {
        Bsp::on(Supersteps::new(&self.team))
    }

    /// Gives a new team of the ranks on this rank's host.
    fn local_team(&self) -> Bsp {
        Bsp::on(Supersteps::new(&self.team.local_team()))
    }

    /// The team of `ranks`, in that order, which only they make.
    fn _among(&self, ranks: Vec<usize>) -> PyResult<Bsp> {
        if !ranks.contains(&self.rank()) || ranks.iter().any(|&rank| rank >= self.size()) {
            return Err(invalid(format!("rank {} cannot make a team of {ranks:?}", self.rank())));
        }
        Ok(Bsp::on(Supersteps::new(&self.team.among(&ranks))))
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    fn __exit__(
        this: &Bound<'_, Self>,
        _kind: &Bound<'_, PyAny>,
        exception: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        this.py().import("superstep._life")?.call_method1("leave", (this, exception)).map(drop)
    }

    fn __repr__(&self) -> String {
        format!("<superstep.Bsp: rank {} of {}>", self.rank(), self.size())
    }
}
