//! Ending a superstep, and ending the last one.

use std::future::poll_fn;
use std::panic::Location;
use std::sync::atomic::Ordering::Relaxed;

use super::areas::Extents;
use super::drafts::Reach;
use super::engine::Supersteps;
use super::landing::{self, Stop};
use super::payloads::payloads;
use super::plan::SyncPlan;
use super::routing::{Delivery, Router, mismatch};
use super::terms::Term;
use crate::Call;
use crate::Comm;
use crate::Error;
use crate::Result;
use crate::Signature;
use crate::common::digest::Digest;
use crate::team::transfer::Origin;

impl Supersteps {
    /// Ends the superstep. `agreed` are named values that all ranks must give alike.
    #[track_caller]
    pub fn sync<'a>(
        &'a mut self,
        agreed: &'a [(&'static str, u64)],
    ) -> impl Future<Output = Result<()>> + Send + use<'a> {
        self.sync_as(Signature::new("sync"), agreed)
    }

    /// The same as part of another call, for which all ranks must give one `signature`.
    #[track_caller]
    pub fn sync_as<'a>(
        &'a mut self,
        signature: Signature,
        agreed: &'a [(&'static str, u64)],
    ) -> impl Future<Output = Result<()>> + Send + use<'a> {
        let line = Location::caller();
        let signature = if self.team.rank.checks_syncs {
            signature.detail(Digest::default().text(line.file()).number(line.line().into()).value())
        } else {
            signature
        };
        let (origin, call) = (Origin::here("sync"), self.begin(signature));
        async move {
            let result = self.end_superstep(origin, &call, agreed).await;
            call.finish(result)
        }
    }

    /// Ends this team's supersteps with a barrier that delivers nothing, and that a sync does not
    /// match. On the team that joined, it also ends this rank's part in the job.
    #[track_caller]
    pub fn finish(self) -> impl Future<Output = Result<()>> + Send + use<> {
        // The last barrier begins here, where the caller's line is known.
        let (origin, call) = (Origin::here("finish"), self.begin(Signature::new("finish")));
        self.leave(origin, call)
    }

    async fn leave(mut self, origin: Origin, call: Call) -> Result<()> {
        let (rank, is_world) = (self.team.rank.clone(), self.channel().team == 0);
        let ended = async {
            self.enter(origin, &call)?;
            if is_world {
                poll_fn(|cx| rank.tasks.poll_all_finished(cx.waker())).await;
            }
            router(&mut self.router, &call).exchange(&call, &[], 0, &[]).await.map(drop)
        };
        let ended = ended.await;
        let ended = call.finish(ended);
        if is_world { rank.leave(ended).await } else { ended }
    }

    fn enter(&mut self, origin: Origin, call: &Comm) -> Result<()> {
        call.profile_superstep(std::iter::empty);
        if let Some(fault) = self.fault.take() {
            return Err(call.team.rank.raise(fault));
        }
        call.check_poison(origin.name, origin.site)?;
        if std::mem::replace(&mut self.is_syncing, true) {
            return Err(Error::Poisoned(call.report(
                origin.name,
                origin.site,
                "the team is poisoned, since its last sync did not end",
            )));
        }
        // A team of one sends nothing, and would never hear that the job has failed.
        if call.size() == 1 {
            call.team.rank.engine().failure.clone().map_or(Ok(()), Err)
        } else {
            Ok(())
        }
    }

    async fn end_superstep(
        &mut self,
        origin: Origin,
        call: &Comm,
        agreed: &[(&'static str, u64)],
    ) -> Result<()> {
        self.enter(origin, call)?;
        self.inbox.0.clear();
        self.areas.leaving.sort_unstable();
        let leaving = self
            .areas
            .leaving
            .iter()
            .fold(Digest::default(), |digest, slot| digest.number(slot.serial));
        let own_terms = [
            Term::count("the number of areas registered", self.areas.fresh.len() as u64),
            Term::count("the number of queues made", self.fresh_queues),
            Term::digest("the element types of the new areas and queues", self.fresh_types.value()),
            Term::count("the number of areas removed", self.areas.leaving.len() as u64),
            Term::digest("which areas are removed", leaving.value()),
        ];
        self.terms.clear();
        self.terms.extend(agreed.iter().map(|&(name, value)| Term::count(name, value)));
        self.terms.extend_from_slice(&own_terms);
        let lengths = self.areas.fresh_lengths().fold(Digest::default(), Digest::number).value();
        let outgoing: Vec<_> =
            self.drafts.iter().map(|(to, draft)| (to, draft.sections())).collect();
        let Delivery { parcels, all_alike } =
            router(&mut self.router, call).exchange(call, &self.terms, lengths, &outgoing).await?;

        // What an empty superstep skips is boxed, since a large future is slow to move.
        if !self.areas.fresh.is_empty() {
            Box::pin(self.learn_extents(call, all_alike)).await?;
        }
        if !parcels.is_empty() || !self.drafts.listed.is_empty() {
            call.profile_superstep(|| payloads(&self.drafts, &parcels));
            match Box::pin(landing::land(call, &self.areas, &self.drafts, &parcels)).await {
                Ok(()) => {}
                Err(Stop::Failed(error)) => return Err(error),
                Err(Stop::Trespass(source)) => {
                    return Err(Box::pin(await_confession(call, source)).await);
                }
            }
        }
        let mail = parcels.into_iter().map(|parcel| (parcel.source, parcel.sections));
        self.inbox.0.extend(
            mail.filter_map(|(source, [_, _, mail])| (!mail.is_empty()).then_some((source, mail))),
        );
        self.drafts.clear();
        for slot in std::mem::take(&mut self.areas.leaving) {
            self.areas.remove(slot);
        }
        (self.fresh_types, self.fresh_queues, self.is_syncing) = (Digest::default(), 0, false);
        self.team.supersteps.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Learns the lengths of the new areas on all ranks, and checks what was asked of them so far.
    async fn learn_extents(&mut self, call: &Comm, all_alike: bool) -> Result<()> {
        let mut parcels = Vec::new();
        if !all_alike {
            let lengths: Vec<u8> = self.areas.fresh_lengths().flat_map(u64::to_le_bytes).collect();
            let outgoing: Vec<_> =
                (0..call.size()).map(|to| (to, [&lengths[..], &[], &[]])).collect();
            parcels =
                router(&mut self.router, call).exchange(call, &[], 0, &outgoing).await?.parcels;
            if parcels.len() != call.size()
                || parcels.iter().any(|parcel| parcel.sections[0].len() != lengths.len())
            {
                return Err(mismatch(
                    call,
                    "the ranks sent garbled lengths of their areas".to_owned(),
                ));
            }
        }
        for (index, slot) in std::mem::take(&mut self.areas.fresh).into_iter().enumerate() {
            let Some(entry) = self.areas.get_mut(slot) else { continue };
            let extents = parcels
                .iter()
                .map(|parcel| u64::from_le_bytes(parcel.sections[0].as_chunks().0[index]) as usize);
            let is_alike = extents.clone().all(|extent| extent == entry.span.len());
            entry.extents =
                if is_alike { Extents::AllAlike } else { Extents::ByRank(extents.collect()) };
        }
        for (rank, draft) in self.drafts.iter() {
            let fits = |reach: &Reach| {
                self.areas.get(reach.slot).and_then(|entry| entry.extent_at(rank))
                    >= Some(reach.bytes.end)
            };
            if let Some(Reach { slot, bytes, origin }) =
                draft.unchecked.iter().find(|reach| !fits(reach))
            {
                let report =
                    self.report(origin.name, origin.site, self.why_not(rank, *slot, bytes.clone()));
                return Err(call.team.rank.raise(Error::Invalid(report)));
            }
        }
        Ok(())
    }
}

/// Waits for `source` to fail the job, which it does with the line of its bad put or get.
async fn await_confession(call: &Comm, source: usize) -> Error {
    let never_sent = call.recv(source, u32::MAX).await;
    never_sent
        .err()
        .unwrap_or_else(|| mismatch(call, format!("rank {source} named memory outside an area")))
}

fn router<'a>(router: &'a mut Option<Router>, team: &Comm) -> &'a mut Router {
    let plan = SyncPlan::of(team);
    router.take_if(|router| router.plan != plan);
    router.get_or_insert_with(|| Router::new(team, plan))
}
