//! The simulated network as one rank's transport.

use std::io::{self, IoSlice, IoSliceMut};
use std::sync::{Arc, Mutex};

use super::network::NoRoute;
use super::world::World;
use crate::common::lock;
use crate::common::roster::Roster;
use crate::transport::waiter::Doorbell;
use crate::transport::{Event, Transport};
use crate::{Error, Pacing};

pub(crate) struct SimTransport {
    pub(crate) rank: usize,
    pub(crate) world: Arc<Mutex<World>>,
    pub(crate) roster: Arc<Roster>,
}

pub(crate) fn no_route(roster: &Roster, rank: usize, peer: usize) -> Error {
    let (from, to) = (&roster.host(rank).name, &roster.host(peer).name);
    Error::Lost(roster.report(rank, format!("the platform has no route from {from} to {to}")))
}

impl Transport for SimTransport {
    fn write(&mut self, peer: usize, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut world = lock(&self.world);
        if world.holds_back(self.rank, peer) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        world.note_work(self.rank, 0);
        match world.network.write(self.rank, peer, bytes) {
            Ok(0) => Err(io::ErrorKind::WouldBlock.into()),
            Ok(taken) => Ok(taken),
            Err(NoRoute) => {
                world.fail(no_route(&self.roster, self.rank, peer));
                Err(io::ErrorKind::HostUnreachable.into())
            }
        }
    }

    fn unsent(&self, peer: usize) -> u64 {
        lock(&self.world).network.unsent(self.rank, peer)
    }

    fn round_trip_bytes(&self, peer: usize) -> usize {
        lock(&self.world).network.round_trip_bytes(self.rank, peer)
    }

    fn read(&mut self, peer: usize, into: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        let mut world = lock(&self.world);
        let read = world.network.read(peer, self.rank, into)?;
        world.note_work(self.rank, 0);
        Ok(read)
    }

    fn events(&mut self, into: &mut Vec<Event>) {
        lock(&self.world).events(self.rank, into);
    }

    fn has_unread(&self) -> bool {
        lock(&self.world).network.has_unread(self.rank)
    }

    /// The scheduler runs a rank when the clock brings it an event.
    fn doorbell(&self) -> Option<Doorbell> {
        None
    }

    /// A simulated link ends only with the job.
    fn close(&mut self, _: usize) {}

    fn pace(&mut self, pacing: &Pacing) {
        lock(&self.world).network.pace(self.rank, pacing.rate());
    }
}
