//! One rank's place in the simulated world: its links, its clock and its supervisor.

use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use super::world::World;
use crate::Error;
use crate::Pacing;
use crate::Report;
use crate::Result;
use crate::common::BoxFuture;
use crate::common::lock;
use crate::common::roster::Roster;
use crate::executor::clock::Clock;
use crate::executor::supervisor::Supervisor;
use crate::transport::Event;
use crate::transport::Links;
use crate::transport::sim::network::NoRoute;

#[derive(Clone)]
pub(crate) struct Seat {
    pub(crate) rank: usize,
    pub(crate) world: Arc<Mutex<World>>,
    pub(crate) roster: Arc<Roster>,
    /// The supervisor of the real process, if it has one.
    pub(crate) launcher: Option<Arc<dyn Supervisor>>,
}

impl Seat {
    fn report_of(&self, cause: String) -> Box<Report> {
        let mut report = Report::new(cause);
        (report.rank, report.host) =
            (Some(self.rank), Some(self.roster.host(self.rank).name.clone()));
        report
    }

    fn sleep(&self, delay: u64) -> Sleep {
        Sleep { world: self.world.clone(), rank: self.rank, delay, alarm: None }
    }
}

impl Links for Seat {
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut world = lock(&self.world);
        world.note_work(self.rank, 0);
        match world.network.write(self.rank, peer, bytes) {
            Ok(0) => Err(io::ErrorKind::WouldBlock.into()),
            Ok(taken) => Ok(taken),
            Err(NoRoute) => {
                let (from, to) = (&self.roster.host(self.rank).name, &self.roster.host(peer).name);
                let cause = format!("the platform has no route from {from} to {to}");
                world.fail(Error::Lost(self.report_of(cause)));
                Err(io::ErrorKind::HostUnreachable.into())
            }
        }
    }

    fn unsent(&self, peer: usize) -> u64 {
        lock(&self.world).network.unsent(self.rank, peer)
    }

    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let mut world = lock(&self.world);
        let read = world.network.read(peer, self.rank, into)?;
        world.note_work(self.rank, 0);
        Ok(read)
    }

    fn events(&mut self, into: &mut Vec<Event>) {
        lock(&self.world).network.events(self.rank, into);
    }

    /// A simulated link ends only with the job.
    fn close(&mut self, _: usize) {}

    fn pace(&mut self, pacing: &Pacing) {
        lock(&self.world).network.pace(self.rank, pacing.rate());
    }
}

impl Clock for Seat {
    fn now(&self) -> Duration {
        Duration::from_nanos(lock(&self.world).network.now())
    }

    fn compute(&self, duration: Duration) -> BoxFuture<()> {
        let delay = duration.as_nanos().try_into().unwrap_or(u64::MAX);
        lock(&self.world).note_work(self.rank, delay);
        Box::pin(self.sleep(delay))
    }

    fn give_way(&self) -> BoxFuture<()> {
        let delay = lock(&self.world).cost_of_polling(self.rank);
        Box::pin(self.sleep(delay))
    }
}

impl Supervisor for Seat {
    fn report(&self, error: &Error) {
        lock(&self.world).fail(error.clone());
    }

    fn link_lost(&self, peer: usize, cause: &str) {
        self.report(&Error::Lost(
            self.report_of(format!("the link to rank {peer} failed: {cause}")),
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
    alarm: Option<usize>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Sleep { world, rank, delay, alarm } = self.get_mut();
        lock(world).poll_alarm(alarm, *rank, *delay, cx.waker())
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some(alarm) = self.alarm {
            lock(&self.world).cancel_alarm(alarm);
        }
    }
}
