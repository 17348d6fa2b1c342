//! A value that one task computes and any number of calls wait for.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Poll, Waker};

use superstep_runtime::{Comm, Result};

/// The task is spawned, so it makes progress no matter which of those calls is polled.
pub(crate) struct SharedTask<T>(Arc<TaskState<T>>);

struct TaskState<T> {
    value: OnceLock<Result<T>>,
    waiting: Mutex<Vec<Waker>>,
}

impl<T> Clone for SharedTask<T> {
    fn clone(&self) -> SharedTask<T> {
        SharedTask(self.0.clone())
    }
}

impl<T: Clone + Send + Sync + 'static> SharedTask<T> {
    pub fn known(value: T) -> SharedTask<T> {
        SharedTask(Arc::new(TaskState {
            value: OnceLock::from(Ok(value)),
            waiting: Mutex::default(),
        }))
    }

    pub fn spawn(
        comm: &Comm,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> SharedTask<T> {
        let state = Arc::new(TaskState { value: OnceLock::new(), waiting: Mutex::default() });
        let task = SharedTask(state.clone());
        drop(comm.spawn(async move {
            let value = work.await;
            state.value.get_or_init(|| value);
            let waiting = std::mem::take(&mut *state.waiting.lock().unwrap());
            for waker in waiting {
                waker.wake();
            }
        }));
        task
    }

    /// The value, if it is there and is no error.
    pub fn get(&self) -> Option<&T> {
        self.0.value.get()?.as_ref().ok()
    }

    pub async fn wait(&self, comm: &Comm) -> Result<T> {
        if let Some(value) = self.0.value.get() {
            return value.clone();
        }
        let state = self.0.clone();
        let filled = poll_fn(move |context| {
            let mut waiting = state.waiting.lock().unwrap();
            if let Some(value) = state.value.get() {
                return Poll::Ready(value.clone());
            }
            if !waiting.iter().any(|waker| waker.will_wake(context.waker())) {
                waiting.push(context.waker().clone());
            }
            Poll::Pending
        });
        // The runtime serves the links only while the caller awaits one of its own futures.
        comm.spawn(filled).await
    }
}

impl<T: Clone + Send + Sync + 'static> SharedTask<Option<T>> {
    /// Nothing, if the work was never started.
    pub async fn wait_if_any(task: Option<&Self>, comm: &Comm) -> Result<Option<T>> {
        match task {
            Some(task) => task.wait(comm).await,
            None => Ok(None),
        }
    }
}
