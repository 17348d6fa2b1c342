//! Running a future on a tokio runtime of its own, even from within another, as under `#[tokio::test]`.

use std::cell::RefCell;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::sys;

/// A future that yields leaves its waker with the outer runtime, which is blocked. So it is polled
/// again after this long.
const REPOLL: Duration = Duration::from_millis(1);

thread_local! {
    /// The wakers to call before the next poll. None unless an outer runtime is blocked.
    static REPOLLED: RefCell<Option<Vec<Waker>>> = const { RefCell::new(None) };
}

/// For an executor that is about to sleep: within another runtime, the wakers of its futures that
/// may have yielded to tokio are called after [`REPOLL`] at the latest.
pub(crate) fn repoll_if_nested<I: IntoIterator<Item = Waker>>(wakers: impl FnOnce() -> I) {
    REPOLLED.with_borrow_mut(|repolled| {
        if let Some(repolled) = repolled {
            repolled.extend(wakers());
        }
    });
}

pub(crate) fn run_on_own_runtime<F: Future>(future: F) -> io::Result<F::Output> {
    let runtime = sys::tokio_runtime()?;
    if Handle::try_current().is_err() {
        return Ok(runtime.block_on(future));
    }
    // Tokio does not nest, and the future need not be `Send`. So another thread serves its timers,
    // sockets and tasks.
    let (handle, (_running, ended)) = (runtime.handle().clone(), oneshot::channel::<()>());
    let builder = thread::Builder::new().name("bsp-tokio".into());
    sys::spawn_thread(builder, move || runtime.block_on(ended))?;
    let _entered = handle.enter();
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    let mut future = pin!(tokio::task::unconstrained(future));
    let _outer = Outer(REPOLLED.replace(Some(Vec::new())));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(output);
        }
        thread::park_timeout(REPOLL);
        REPOLLED.replace(Some(Vec::new())).into_iter().flatten().for_each(Waker::wake);
        // Those wakes unpark this thread, which would cut its next sleep short.
        thread::park_timeout(Duration::ZERO);
    }
}

/// Puts back the wakers of an enclosing call, after a panic too.
struct Outer(Option<Vec<Waker>>);

impl Drop for Outer {
    fn drop(&mut self) {
        REPOLLED.set(self.0.take());
    }
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Unparker>) {
        self.0.unpark();
    }
}
