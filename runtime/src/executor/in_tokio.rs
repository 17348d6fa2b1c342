//! Running a future as a task of tokio.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use tokio::runtime::Handle;

use super::driver::{Driver, Pause, Wakeup};
use super::own_runtime::repoll_if_nested;
use super::rank::Rank;
use crate::transport::waiter::TokioWaiter;

/// How long the driver may keep tokio from its timers and the program's other sockets.
const SLICE: Duration = Duration::from_millis(1);

/// Runs `future`. The driver spins only while tokio has no task that it would hold up.
pub(crate) async fn drive<F: Future>(rank: &Rank, future: F) -> io::Result<F::Output> {
    let (driver, mut future) = (Driver::new(rank, Arc::default()), pin!(future));
    let waiter = driver.reactor.waiter.for_tokio()?;
    let tokio = Handle::current().metrics();
    loop {
        match driver.advance(future.as_mut(), || tokio.num_alive_tasks() == 0, Some(SLICE)) {
            Pause::Done(output) => return Ok(output),
            Pause::Yield => tokio::task::yield_now().await,
            Pause::Idle => {
                // Another task may compute while this one sleeps.
                driver.reactor.is_serving.store(tokio.num_alive_tasks() == 0, Relaxed);
                sleep(&driver, &waiter).await?;
            }
        }
    }
}

async fn sleep(driver: &Driver<'_>, waiter: &TokioWaiter) -> io::Result<()> {
    let Driver { rank, reactor, signal, .. } = driver;
    let _asleep = reactor.fall_asleep(signal, true);
    let Some(_links) = rank.quiet_links() else { return Ok(()) };
    repoll_if_nested(|| driver.has_foreign_wakers().then(|| driver.waker.clone()));
    let woken = poll_fn(|cx| {
        let may_sleep =
            signal.prepare_sleep(Wakeup::Task(cx.waker().clone())) && !rank.tasks.any_ready();
        if may_sleep { waiter.poll(cx) } else { Poll::Ready(Ok(())) }
    });
    woken.await
}
