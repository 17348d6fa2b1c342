//! A simulated rank's clock and supervisor.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use crate::common::roster::Roster;
use crate::common::{BoxFuture, lock};
use crate::executor::clock::Clock;
use crate::executor::stacks::note_pending;
use crate::executor::supervisor::Supervisor;
use crate::transport::sim::world::{World, nanoseconds};
use crate::{Error, Result};

pub(crate) struct SimEnvironment {
    pub(crate) rank: usize,
    pub(crate) world: Arc<Mutex<World>>,
    pub(crate) roster: Arc<Roster>,
    /// The supervisor of the real process, if it has one.
    pub(crate) launcher: Option<Arc<dyn Supervisor>>,
}

impl SimEnvironment {
    fn sleep(&self, delay: u64, is_work: bool) -> Sleep {
        Sleep { world: self.world.clone(), rank: self.rank, delay, is_work, alarm: None }
    }
}

impl Clock for SimEnvironment {
    fn now(&self) -> Duration {
        Duration::from_nanos(lock(&self.world).time_of(self.rank))
    }

    fn read(&self) -> Duration {
        lock(&self.world).note_reading(self.rank);
        self.now()
    }

    fn compute(&self, duration: Duration) -> BoxFuture<()> {
        let delay = nanoseconds(duration);
        lock(&self.world).note_work(self.rank, delay);
        Box::pin(self.sleep(delay, true))
    }

    fn give_way(&self) -> BoxFuture<()> {
        let delay = lock(&self.world).cost_of_polling(self.rank);
        Box::pin(self.sleep(delay, false))
    }
}

impl Supervisor for SimEnvironment {
    fn report(&self, error: &Error) {
        lock(&self.world).fail(error.clone());
    }

    fn link_lost(&self, peer: usize, cause: &str) {
        self.report(&Error::Lost(
            self.roster.report(self.rank, format!("the link to rank {peer} failed: {cause}")),
        ));
    }

    fn emit(&self, topic: &str, data: Vec<u8>) {
        if let Some(launcher) = &self.launcher {
            launcher.emit(topic, data);
        }
    }

    fn leave(&self) -> BoxFuture<Result<()>> {
        let (world, rank) = (self.world.clone(), self.rank);
        Box::pin(poll_fn(move |cx| lock(&world).poll_leave(rank, cx.waker())))
    }
}

struct Sleep {
    world: Arc<Mutex<World>>,
    rank: usize,
    delay: u64,
    is_work: bool,
    alarm: Option<usize>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Sleep { world, rank, delay, is_work, alarm } = self.get_mut();
        let polled = lock(world).poll_alarm(alarm, *rank, *delay, *is_work, cx.waker());
        if polled.is_pending() && !note_pending(cx.waker()) {
            Poll::Pending
        } else {
            Poll::Ready(())
        }
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(alarm) = self.alarm {
            lock(&self.world).cancel_alarm(alarm);
        }
    }
}
