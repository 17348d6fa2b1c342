//! A value that one task works out and any number of calls wait for.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Poll, Waker};

use superstep_runtime::{Comm, Result};

/// The task is spawned, so it goes on whichever of the calls that need it is polled.
pub(crate) struct Later<T>(Arc<Cell<T>>);

struct Cell<T> {
    value: OnceLock<Result<T>>,
    waiting: Mutex<Vec<Waker>>,
}

impl<T> Clone for Later<T> {
    fn clone(&self) -> Later<T> {
        Later(self.0.clone())
    }
}

impl<T: Clone + Send + Sync + 'static> Later<T> {
    pub fn known(value: T) -> Later<T> {
        Later(Arc::new(Cell { value: OnceLock::from(Ok(value)), waiting: Mutex::default() }))
    }

    pub fn spawn(comm: &Comm, work: impl Future<Output = Result<T>> + Send + 'static) -> Later<T> {
        let cell = Arc::new(Cell { value: OnceLock::new(), waiting: Mutex::default() });
        let later = Later(cell.clone());
        drop(comm.spawn(async move {
            let value = work.await;
            cell.value.get_or_init(|| value);
            let waiting = std::mem::take(&mut *cell.waiting.lock().unwrap());
            waiting.into_iter().for_each(Waker::wake);
        }));
        later
    }

    /// The value, if it is there and is no error.
    pub fn get(&self) -> Option<&T> {
        self.0.value.get()?.as_ref().ok()
    }

    pub async fn wait(&self, comm: &Comm) -> Result<T> {
        if let Some(value) = self.0.value.get() {
            return value.clone();
        }
        let cell = self.0.clone();
        let filled = poll_fn(move |context| {
            let mut waiting = cell.waiting.lock().unwrap();
            if let Some(value) = cell.value.get() {
                return Poll::Ready(value.clone());
            }
            if !waiting.iter().any(|waker| waker.will_wake(context.waker())) {
                waiting.push(context.waker().clone());
            }
            Poll::Pending
        });
        // Awaiting a request makes this a wait that the runtime sees, and drives the links for.
        comm.spawn(filled).await
    }
}

impl<T: Clone + Send + Sync + 'static> Later<Option<T>> {
    /// Nothing, if the work was never started.
    pub async fn wait_if_any(later: Option<&Self>, comm: &Comm) -> Result<Option<T>> {
        match later {
            Some(later) => later.wait(comm).await,
            None => Ok(None),
        }
    }
}
