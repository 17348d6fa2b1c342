//! Waiting as a Python call should: without the GIL, and only until a signal's handler raises.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::{Either, select};
use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use superstep_runtime::{Comm, Result, raw};

use crate::errors::exception;

/// Taking the GIL may take milliseconds, so a busy wait looks for signals no more often than this.
const CHECK_INTERVAL: Duration = Duration::from_millis(40);

static WAITING_THREADS: AtomicUsize = AtomicUsize::new(0);
/// As of the latest look by a thread that waits.
static PYTHON_THREADS: AtomicUsize = AtomicUsize::new(1);

/// Whether no thread is left that could make a call. NumPy's own threads never do.
pub fn do_all_threads_wait() -> bool {
    let threads = PYTHON_THREADS.load(Relaxed);
    // A simulator believes this at once, so a thread that has just been woken must not count.
    WAITING_THREADS.load(Relaxed) >= threads && (threads <= 1 || !raw::simulation::is_on())
}

pub fn note_end_of_python() {
    PYTHON_THREADS.store(0, Relaxed);
}

fn count_threads(py: Python<'_>) -> PyResult<()> {
    static COUNT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let others: usize = COUNT.import(py, "_thread", "_count")?.call0()?.extract()?;
    PYTHON_THREADS.store(others + 1, Relaxed);
    Ok(())
}

#[inline]
pub fn wait<T: Send>(
    py: Python<'_>,
    team: &Comm,
    future: impl Future<Output = Result<T>> + Send,
) -> PyResult<T> {
    wait_until(py, team, None, future)?.map_err(exception)
}

/// A [`wait_until`] for at most `limit`, on a simulated clock too.
pub fn wait_for<T: Send>(
    py: Python<'_>,
    team: &Comm,
    limit: Option<Duration>,
    future: impl Future<Output = T> + Send + Unpin,
) -> PyResult<T> {
    match limit {
        Some(limit) if raw::simulation::is_on() => {
            match wait_until(py, team, None, select(future, pin!(team.compute(limit))))? {
                Either::Left((output, _)) => Ok(output),
                Either::Right(_) => Err(timeout()),
            }
        }
        _ => {
            wait_until(py, team, limit.and_then(|limit| Instant::now().checked_add(limit)), future)
        }
    }
}

fn timeout() -> PyErr {
    PyTimeoutError::new_err("the request is still under way")
}

pub fn wait_until<T: Send>(
    py: Python<'_>,
    team: &Comm,
    deadline: Option<Instant>,
    future: impl Future<Output = T> + Send,
) -> PyResult<T> {
    count_threads(py)?;
    let (mut future, mut held) = (pin!(future), None);
    let future = pin!(poll_fn(|cx| {
        // A waker that the runtime does not hold tells it that this wait may end by itself.
        held = deadline.map(|_| cx.waker().clone());
        future.as_mut().poll(cx)
    }));
    let raised = OnceLock::new();
    WAITING_THREADS.fetch_add(1, Relaxed);
    let output = py.detach(|| {
        let last_check = std::cell::Cell::new(None);
        raw::block_until(team, future, || {
            let now = Instant::now();
            if deadline.is_some_and(|deadline| now >= deadline) {
                return true;
            }
            let last = last_check.replace(last_check.get().or(Some(now)));
            if last.is_some_and(|last| now - last >= CHECK_INTERVAL) {
                last_check.set(Some(now));
                let checked =
                    Python::try_attach(|py| py.check_signals().and_then(|()| count_threads(py)));
                return checked
                    .and_then(Result::err)
                    .is_some_and(|error| raised.set(error).is_ok());
            }
            false
        })
    });
    WAITING_THREADS.fetch_sub(1, Relaxed);
    output.ok_or_else(|| raised.into_inner().unwrap_or_else(timeout))
}
