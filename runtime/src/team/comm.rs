//! The handle on a team: who is in it, and the errors made in its name.

use std::fmt::{self, Display};
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::shared::{Members, TeamState};
use crate::common::digest::Digest;
use crate::executor::blocking;
use crate::executor::rank::Rank;
use crate::protocol::calls::CallRecord;
use crate::protocol::matching::Channel;
use crate::{Error, Pacing, Report, Result};

/// A team of ranks, and the messages and collectives among them. Clones are the same team.
///
/// Ranks are numbered within the team, from 0. Messages from one rank to another that a receive
/// could both match are received in the order in which they were sent. A future does nothing until
/// it is first polled.
///
/// ```
/// # superstep_runtime::testing::simulated(4, async |bsp| {
/// // Each rank passes its number round the ring.
/// let team = bsp.comm();
/// team.send(team.next(), 0, &[team.rank()]).await?;
/// let message = team.recv(team.previous(), 0).await?;
/// assert_eq!(message.to_vec::<usize>()?, [team.previous()]);
/// # Ok(())
/// # }).unwrap();
/// ```
#[derive(Clone)]
pub struct Comm {
    pub(crate) team: Arc<TeamState>,
    /// `None` for the whole job in its own order.
    pub(crate) members: Option<Arc<Members>>,
    /// Whether others than `members` share the tag space.
    pub(crate) is_subset: bool,
    pub(crate) own_rank: usize,
    pub(crate) size: usize,
    pub(crate) call: Option<Arc<CallRecord>>,
}

impl Comm {
    /// The team of all ranks. A rank makes it once.
    pub(crate) fn world(rank: &Arc<Rank>) -> Comm {
        let team = TeamState::new(rank.clone(), 0, None);
        Comm {
            team,
            members: None,
            is_subset: false,
            own_rank: rank.number,
            size: rank.roster.size(),
            call: None,
        }
    }

    /// The team that `job_ranks` make under `key`.
    pub(crate) fn keyed(rank: &Arc<Rank>, job_ranks: &[usize], key: u64) -> Comm {
        let own_rank = job_ranks.iter().position(|&member| member == rank.number);
        let members = Members::new(job_ranks.into());
        let id = Digest::of(key).number(members.digest).value();
        Comm {
            team: TeamState::new(rank.clone(), id, None),
            members: Some(Arc::new(members)),
            is_subset: false,
            own_rank: own_rank.expect("a rank makes only teams that it is in"),
            size: job_ranks.len(),
            call: None,
        }
    }

    /// This rank's number in the team.
    #[inline]
    pub fn rank(&self) -> usize {
        self.own_rank
    }

    /// The number of ranks in the team.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The rank after this one, in a ring.
    #[inline]
    pub fn next(&self) -> usize {
        if self.own_rank + 1 == self.size { 0 } else { self.own_rank + 1 }
    }

    /// The rank before this one, in a ring.
    #[inline]
    pub fn previous(&self) -> usize {
        self.own_rank.checked_sub(1).unwrap_or(self.size - 1)
    }

    /// The name of this rank's host.
    pub fn host_name(&self) -> &str {
        let rank = &self.team.rank;
        &rank.roster.host(rank.number).name
    }

    /// The seconds since this rank joined the job. On a simulated network, simulated seconds.
    pub fn time(&self) -> f64 {
        self.team.rank.clock.read().as_secs_f64()
    }

    /// Declares that the program has computed for `duration`. A simulated rank's clock moves on by
    /// that much; in a real job this returns at once.
    pub fn compute(&self, duration: Duration) -> impl Future<Output = ()> + Send + use<> {
        self.team.rank.clock.compute(duration)
    }

    /// Runs `future` to its end on this thread, for code that cannot be `async`: a solver's callback,
    /// or any number of rayon's threads at once. It works within [`run`](crate::run) too.
    ///
    /// Await only Superstep's calls in it, since tokio does not run on this thread meanwhile. On a
    /// simulated network it must be called from the rank's own thread.
    ///
    /// ```
    /// # superstep_runtime::testing::simulated(3, async |team| {
    /// let from_left = |own: u64| {
    ///     let mut theirs = [0];
    ///     team.block_on(team.send(team.next(), 0, &[own]))?;
    ///     team.block_on(team.recv_into(team.previous(), 0, &mut theirs)).map(|()| theirs[0])
    /// };
    /// assert_eq!(from_left(team.rank() as u64)?, team.previous() as u64);
    /// # Ok(())
    /// # }).unwrap();
    /// ```
    #[inline]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        blocking::block_on(&self.team.rank, future.into_future())
    }

    /// This rank's pacing.
    pub fn pacing(&self) -> Pacing {
        self.team.rank.engine().pacing
    }

    /// Paces all that this rank sends from now on, in every team.
    pub fn set_pacing(&self, pacing: Pacing) {
        self.team.rank.engine().set_pacing(pacing);
    }

    /// Ends the whole job with `message`, and gives the error to return.
    #[track_caller]
    #[must_use = "the job has failed: return this error"]
    pub fn abort(&self, message: impl Display) -> Error {
        self.team.rank.raise(Error::Aborted(self.report("abort", Location::caller(), message)))
    }

    /// An [`Error::Invalid`] that names this rank and, on a [`Call`](crate::Call), that call.
    #[track_caller]
    pub fn invalid(&self, cause: impl Display) -> Error {
        let mut report = self.report("", Location::caller(), cause);
        report.operation.take_if(|_| self.call.is_none());
        Error::Invalid(report)
    }

    /// A new team of the same ranks, whose messages and collectives never meet this one's. It takes
    /// no communication, but all ranks must make their duplicates in the same order.
    #[must_use]
    pub fn duplicate(&self) -> Comm {
        let (parent, members) =
            (self.channel(), self.members.as_ref().map_or(0, |members| members.digest));
        let serial = self
            .call
            .as_ref()
            .map_or(&self.team.child_teams, |call| &call.child_teams)
            .next(members);
        let id = Digest::of(parent.team)
            .number(parent.call.into())
            .number(members)
            .number(serial)
            .value();
        let origin = self
            .call
            .as_ref()
            .map(|call| call.origin.as_ref().unwrap_or(call))
            .or(self.team.origin.as_ref());
        let team = TeamState::new(self.team.rank.clone(), id, origin.cloned());
        // A team that serves a call must fail with it: the other ranks may never make that call.
        if let (Some(_), Some(why)) = (&self.call, self.team.poison.get()) {
            team.poison.get_or_init(|| why.clone());
        }
        Comm { team, members: self.members.clone(), is_subset: false, call: None, ..*self }
    }

    /// The same tag space, seen by `ranks` alone and numbered in that order. This lets a collective
    /// run an algorithm on part of its team; its [`duplicate`](Comm::duplicate) is a team of its own.
    ///
    /// # Panics
    /// If `ranks` leaves out this rank or goes past the team.
    #[must_use]
    #[track_caller]
    pub fn among(&self, ranks: &[usize]) -> Comm {
        assert!(
            ranks.iter().all(|&rank| rank < self.size),
            "`among` was given a rank outside its team of {}",
            self.size
        );
        let own_rank = ranks
            .iter()
            .position(|&rank| rank == self.own_rank)
            .expect("`among` must be given the rank that calls it");
        let members = Members::new(ranks.iter().map(|&rank| self.job_rank(rank)).collect());
        Comm {
            members: Some(Arc::new(members)),
            is_subset: true,
            own_rank,
            size: ranks.len(),
            ..self.clone()
        }
    }

    #[inline]
    pub(crate) fn job_rank(&self, rank: usize) -> usize {
        self.members.as_ref().map_or(rank, |members| members.job_ranks[rank])
    }

    #[inline]
    pub(crate) fn team_rank(&self, job_rank: usize) -> Option<usize> {
        self.members.as_ref().map_or(Some(job_rank), |members| members.team_rank(job_rank))
    }

    #[inline]
    pub(crate) fn channel(&self) -> Channel {
        self.call.as_ref().map_or(Channel { team: self.team.id, call: 0 }, |call| call.channel)
    }

    /// A report of `cause` in `operation`, or in the collective that this handle serves.
    #[cold]
    pub(crate) fn report(
        &self,
        operation: &str,
        site: &'static Location<'static>,
        cause: impl Display,
    ) -> Box<Report> {
        let rank = &self.team.rank;
        match &self.call {
            Some(call) => rank.report_in(call, cause),
            None => rank.report_at(
                operation,
                rank.site(site),
                self.team.supersteps.load(Relaxed),
                cause,
            ),
        }
    }

    pub(crate) fn no_such_rank(&self, rank: usize) -> String {
        format!("there is no rank {rank}: the ranks are 0 to {}", self.size - 1)
    }

    #[inline]
    pub(crate) fn check_poison(
        &self,
        operation: &str,
        site: &'static Location<'static>,
    ) -> Result<()> {
        self.team.poison.get().map_or(Ok(()), |why| Err(self.poisoned(operation, site, why)))
    }

    #[cold]
    fn poisoned(&self, operation: &str, site: &'static Location<'static>, why: &str) -> Error {
        let failure = self.team.rank.engine().failure.clone();
        failure.unwrap_or_else(|| {
            Error::Poisoned(self.report(
                operation,
                site,
                format_args!("the team is poisoned, since {why}"),
            ))
        })
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm")
            .field("rank", &self.own_rank)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}
