//! Runs every rank until none can go on, then moves the clock, and so on to the end.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Duration;

use super::environment::SimEnvironment;
use super::framing::FRAMING;
use super::ready::{RankWaker, Ready};
use super::watchdog::{Watchdog, timeout};
use crate::common::roster::{Host, Roster};
use crate::common::{lock, setup};
use crate::diagnose::deadlock::diagnose;
use crate::diagnose::simulated::LatestTurn;
use crate::diagnose::status::Status;
use crate::executor::own_runtime::repoll_if_nested;
use crate::executor::panics;
use crate::executor::rank::Rank;
use crate::executor::stacks::{Stacks, Suspendable};
use crate::executor::supervisor::Supervisor;
use crate::job::start::execute;
use crate::transport::links::Links;
use crate::transport::sim::description::{Description, SimHost};
use crate::transport::sim::endpoint::SimTransport;
use crate::transport::sim::jitter::Jitter;
use crate::transport::sim::network::SimNetwork;
use crate::transport::sim::world::World;
use crate::{Bsp, Error, Result};

/// How many ranks are served between two turns for tokio, whose timers may end the simulation.
const SLICE: usize = 4096;

/// A job that is ready to run on a simulated network.
pub(crate) struct Simulation {
    world: Arc<Mutex<World>>,
    ready: Arc<Ready>,
    members: Vec<SimRank>,
    pub(crate) turn: Arc<LatestTurn>,
}

struct SimRank {
    rank: Arc<Rank>,
    waker: Arc<RankWaker>,
    /// Whether it is in the program's closure, and not before or past it.
    in_program: Cell<bool>,
}

impl Simulation {
    /// With a `seed`, arrivals are delayed and streams are cut at random.
    pub(crate) fn new(
        description: Description,
        settings: BTreeMap<String, String>,
        seed: Option<u64>,
        launcher: Option<Arc<dyn Supervisor>>,
    ) -> Simulation {
        let roster = Arc::new(roster(&description, settings));
        let network = SimNetwork::new(description, FRAMING, seed.map(Jitter::new));
        let world = Arc::new(Mutex::new(World::new(network, roster.size())));
        let ready = Arc::new(Ready::new(roster.size()));
        let member = |rank| {
            let (world, launcher) = (world.clone(), launcher.clone());
            let transport = SimTransport { rank, world: world.clone(), roster: roster.clone() };
            let links = Links::over(transport, rank, roster.size());
            let environment =
                Arc::new(SimEnvironment { rank, world, roster: roster.clone(), launcher });
            SimRank {
                rank: Rank::stepped(roster.clone(), links, environment.clone(), environment),
                waker: RankWaker::new(rank, ready.clone()),
                in_program: Cell::new(false),
            }
        };
        let members = (0..roster.size()).map(member).collect();
        Simulation { world, ready, members, turn: Arc::new(LatestTurn::new(roster)) }
    }

    /// Returns the value of each rank, or the job's first error. `limit` is in real time.
    pub(crate) async fn run<T>(
        &self,
        program: &impl AsyncFn(&mut Bsp) -> Result<T>,
        limit: Option<Duration>,
    ) -> Result<Vec<T>> {
        let stacks = Stacks::new();
        let ranks = self.members.iter().map(|member| member.rank.clone()).collect();
        let (turn, foreign_waits) = (self.turn.clone(), stacks.foreign_waits.clone());
        let _watched = Watchdog { ranks, turn, foreign_waits, limit }.start().map_err(setup)?;
        let values: Vec<Cell<Option<T>>> = self.members.iter().map(|_| Cell::new(None)).collect();
        let futures = self.members.iter().zip(&values).map(|(member, value)| {
            Some(Suspendable::new(&stacks, async move {
                let watched = async |bsp: &mut Bsp| {
                    member.in_program.set(true);
                    let outcome = program(bsp).await;
                    member.in_program.set(false);
                    outcome
                };
                match execute(member.rank.clone(), watched).await {
                    Ok(own) => value.set(Some(own)),
                    Err(error) => lock(&self.world).fail(error),
                }
            }))
        });
        let job = self.schedule(futures.collect());
        match limit {
            Some(limit) => tokio::time::timeout(limit, job).await.map_err(|_| timeout(limit))??,
            None => job.await?,
        }
        Ok(values.into_iter().filter_map(Cell::into_inner).collect())
    }

    async fn schedule(&self, mut futures: Vec<Option<Suspendable<'_>>>) -> Result<()> {
        let (mut running, mut served) = (futures.len(), 0);
        // The ranks that wait for something real, such as a file. That takes no simulated time.
        let mut outside = Vec::new();
        loop {
            while let Some(number) = self.ready.pop() {
                if futures[number].is_none() {
                    continue;
                }
                self.turn.set(number, lock(&self.world).network.now());
                outside.retain(|&other| other != number);
                if self.members[number].serve(&mut futures[number]).is_ready() {
                    running -= 1;
                } else if self.waits_outside(number) {
                    outside.push(number);
                }
                self.check(&mut futures)?;
                served += 1;
                if served % SLICE == 0 {
                    tokio::task::yield_now().await;
                }
            }
            if running == 0 {
                return Ok(());
            }
            if outside.is_empty() && self.step() {
                continue;
            }
            if outside.is_empty() {
                let deadlock = self.deadlock();
                lock(&self.world).fail(deadlock);
                self.check(&mut futures)?;
            }
            let waker = |&rank: &usize| Waker::from(self.members[rank].waker.clone());
            repoll_if_nested(|| outside.iter().map(waker));
            poll_fn(|cx| self.ready.poll_any(cx.waker())).await;
        }
    }

    fn step(&self) -> bool {
        lock(&self.world).step(|rank| self.ready.push(rank))
    }

    /// After a failure, lets every rank see it, so that each unwinds as it would in a real job.
    fn check(&self, futures: &mut [Option<Suspendable<'_>>]) -> Result<()> {
        let Some(failure) = lock(&self.world).failure.clone() else { return Ok(()) };
        for (member, slot) in self.members.iter().zip(futures) {
            member.rank.fail(failure.clone());
            _ = member.serve(slot);
        }
        Err(failure)
    }

    fn waits_outside(&self, number: usize) -> bool {
        let SimRank { rank, in_program, waker } = &self.members[number];
        in_program.get()
            && Arc::strong_count(waker) > 1
            && rank.engine().pending_count() == 0
            && !rank.tasks.any_unfinished()
            && !lock(&self.world).has_alarm(number)
    }

    fn deadlock(&self) -> Error {
        let status = |member: &SimRank| Status {
            has_finished: !member.in_program.get(),
            ..member.rank.full_status(&member.rank.engine())
        };
        diagnose(&self.members[0].rank.roster, &Vec::from_iter(self.members.iter().map(status)))
    }
}

impl SimRank {
    /// Lets the rank do all that it can at this instant. Ready once its future has ended.
    fn serve(&self, slot: &mut Option<Suspendable<'_>>) -> Poll<()> {
        let Some(future) = slot else { return Poll::Ready(()) };
        let waker = Waker::from(self.waker.clone());
        let served = catch_unwind(AssertUnwindSafe(|| {
            loop {
                match self.waker.take().then(|| future.poll(&waker)) {
                    Some(Ok(Poll::Ready(()))) => return Poll::Ready(()),
                    Some(Err(error)) => {
                        let cause = format_args!("cannot make a stack for it: {error}");
                        self.rank.raise(Error::Setup(self.rank.report(cause)));
                    }
                    Some(Ok(Poll::Pending)) | None => {}
                }
                // A rank that has woken itself is queued again, behind the others.
                if !self.rank.turn() {
                    return Poll::Pending;
                }
            }
        }));
        let progress = served.unwrap_or_else(|panic| {
            panics::raise(&self.rank, Some(&panic));
            Poll::Ready(())
        });
        progress.map(|()| *slot = None)
    }
}

/// Every rank counts as having a core: its waits keep no other from computing.
pub(super) fn roster(description: &Description, settings: BTreeMap<String, String>) -> Roster {
    let host = |(host, kernel): (&SimHost, u64)| Host {
        name: host.name.clone(),
        kernel,
        ..Host::default()
    };
    let mut hosts: Vec<Host> = description.hosts.iter().zip(0..).map(host).collect();
    description.host_of.iter().for_each(|&host| hosts[host].cores += 1);
    Roster { host_of: description.host_of.clone(), hosts, settings, simulated: true }
}
