//! Between a team's calls and the engine's requests: arguments on the way in, and ranks and errors
//! on the way out.

use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use super::comm::Comm;
use super::transfer::Origin;
use crate::executor::{panics, tasks};
use crate::protocol::element::Element;
use crate::protocol::engine::Engine;
use crate::protocol::matching::{Address, Pattern};
use crate::protocol::request::{Purpose, RequestId};
use crate::protocol::sending::Outbound;
use crate::{Envelope, Error, Result};

impl Comm {
    /// Checks the arguments of a send, a receive or a probe, and turns the rank into the job's.
    #[inline(always)]
    pub(crate) fn pattern(
        &self,
        origin: Origin,
        peer: Option<usize>,
        tag: Option<u32>,
    ) -> Result<Pattern> {
        let Origin { name, site } = origin;
        self.check_poison(name, site)?;
        let peer = match peer {
            Some(peer) if peer >= self.size => {
                return Err(self.bad_peer(origin, Some(peer)));
            }
            None if self.is_subset => return Err(self.bad_peer(origin, None)),
            peer => peer.map(|peer| self.job_rank(peer)),
        };
        Ok(Pattern { channel: self.channel(), peer, tag })
    }

    #[cold]
    fn bad_peer(&self, origin: Origin, peer: Option<usize>) -> Error {
        let cause = match peer {
            Some(peer) => self.no_such_rank(peer),
            None => "a part of a team cannot receive from anyone".to_owned(),
        };
        Error::Invalid(self.report(origin.name, origin.site, cause))
    }

    #[inline]
    pub(crate) fn purpose(&self, origin: Origin, pattern: Pattern) -> Purpose {
        let rank = &self.team.rank;
        Purpose {
            pattern,
            call: self.call.clone(),
            name: origin.name,
            site: rank.site(origin.site),
            superstep: self.team.supersteps.load(Relaxed),
            since: rank.clock.rough_now(),
            is_background: tasks::is_in_task(),
        }
    }

    /// Starts a send to a rank that [`pattern`](Comm::pattern) has accepted.
    #[inline]
    pub(crate) fn start_send_in(
        &self,
        engine: &mut Engine,
        origin: Origin,
        (to, tag): (usize, u32),
        bytes: &[u8],
        (is_rendezvous, element): (bool, Element),
    ) -> Option<RequestId> {
        let to = Address { channel: self.channel(), peer: self.job_rank(to), tag };
        let message = Outbound { to, call: self.call.as_deref(), bytes, is_rendezvous, element };
        engine.start_send(message, || self.purpose(origin, to.into()))
    }

    /// Runs `work` under the rank's lock, unless the job has failed.
    #[inline(always)]
    pub(crate) fn with_engine<T>(&self, work: impl FnOnce(&mut Engine) -> T) -> Result<T> {
        self.team.rank.with_engine(
            #[inline(always)]
            |engine| match &engine.failure {
                Some(failure) => Err(failure.clone()),
                None => Ok(work(engine)),
            },
        )
    }

    /// The same for work that may have to wait.
    #[inline(always)]
    pub(crate) fn poll_engine<T>(
        &self,
        cx: &Context<'_>,
        poll: impl FnOnce(&mut Engine) -> Poll<T>,
    ) -> Poll<Result<T>> {
        let polled = self.with_engine(poll)?;
        if polled.is_pending() {
            self.team.rank.ensure_driver(cx.waker());
        }
        polled.map(Ok)
    }

    /// What has arrived already, without a look at the links.
    pub(crate) fn peek(
        &self,
        origin: Origin,
        from: Option<usize>,
        tag: Option<u32>,
    ) -> Result<Option<Envelope>> {
        let pattern = self.pattern(origin, from, tag)?;
        let found = self.with_engine(|engine| engine.probe(pattern))?;
        found.map(|envelope| self.in_team(origin, envelope)).transpose()
    }

    /// Turns the source of `envelope` from a rank of the job into one of this team.
    #[inline]
    pub(crate) fn in_team(&self, origin: Origin, envelope: Envelope) -> Result<Envelope> {
        let source = self.team_rank(envelope.source).ok_or_else(|| {
            let cause = format!("rank {} is not in this team", envelope.source);
            Error::Mismatch(self.report(origin.name, origin.site, cause))
        })?;
        Ok(Envelope { source, ..envelope })
    }

    /// Removes a request that has not ended. Says whether a message may have been lost.
    #[cold]
    pub(crate) fn abandon(&self, request: RequestId) -> bool {
        let culprit = self.culprit_of_drop();
        self.team.rank.engine().abandon(request, culprit)
    }

    /// The rank that peers are to blame for a send that is about to be dropped.
    pub(super) fn culprit_of_drop(&self) -> usize {
        let rank = &self.team.rank;
        // Otherwise a peer might report the dropped send before this rank has reported the cause.
        if std::thread::panicking() && tasks::is_in_task() {
            panics::raise(rank, None);
        }
        self.team.culprit.get().copied().unwrap_or(rank.number)
    }

    #[cold]
    pub(crate) fn poison_by_drop(&self, origin: Origin) {
        self.team.poison(|| match (&self.call, self.team.rank.site(origin.site)) {
            (Some(call), _) => format!("{call} was dropped before it ended"),
            (None, Some(site)) => format!("{} at {site} was dropped before it ended", origin.name),
            (None, None) => format!("{} was dropped before it ended", origin.name),
        });
    }

    /// The error of a receive whose sender has abandoned the message. It poisons the team.
    #[cold]
    pub(crate) fn abandoned_by(&self, origin: Origin, culprit: usize) -> Error {
        self.team.culprit.get_or_init(|| culprit);
        let cause = format!("rank {culprit} dropped its send before it ended");
        self.team.poison(|| cause.clone());
        Error::Poisoned(self.report(origin.name, origin.site, cause))
    }
}
