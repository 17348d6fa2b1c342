//! Calls on arrays, made at once or in the background.

use std::pin::Pin;
use std::sync::Mutex;
use std::time::Duration;

use pyo3::prelude::*;
use superstep_runtime::{Comm, Result, raw};

use crate::arrays::Array;
use crate::errors::{exception, invalid};
use crate::job::enter;
use crate::lock;
use crate::messages::Envelope;
use crate::waiting::{wait_for, wait_until};

/// A receive has an envelope.
pub type Outcome = Result<Option<Envelope>>;

/// A call that has been made ready, with the arrays that it borrows.
pub struct Operation {
    /// It is dropped before the arrays.
    pub future: Pin<Box<dyn Future<Output = Outcome> + Send>>,
    pub arrays: Arrays,
}

#[derive(Default)]
pub struct Arrays {
    pub input: Option<Array>,
    pub outputs: Vec<Array>,
}

impl Operation {
    pub fn run(mut self, py: Python<'_>, team: &Comm) -> PyResult<Option<Envelope>> {
        let envelope = wait_until(py, team, None, &mut self.future)?.map_err(exception)?;
        self.arrays.outputs.iter().for_each(Array::write_back);
        Ok(envelope)
    }

    pub fn start(self, py: Python<'_>, team: &Comm) -> Request {
        release_dropped();
        let Operation { future, arrays } = self;
        // The arrays come back with the result, since only a thread with the GIL may drop them.
        let work = async move {
            let outcome = future.await;
            arrays.outputs.iter().filter(|_| outcome.is_ok()).for_each(Array::write_back);
            (outcome, arrays)
        };
        let pending = py.detach(|| team.spawn(work));
        Request { team: team.clone(), state: Mutex::new(State::Pending(pending)) }
    }
}

type Pending = superstep_runtime::Request<(Outcome, Arrays)>;

/// Those that the program has dropped before they ended.
static DROPPED: Mutex<Vec<Pending>> = Mutex::new(Vec::new());

/// Releases the arrays of dropped requests that have ended. It takes amortised constant time.
fn release_dropped() {
    let mut dropped = lock(&DROPPED);
    if !dropped.len().is_power_of_two() {
        return;
    }
    let mut ended = Vec::new();
    dropped
        .retain_mut(|request| raw::check_spawned(request, None).map(|it| ended.push(it)).is_none());
    // Releasing an array may run any Python code.
    drop(dropped);
}

/// A call that goes on while the program computes. Its arrays must be left alone until it has ended.
#[pyclass(frozen, module = "superstep")]
pub struct Request {
    team: Comm,
    state: Mutex<State>,
}

enum State {
    Pending(Pending),
    /// A thread waits for it.
    Taken,
    Ended(Outcome),
}

#[pymethods]
impl Request {
    /// Waits until the call has ended. A receive gives its envelope.
    ///
    /// After `timeout` seconds it raises `TimeoutError`, and can be called again.
    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<Option<Envelope>> {
        enter(py)?;
        let limit = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok());
        let state = std::mem::replace(&mut *lock(&self.state), State::Taken);
        let outcome = match state {
            State::Taken => return Err(invalid("another thread is waiting for this request")),
            State::Ended(outcome) => outcome,
            State::Pending(mut pending) => match wait_for(py, &self.team, limit, &mut pending) {
                Ok((outcome, _)) => outcome,
                Err(interruption) => {
                    let ended = raw::check_spawned(&mut pending, None);
                    *lock(&self.state) =
                        ended.map_or(State::Pending(pending), |it| State::Ended(it.0));
                    return Err(interruption);
                }
            },
        };
        *lock(&self.state) = State::Ended(outcome.clone());
        outcome.map_err(exception)
    }

    /// Whether `wait` would return at once.
    fn is_finished(&self, py: Python<'_>) -> PyResult<bool> {
        enter(py)?;
        py.detach(|| raw::poll_links(&self.team));
        let mut state = lock(&self.state);
        let State::Pending(pending) = &mut *state else {
            return Ok(matches!(*state, State::Ended(_)));
        };
        let Some((outcome, _arrays)) = raw::check_spawned(pending, None) else { return Ok(false) };
        *state = State::Ended(outcome);
        drop(state);
        Ok(true)
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let state = std::mem::replace(&mut *lock(&self.state), State::Taken);
        if let State::Pending(pending) = state {
            lock(&DROPPED).push(pending);
        }
    }
}
